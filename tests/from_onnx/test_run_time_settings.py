"""Operators with a setting that most models fix, and some decide at run time."""

from itertools import product

import numpy as np
import pytest
from support.onnx_cases import W, X, case, check, given, table

BOXES, SCORES = X(2, 12, 4, low=0.1, high=1), X(2, 3, 12, low=0, high=1)
STATISTICS = (W(4), W(4) + 1, W(4) * 2, W(4, low=0.5))

test_suppression = table(
    *(
        case("NonMaxSuppression", BOXES, SCORES, *limits, center_point_box=centred)
        for centred, limits in product((0, 1), ([given([4]), given([0.2]), given([0.4])], [[20], given([0.1])]))
    ),
    case("NonMaxSuppression", BOXES, SCORES, given([2]), [0.3], given([0.8])),
    case("NonMaxSuppression", X(1, "S", 4), X(1, 2, "S"), [3], given([0.3]), [2.0]),
)

test_batch_statistics = table(
    case("BatchNormalization", X("N", 4, "H", "W"), *STATISTICS, training_mode=1, momentum=0.8, outputs=3),
    case("BatchNormalization", X("S", 4), *STATISTICS, training_mode=1, epsilon=0.1, outputs=3, judge="reference"),
)

test_antialiasing = table(
    *(
        case("Resize", X("N", 2, "H", "W"), None, None, size, axes=[2, 3], antialias=1, judge="reference", **settings)
        for size, settings in (
            ([4, 5], {"mode": "linear"}),
            ([3, 13], {"mode": "cubic", "exclude_outside": 1}),
            (given([5, 2]), {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"}),
        )
    )
)

test_transform_lengths = table(
    case("DFT", X("N", "D", 2), opset=20),
    case("DFT", X("D", 3, 1), None, 0, opset=20, onesided=1),
    case("DFT", X("N", "D", 2), opset=20, inverse=1),
    *(case("DFT", X(2, "D", 2), given(length), opset=20, judge="reference") for length in (4, 9)),
    *(case("DFT", X(2, "D", 2), n, opset=20, inverse=1, onesided=1, judge="reference") for n in (None, given(7))),
)

EDGES = [0, 1, -1, 5, -6, 123456789, -987654321, 2**31 - 1, -(2**31)]


@pytest.mark.parametrize("to", ["mlpackage", "mxnet"])
@pytest.mark.parametrize(
    "row",
    [
        case(op, given([[number] for number in EDGES], dtype), other)
        for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")
        for dtype, other in ((np.int32, given(EDGES, np.int32)), (np.int64, [21, -300, 0]), (np.int64, -1))
    ],
)
def test_bits_of_wide_integers(row, to):
    check(row, to)
