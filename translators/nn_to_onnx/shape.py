from typing import Literal

from registry import Invalid, nn_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Value
from translators.recipes import shape as shapes
from translators.recipes.blobs import as_blob, as_index, on_images

Order = Literal["CHANNEL_FIRST", "CHANNEL_LAST"]


@nn_to_onnx("flatten")
def flatten(g: OnnxBuilder, x: Value, *, mode: Order) -> Value:
    sizes = g.dims(x)
    ordered = g.move_axis(x, -3, -1) if mode == "CHANNEL_LAST" else x
    return g.Reshape(ordered, [*sizes[: x.axis(-3)], g.count(sizes[-3:]), 1, 1])


@nn_to_onnx("reshape")
def reshape(g: OnnxBuilder, x: Value, *, targetShape: list[int], mode: Order) -> Value:
    if len(targetShape) not in (3, 4):
        raise Invalid(f"its target shape {targetShape} must have 3 or 4 entries")
    *sequence, channels, height, width = targetShape
    leading = [*sequence, g.dim(x, -4)] if sequence else g.dims(x)[: x.axis(-3)]
    if mode == "CHANNEL_FIRST":
        return g.Reshape(x, [*leading, channels, height, width])
    return g.move_axis(g.Reshape(g.move_axis(x, -3, -1), [*leading, height, width, channels]), -1, -3)


@nn_to_onnx("permute")
def permute(g: OnnxBuilder, x: Value, *, axis: list[int]) -> Value:
    """`axis` orders [S, C, H, W]; the batch stays where it is."""
    if axis and sorted(axis) != [0, 1, 2, 3]:
        raise Invalid(f"axis={axis} is not an order of 0, 1, 2 and 3")
    movable = (-5, -3, -2, -1)
    order = [movable[i] for i in axis or range(4)]
    order.insert(1, -4)  # the batch
    return g.Transpose(x, perm=[x.axis(i) for i in order[-x.rank :]])


@nn_to_onnx("transpose")
def transpose(g: OnnxBuilder, x: Value, *, axes: list[int]) -> Value:
    return g.Transpose(x, perm=axes)


@nn_to_onnx("reshapeStatic")
def reshape_static(g: OnnxBuilder, x: Value, *, targetShape: list[int]) -> Value:
    return as_blob(g, g.Reshape(x, targetShape))


@nn_to_onnx("rankPreservingReshape")
def rank_preserving_reshape(g: OnnxBuilder, x: Value, *, targetShape: list[int]) -> Value:
    return g.Reshape(x, targetShape)


@nn_to_onnx("reshapeDynamic")
def reshape_dynamic(g: OnnxBuilder, x: Value, shape: Value) -> Value:
    return g.Reshape(x, as_index(g, shape))


@nn_to_onnx("reshapeLike")
def reshape_like(g: OnnxBuilder, x: Value, like: Value) -> Value:
    return g.Reshape(x, g.Shape(like))


@nn_to_onnx("flattenTo2D")
def flatten_to_2d(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
    return g.Flatten(x, axis=axis)


@nn_to_onnx("expandDims")
def expand_dims(g: OnnxBuilder, x: Value, *, axes: list[int]) -> Value:
    return g.unsqueeze(x, axes)


@nn_to_onnx("squeeze")
def squeeze(g: OnnxBuilder, x: Value, *, axes: list[int], squeezeAll: bool) -> Value:
    if squeezeAll:
        axes = [axis for axis, dim in enumerate(x.shape) if dim == 1]
        if not is_static(x.shape):
            g.warn(f"layer {g.origin[1]!r} removes every axis of size 1; in ONNX a flexible axis stays even at size 1")
    return as_blob(g, g.squeeze(x, axes))


@nn_to_onnx("getShape")
def get_shape(g: OnnxBuilder, x: Value) -> Value:
    return as_blob(g, g.Shape(x))


@nn_to_onnx("concat")
def concat(g: OnnxBuilder, *parts: Value, sequenceConcat: bool) -> Value:
    return g.Concat(*parts, axis=parts[0].axis(-5 if sequenceConcat else -3))


@nn_to_onnx("concatND")
def concat_nd(g: OnnxBuilder, *parts: Value, axis: int, interleave: bool) -> Value:
    return shapes.concat(g, parts, axis, interleave)


@nn_to_onnx("stack")
def stack(g: OnnxBuilder, *parts: Value, axis: int) -> Value:
    return g.stack(parts, axis)


def _split_evenly(g: OnnxBuilder, x: Value, axis: int, count: int) -> list[Value]:
    """The first parts take one more each, where the size does not divide."""
    return g.split(x, axis, [(g.dim(x, axis) + count - 1 - part) // count for part in range(count)])


@nn_to_onnx("split")
def split(g: OnnxBuilder, x: Value, *, nOutputs: int, output_count: int) -> list[Value]:
    return _split_evenly(g, x, x.axis(-3), nOutputs or output_count)


@nn_to_onnx("splitND")
def split_nd(g: OnnxBuilder, x: Value, *, axis: int, numSplits: int, splitSizes: list[int]) -> list[Value]:
    return g.split(x, axis, splitSizes) if splitSizes else _split_evenly(g, x, axis, numSplits)


@nn_to_onnx("sequenceRepeat")
def sequence_repeat(g: OnnxBuilder, x: Value, *, nRepetitions: int) -> Value:
    repeats = [1] * x.rank
    repeats[x.axis(-5)] = nRepetitions or 1
    return g.Tile(x, repeats)


@nn_to_onnx("tile")
def tile(g: OnnxBuilder, x: Value, counts: Value | None = None, *, reps: list[int]) -> Value:
    return shapes.tile(g, x, as_index(g, counts) if counts else g.value(reps))


@nn_to_onnx("broadcastToStatic")
def broadcast_to_static(g: OnnxBuilder, x: Value, *, targetShape: list[int]) -> Value:
    return g.Expand(x, targetShape)


@nn_to_onnx("broadcastToDynamic")
def broadcast_to_dynamic(g: OnnxBuilder, x: Value, shape: Value) -> Value:
    return g.Expand(x, as_index(g, shape))


@nn_to_onnx("broadcastToLike")
def broadcast_to_like(g: OnnxBuilder, x: Value, like: Value) -> Value:
    return g.Expand(x, g.Shape(like))


@nn_to_onnx("reorganizeData")
def reorganize_data(
    g: OnnxBuilder, x: Value, *, mode: Literal["SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "PIXEL_SHUFFLE"], blockSize: int
) -> Value:
    if mode == "SPACE_TO_DEPTH":
        return on_images(g, x, lambda image: g.SpaceToDepth(image, blocksize=blockSize))
    order = "CRD" if mode == "PIXEL_SHUFFLE" else "DCR"
    return on_images(g, x, lambda image: g.DepthToSpace(image, blocksize=blockSize, mode=order))
