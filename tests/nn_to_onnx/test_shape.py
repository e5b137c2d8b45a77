import numpy as np
import pytest
from support.nn_cases import case, layer, network, table
from support.onnx_cases import W, X, given
from support.running import to_onnx

from convert import ConversionError

BLOB, CUBE = X("S", "N", 4, 2, 3), X("N", 4, "W")
BLOCKS = given(np.arange(1.0, 17).reshape(8, 1, 2))  # the examples of NeuralNetwork.proto
SPACE = [[[1, 5, 2, 6], [9, 13, 10, 14]], [[3, 7, 4, 8], [11, 15, 12, 16]]]
SHUFFLED = [[[1, 3, 2, 4], [5, 7, 6, 8]], [[9, 11, 10, 12], [13, 15, 14, 16]]]
BORDERS = {"borderAmounts": [{"startEdgeSize": 2, "endEdgeSize": 0}, {"startEdgeSize": 1, "endEdgeSize": 3}]}
WIDTHS = [(0, 0), (2, 0), (1, 3)]


def channels_last(x):
    return np.moveaxis(x, -3, -1)


test_old_layout = table(
    case("flatten", [BLOB], lambda x: x.reshape(*x.shape[:2], 24, 1, 1)),
    case("flatten", [BLOB], lambda x: channels_last(x).reshape(*x.shape[:2], 24, 1, 1), mode="CHANNEL_LAST"),
    case("reshape", [BLOB], lambda x: x.reshape(*x.shape[:2], 2, 6, 2), targetShape=[2, 6, 2]),
    case(
        "reshape",
        [X(1, 1, 4, 2, 3)],
        lambda x: np.moveaxis(channels_last(x).reshape(2, 1, 3, 2, 2), -1, -3),
        targetShape=[2, 2, 3, 2],
        mode="CHANNEL_LAST",
    ),
    case("permute", [BLOB], lambda x: x.transpose(4, 1, 2, 3, 0), axis=[3, 1, 2, 0]),
    case("permute", [BLOB], lambda x: x.transpose(0, 1, 4, 2, 3), axis=[0, 3, 1, 2]),
    case("concat", [BLOB] * 2, lambda *xs: np.concatenate(xs, 2)),
    case("concat", [BLOB] * 2, lambda *xs: np.concatenate(xs, 0), sequenceConcat=True),
    case("split", [BLOB], lambda x: np.split(x, 2, 2), outputs=2, nOutputs=2),
    case("sequenceRepeat", [BLOB], lambda x: np.concatenate([x] * 3), nRepetitions=3),
    case("reorganizeData", [BLOCKS], lambda _: SPACE, mode="DEPTH_TO_SPACE", blockSize=2),
    case("reorganizeData", [BLOCKS], lambda _: SHUFFLED, mode="PIXEL_SHUFFLE", blockSize=2),
    case("reorganizeData", [given(SPACE)], lambda _: BLOCKS.fixed, mode="SPACE_TO_DEPTH", blockSize=2),
    case("loadConstant", [], lambda: W(1, 1, 2, 3, 4), shape=[2, 3, 4], data=W(1, 1, 2, 3, 4)),
)

test_reshaping = table(
    case("transpose", [CUBE], lambda x: x.transpose(2, 0, 1), axes=[2, 0, 1]),
    case("reshapeStatic", [CUBE], lambda x: x.reshape(-1, 2), targetShape=[-1, 2]),
    case("rankPreservingReshape", [CUBE], lambda x: x.reshape(len(x), -1, 2), targetShape=[0, -1, 2]),
    case("reshapeDynamic", [CUBE, given([2, -1])], lambda x, _: x.reshape(2, -1)),
    case("reshapeLike", [CUBE, X("W", "N", 2, 2)], lambda x, like: x.reshape(like.shape)),
    case("flattenTo2D", [CUBE], lambda x: x.reshape(len(x), -1), axis=-2),
    case("expandDims", [CUBE], lambda x: x[None, ..., None], axes=[0, -1]),
    case("squeeze", [X(1, "N", 1)], lambda x: x[..., 0], axes=[-1]),
    case("squeeze", [X(1, 1)], np.ravel, squeezeAll=True),
    case("getShape", [CUBE], np.shape),
)

