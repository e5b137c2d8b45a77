import numpy as np
from support.nn_cases import case, table
from support.onnx_cases import X, given

CUBE, MATRICES = X("N", 5, "W"), X("N", 4, "W")
MODES = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "MAX": np.maximum, "MIN": np.minimum}
MASKS = {"beginMasks": [True, False, True], "endMasks": [False, True, True]}


def scattered(x, index, updates, function):
    function.at(y := x.copy(), index, updates)
    return y


def replaced(x, index, updates):
    (y := x.copy())[index] = updates
    return y


test_gather = table(
    case("gather", [CUBE, given([[0, -1], [3, 3]])], lambda x, i: np.take(x, i.astype(int), -2), axis=-2),
    case(
        "gatherAlongAxis",
        [X(2, 5), given([[0, -1], [3, 3]])],
        lambda x, i: np.take_along_axis(x, i.astype(int), 1),
        axis=1,
    ),
    case("gatherND", [CUBE, given([[0, 4], [1, 2]])], lambda x, _: x[[0, 1], [4, 2]]),
    case("gatherND", [CUBE, given([1, 2, 3])], lambda x, _: x[1, 2, 3]),
    case("whereNonZero", [given([[1, 0, 1], [0, 2, 0]])], np.argwhere),
    case(
        "slidingWindows",
        [CUBE],
        lambda x: np.stack([x[..., i : i + 3] for i in range(0, x.shape[2] - 2, 2)], 2),
        axis=-1,
        windowSize=3,
        step=2,
    ),
    case(
        "oneHot",
        [given([2, -1])],
        lambda _: [[-1, -1, 5, -1], [-1, -1, -1, -1]],
        oneHotVectorSize=4,
        axis=-1,
        onValue=5,
        offValue=-1,
    ),
    case("oneHot", [given([2, 0]), given([3])], lambda *_: [[0, 1], [0, 0], [1, 0]], onValue=1),
)

test_scatter = table(
    *(
        case(
            "scatter",
            [CUBE, given([[1, -1], [1, 0]]), X("N", 2, 2, "W", low=1)],
            lambda x, i, u, f=f: scattered(x, (slice(None), i.astype(int)), u, f),
            axis=1,
            mode=f"SCATTER_{mode}",
        )
        for mode, f in MODES.items()
    ),
    case("scatter", [X(5, "W"), given([3, 0]), X(2, "W")], lambda x, _, u: replaced(x, [3, 0], u)),
    case(
        "scatterAlongAxis",
        [X(2, 5), given([[0, -1], [3, 1]]), X(2, 2)],
        lambda x, i, u: replaced(x, ([[0], [1]], i.astype(int)), u),
        axis=1,
    ),
    case(
        "scatterND",
        [CUBE, given([[0, 4], [0, 4]]), X(2, "W")],
        lambda x, _, u: scattered(x, ([0, 0], [4, 4]), u, np.add),
        mode="SCATTER_ADD",
    ),
    case("scatterND", [X(3, 2), given([1, 1]), X(1)], lambda x, _, u: replaced(x, (1, 1), u[0])),
)

test_slice = table(
    case("slice", [CUBE], lambda x: x[..., 1:-2:2], axis="WIDTH_AXIS", startIndex=1, endIndex=-2, stride=2),
    case(
        "sliceStatic",
        [CUBE],
        lambda x: x[:3:2, 2::2, ::-2],
        beginIds=[1, 2, 3],
        endIds=[3, -3, 2],
        strides=[2, 2, -2],
        **MASKS,
    ),
    case(
        "sliceStatic",
        [CUBE],
        lambda x: x[:3:2, -1, ::2],
        beginIds=[1, -1, 3],
        endIds=[3, -3, 2],
        strides=[2, 2, 2],
        squeezeMasks=[False, True, False],
        **MASKS,
    ),
    case(
        "sliceDynamic",
        [CUBE, given([1, 2, 3])],
        lambda x, _: x[:1, 2:, :],
        endIds=[1, 0, 0],
        strides=[1, 1, 1],
        **MASKS,
    ),
    case(
        "sliceDynamic",
        [CUBE, *map(given, ([1, 4, 3], [2, 0, 0], [1, -2, -1], [0, 0, 1], [0, 0, 1]))],
        lambda x, *_: x[1:2, 4:0:-2, ::-1],
    ),
    case("sliceBySize", [CUBE, given([3])], lambda x, _: x[..., 3:5], axis=2, size=2),
)

test_order_and_masks = table(
    case("reverse", [CUBE], lambda x: x[::-1, :, ::-1], reverseDim=[True, False, True]),
    case(
        "reverseSeq",
        [given(np.arange(8).reshape(2, 4)), given([3, 0])],
        lambda *_: [[2, 1, 0, 3], [4, 5, 6, 7]],
        sequenceAxis=1,
    ),
    case(
        "reverseSeq",
        [X("N", 2, 3), given([3, 1])],
        lambda x, _: np.stack([x[:, 0, ::-1], x[:, 1]], 1),
        batchAxis=1,
        sequenceAxis=2,
    ),
    case("upperTriangular", [MATRICES], lambda x: np.triu(x, 1), k=1),
    case("lowerTriangular", [MATRICES], lambda x: np.tril(x, -1), k=-1),
    case("matrixBandPart", [MATRICES], lambda x: np.tril(np.triu(x, -1), 2), numLower=1, numUpper=2),
    case("matrixBandPart", [MATRICES], np.tril, numLower=-1),
)

# The first two boxes overlap and have different best classes; the last scores too low.
BOXES = given([[[1, 1, 2, 2], [1.1, 1, 2, 2], [5, 5, 1, 1], [9, 9, 1, 1]]])
SCORES = given([[[0.7, 0.1], [0.2, 0.9], [0.5, 0.0], [0.1, 0.2]]])


def survivors(*order, room=5):
    def expected(boxes, scores, *_):
        spare = [(0, 0), (0, room - len(order)), (0, 0)]
        return [
            np.pad(boxes[:, order], spare),
            np.pad(scores[:, order], spare),
            [[*order, *[-1] * spare[1][1]]],
            [len(order)],
        ]

    return expected


def suppression(expected, *thresholds, **parameters):
    settings = {"iouThreshold": 0.5, "scoreThreshold": 0.5, "maxBoxes": 5} | parameters
    return case("NonMaximumSuppression", [BOXES, SCORES, *thresholds], expected, outputs=4, **settings)


test_suppression = table(
    suppression(survivors(1, 2)),
    suppression(survivors(1, 0, 2), perClassSuppression=True),
    suppression(survivors(1, 0, room=2), perClassSuppression=True, maxBoxes=2),
    suppression(survivors(1), scoreThreshold=0.95),
    suppression(survivors(1, 0, 2, room=3), given([0.99]), given([0.0]), given([3])),
)
