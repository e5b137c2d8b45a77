from itertools import product

import numpy as np
from support.onnx_cases import W, X, case, given, table

DATA = X("N", 5, "W")
END = 2**63 - 1
BOUNDS = ((1, END, 1), (-3, -1, 1), (0, 100, 2), (-100, 3, 1), (-1, -END, -1), (END, 0, -2), (4, -100, -3), (3, 1, -1))

test_slice = table(
    *(case("Slice", DATA, [start], [end], [axis], [step]) for (start, end, step), axis in product(BOUNDS, (1, -1))),
    *(case("Slice", DATA, given([start]), [end], [2], [step]) for start, end, step in BOUNDS if start != END),
    case("Slice", DATA, given([4, 0]), given([0, 1]), [1, 0], given([-2, 1])),
    case("Slice", DATA, [-2], [END], [2], [-1]),
    *(case("Slice", DATA, start, [-END], [2], [-1]) for start in ([-100], given([-100]))),
    case("Slice", DATA, [-2], [-10], [2], [-1]),
    case("Slice", DATA, [0, 1], [1, 3]),
    case("Slice", DATA, opset=9, starts=[1], ends=[1000], axes=[2]),
)

test_gather = table(
    *(
        case("Gather", DATA, indices, axis=axis)
        for indices, axis in product((-1, [[0, 3], [-2, 1]], given(2), given([-1, 0])), (1, 2))
    ),
    case("Gather", X("W"), 1),
    *(
        case("Gather", W(9, 4), ids, layer="embeddingND")
        for ids in (X("N", "S", dtype=np.int64, low=-9, high=9), given(3))
    ),
    case("GatherElements", X(2, 5), given([[4, -1, 0], [1, 1, -5]]), axis=1, layer="gatherAlongAxis"),
    case("GatherElements", X("N", "W"), [[4, -1, 0]], axis=1),
    *(
        case("GatherND", DATA, indices)
        for indices in ([[0, -1], [1, 2]], given([[[-1, 4, -2]]]), [1, 2, 3], given([1]))
    ),
    case("GatherND", X(2, 5, "W"), given([[[1], [-1]], [[0], [3]]]), batch_dims=1),
    case("Compress", DATA, given([True, False, True]), axis=1),
    case("Compress", X(2, 3), [False, True, True]),
    case("NonZero", given([[0.0, 2], [3, 0]])),
)

test_scatter = table(
    *(
        case("ScatterElements", X(2, 5), given([[4, 0], [-2, 1]]), X(2, 2), axis=1, reduction=r)
        for r in ("none", "add", "mul", "max", "min")
    ),
    case("ScatterElements", DATA, [[[1, 1]], [[-1, 0]]], X(2, 1, 2), axis=1, reduction="add"),
    case("Scatter", X(2, 5), [[4, 0], [2, 1]], X(2, 2), opset=9, axis=1),
    *(case("ScatterND", X(4, "W"), given([[1], [-1], [1]]), X(3, "W"), reduction=r) for r in ("add", "mul", "max")),
    case("ScatterND", X(4, 3), [[1], [1]], X(2, 3), opset=29, reduction="mean", judge="reference"),
    case("ScatterND", X(4, 3), [1, 2], X()),
    case("ScatterND", X(4, 3), [2], X(3)),
)

test_masks = table(
    *(case("OneHot", given([[0, -1], [7, 2]]), 4, [-1.0, 5.0], axis=axis) for axis in (0, 1, -1)),
    *(case("Trilu", DATA, k, upper=upper) for k, upper in product((None, -1, given(2)), (0, 1))),
    case("ReverseSequence", X(4, 2, "W"), given([3, 1])),
    case("ReverseSequence", X(2, 4), [4, 2], batch_axis=0, time_axis=1),
    *(
        case(
            "NonMaxSuppression",
            X(2, 12, 4, low=0.1, high=1),
            X(2, 3, 12, low=0, high=1),
            [4],
            [0.2],
            [0.4],
            center_point_box=centred,
            layer="NonMaximumSuppression",
        )
        for centred in (0, 1)
    ),
)