test_joining = table(
    case("concatND", [CUBE] * 2, lambda *xs: np.concatenate(xs, -1), axis=-1),
    case(
        "concatND",
        [given([[1, 2], [3, 4]]), given([[7, 8], [9, 10]])],
        lambda *_: [[1, 2], [7, 8], [3, 4], [9, 10]],
        interleave=True,
    ),
    case("stack", [CUBE] * 3, lambda *xs: np.stack(xs, -2), axis=-2),
    case("splitND", [CUBE], lambda x: np.array_split(x, 3, -1), outputs=3, axis=-1, numSplits=3),
    case("splitND", [CUBE], lambda x: np.split(x, [1], 1), outputs=2, axis=1, splitSizes=[1, 3]),
    case("tile", [CUBE], lambda x: np.tile(x, [2, 3]), reps=[2, 3]),
    case("tile", [CUBE, given([2, 1, 3])], lambda x, _: np.tile(x, [2, 1, 3])),
    case("broadcastToStatic", [X(3, 1)], lambda x: np.broadcast_to(x, (2, 3, 4)), targetShape=[2, 3, 4]),
    case("broadcastToDynamic", [X(3, 1), given([2, 3, 4])], lambda x, _: np.broadcast_to(x, (2, 3, 4))),
    case("broadcastToLike", [X(4, 1), CUBE], lambda x, like: np.broadcast_to(x, like.shape)),
)

test_borders = table(
    case(
        "padding", [CUBE], lambda x: np.pad(x, WIDTHS, constant_values=7), paddingAmounts=BORDERS, constant={"value": 7}
    ),
    case("padding", [CUBE], lambda x: np.pad(x, WIDTHS, "reflect"), paddingAmounts=BORDERS, reflection={}),
    case("padding", [CUBE], lambda x: np.pad(x, WIDTHS, "edge"), paddingAmounts=BORDERS, replication={}),
    case("constantPad", [CUBE], lambda x: np.pad(x, WIDTHS, constant_values=7), value=7, padAmounts=[0, 0, 2, 0, 1, 3]),
    case("constantPad", [CUBE, given([0, 0, 2, 0, 1, 3])], lambda x, _: np.pad(x, WIDTHS)),
    case(
        "constantPad",
        [CUBE],
        lambda x: np.pad(x, [(0, 0), (2, 0), (0, max(0, 10 - x.shape[2]))]),
        padAmounts=[0, 0, 6, 0, 0, 10],
        padToGivenOutputSizeMode=True,
    ),
    case("crop", [CUBE], lambda x: x[:, 2:, 1:-3], cropAmounts=BORDERS),
    case("crop", [CUBE, X(1, 2, "N")], lambda x, like: x[:, 1:3, 2 : 2 + like.shape[2]], offset=[1, 2]),
)

test_generators = table(
    case("loadConstantND", [], lambda: W(2, 3), shape=[2, 3], data=W(2, 3)),
    case("fillStatic", [], lambda: np.full((2, 3), 1.5), value=1.5, targetShape=[2, 3]),
    case("fillDynamic", [given([2, 3])], lambda _: np.full((2, 3), 1.5), value=1.5),
    case("fillLike", [CUBE], lambda x: np.full_like(x, 1.5), value=1.5),
    case("rangeStatic", [], lambda: np.arange(1, 4, 0.5), startValue=1, endValue=4, stepSizeValue=0.5),
    case("rangeDynamic", [given([7])], lambda _: np.arange(1, 7, 2), startValue=1, stepSizeValue=2),
    case("rangeDynamic", [given([0]), given([7]), given([-3])], lambda *_: np.arange(7, 0, -3)),
)


def test_a_crop_to_a_second_input_needs_an_offset():
    spec = network({"x": [1, 4, 4], "like": [1, 2, 2]}, "y", layer("crop", "x like", "y"))
    with pytest.raises(ConversionError, match="has no offset"):
        to_onnx(spec)
