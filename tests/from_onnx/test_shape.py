from itertools import product

import numpy as np
from support.onnx_cases import W, X, case, given, table

IMAGE = X("N", 4, "H", "W")

test_reshaping = table(
    *(
        case("Reshape", X("N", 4, "W"), shape)
        for shape in ([-1], [0, 2, -1], [0, 2, 2, -1], [0, -1], given([0, 2, -1, 1]))
    ),
    case("Reshape", X(1, 1), np.zeros(0, int)),
    case("Reshape", X(), [1, 1]),
    *(case("Flatten", IMAGE, axis=axis) for axis in (0, 1, -1, 4)),
    case("Squeeze", X("N", 1, 3, 1), [1, -1]),
    case("Squeeze", X(1, 1)),
    case("Squeeze", X("N", "One", 3), [1]),
    case("Squeeze", X("N", 1), opset=11, axes=[1]),
    *(case("Unsqueeze", x, [0, -1]) for x in (X(), X("N", 3))),
    case("Transpose", IMAGE, perm=[0, 2, 3, 1]),
    case("Transpose", IMAGE),
    case("Shape", IMAGE, start=1, end=-1),
    case("Size", IMAGE),
    *(
        case("DepthToSpace", X("N", 8, "H", "W"), blocksize=2, mode=mode, layer="reorganizeData")
        for mode in ("DCR", "CRD")
    ),
    case("SpaceToDepth", X("N", 2, 4, 6), blocksize=2, layer="reorganizeData"),
    case("SpaceToDepth", X("N", 2, 4, 6), opset=28, blocksize=2, mode="CRD", judge="reference"),
)

test_joining = table(
    *(case("Concat", IMAGE, IMAGE, axis=axis) for axis in (0, 1, -1)),
    case("Concat", X(2, 3), np.zeros((2, 0), "f"), W(2, 1), axis=1),
    case("Split", IMAGE, [1, 3], axis=1, outputs=2, layer="splitND"),
    case("Split", IMAGE, axis=2, num_outputs=2, outputs=2),
    case("Split", IMAGE, given([3, 1]), axis=1, outputs=2),
    case("Split", IMAGE, opset=11, axis=1, outputs=4),
    *(
        case("Expand", x, shape)
        for x, shape in product((X("N", 1), X(2, 1, dtype=np.bool_)), ([3, 1, 4], given([1, 5])))
    ),
    *(case("Tile", X("N", 3), repeats) for repeats in ([2, 3], given([1, 2]))),
)

test_pad = table(
    *(
        case("Pad", IMAGE, pads, opset=19, mode=mode)
        for mode, pads in product(
            ("constant", "reflect", "edge", "wrap"),
            ([0, 0, 1, 2, 0, 0, 3, 0], [1, 2, 0, 0, 0, 1, 0, 1], given([0, 1, 2, 0, 1, 0, 0, 3])),
        )
    ),
    *(case("Pad", IMAGE, pads, 1.5) for pads in ([0, -1, 1, -2, 0, 0, -3, 2], given([0, -1, 1, -2, 0, 0, -3, 2]))),
    case("Pad", IMAGE, [0, 0, -1, 2, 0, 0, 2, -2], mode="reflect"),
    case("Pad", IMAGE, [1, 0, 2, 1], X(), np.array([-1, 1], np.int32), judge="reference"),
    case("Pad", IMAGE, opset=10, pads=[0, 0, 1, 1, 0, 0, 2, 2], value=3.0, layer="padding"),
    case("CenterCropPad", X(7, 4), [4, 7]),
)

test_generators = table(
    case("ConstantOfShape", given([2, 3])),
    case("Range", given(1), given(10), given(3)),
    case("Range", 5.0, given(0.0), -1.5),
    case("EyeLike", X("N", "W"), k=1),
    case("HannWindow", given(8), opset=17),
    case("HammingWindow", given(8), opset=17, periodic=0),
)
