from typing import Literal

from registry import Invalid, mil_to_onnx
from translators.analysis.shape_operands import may_hold_zero
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import INT, Size, Value
from translators.recipes import shape as shapes


@mil_to_onnx("reshape")
def reshape(g: OnnxBuilder, x: Value, shape: Value) -> Value:
    """A 0 in `shape` copies a size of `x`, counted from the right. Where `x` has too few axes, it stands for 1."""
    rank = shape.size(0)
    if rank and may_hold_zero(shape):
        padded_sizes = [*[1] * rank, *g.dims(x)]
        shape = g.Where(g.Equal(shape, 0), padded_sizes[-rank:], shape)
    return g.Reshape(x, g.cast(shape, INT), allowzero=1 if shape.const is None else None)


@mil_to_onnx("reshape_like")
def reshape_like(
    g: OnnxBuilder,
    x: Value,
    ref_tensors: tuple[Value, ...],
    begins: tuple[Value, ...],
    ends: tuple[Value, ...],
    end_masks: tuple[Value, ...],
) -> Value:
    if not len(ref_tensors) == len(begins) == len(ends) == len(end_masks):
        raise Invalid("ref_tensors, begins, ends and end_masks must be equally long")
    sizes = []
    for like, begin, end, to_end in zip(ref_tensors, begins, ends, end_masks, strict=True):
        sizes.append(g.Slice(g.Shape(like), [begin], [g.Where(to_end, END, end)]))
    return g.Reshape(x, g.Concat(*sizes, axis=0))


@mil_to_onnx("expand_dims")
def expand_dims(g: OnnxBuilder, x: Value, axes: list[int]) -> Value:
    return g.unsqueeze(x, axes)


@mil_to_onnx("squeeze")
def squeeze(g: OnnxBuilder, x: Value, axes: list[int] | None = None) -> Value:
    """A listed axis whose size is not 1 stays."""
    if axes is None:
        return g.squeeze(x, [axis for axis, dim in enumerate(x.shape) if dim == 1])
    return g.squeeze(x, [axis for axis in axes if x.shape[x.axis(axis)] == 1 or not isinstance(x.shape[axis], int)])


@mil_to_onnx("flatten2d")
def flatten_2d(g: OnnxBuilder, x: Value, axis: int = 1) -> Value:
    return g.Flatten(x, axis=axis)


@mil_to_onnx("transpose")
def transpose(g: OnnxBuilder, x: Value, perm: list[int]) -> Value:
    return g.Transpose(x, perm=[x.axis(axis) for axis in perm])


@mil_to_onnx("shape")
def shape_(g: OnnxBuilder, x: Value) -> Value:
    return g.Shape(x)


@mil_to_onnx("concat")
def concat(g: OnnxBuilder, values: tuple[Value, ...], axis: int, interleave: bool = False) -> Value:
    parts = [x if x.rank else g.Unsqueeze(x, [0]) for x in values]
    return shapes.concat(g, parts, axis, interleave)


@mil_to_onnx("stack")
def stack(g: OnnxBuilder, values: tuple[Value, ...], axis: int) -> Value:
    return g.stack(values, axis)


@mil_to_onnx("split")
def split(
    g: OnnxBuilder,
    x: Value,
    axis: int,
    num_splits: int | None = None,
    split_sizes: Value | None = None,
    *,
    output_count: int,
) -> list[Value]:
    count = num_splits or output_count
    return g.multi("Split", output_count, x, split_sizes or [g.dim(x, axis) // count] * count, axis=axis)


@mil_to_onnx("tile")
def tile(g: OnnxBuilder, x: Value, reps: Value) -> Value:
    return shapes.tile(g, x, reps)


@mil_to_onnx("pad")
def pad(
    g: OnnxBuilder,
    x: Value,
    pad: Value,
    mode: Literal["constant", "reflect", "replicate"] = "constant",
    constant_val: float = 0.0,
) -> Value:
    """`pad` has a pair of amounts for each of the last axes."""
    pairs = g.Reshape(g.Concat([0] * (2 * x.rank - pad.size(0)), pad, axis=0), [x.rank, 2])
    amounts = g.Reshape(g.Transpose(pairs), [-1])
    return g.Pad(x, amounts, constant_val if mode == "constant" else None, mode=mode.replace("replicate", "edge"))


@mil_to_onnx("crop")
def crop(g: OnnxBuilder, x: Value, crop_height: list[int], crop_width: list[int]) -> Value:
    top, bottom = crop_height
    left, right = crop_width
    return g.Slice(x, [top, left], [-bottom or END, -right or END], [-2, -1])


@mil_to_onnx("depth_to_space")
def depth_to_space(g: OnnxBuilder, x: Value, block_size: int) -> Value:
    return g.DepthToSpace(x, blocksize=block_size)


@mil_to_onnx("pixel_shuffle")
def pixel_shuffle(g: OnnxBuilder, x: Value, upscale_factor: int) -> Value:
    return g.DepthToSpace(x, blocksize=upscale_factor, mode="CRD")


@mil_to_onnx("space_to_depth")
def space_to_depth(g: OnnxBuilder, x: Value, block_size: int) -> Value:
    return g.SpaceToDepth(x, blocksize=block_size)


def _blocks(g: OnnxBuilder, x: Value, rows: int, columns: int, perm: list[int]) -> tuple[Value, list[Size]]:
    """Cuts `x` into [N, C, H / rows, rows, W / columns, columns], and transposes that by `perm`.

    Also returns the sizes [N, C, H / rows, W / columns].
    """
    batch, channels, height, width = g.dims(x)
    sizes = [batch, channels, height // rows, width // columns]
    return g.Transpose(g.Reshape(x, [*sizes[:3], rows, sizes[3], columns]), perm=perm), sizes


@mil_to_onnx("pixel_unshuffle")
def pixel_unshuffle(g: OnnxBuilder, x: Value, downscale_factor: int) -> Value:
    y, (batch, channels, *spatial) = _blocks(g, x, downscale_factor, downscale_factor, [0, 1, 3, 5, 2, 4])
    return g.Reshape(y, [batch, channels * downscale_factor**2, *spatial])


@mil_to_onnx("space_to_batch")
def space_to_batch(g: OnnxBuilder, x: Value, block_shape: list[int], paddings: list[int]) -> Value:
    rows, columns = block_shape
    top, bottom, left, right = paddings
    padded = g.pad(x, {2: (top, bottom), 3: (left, right)})
    y, (batch, *rest) = _blocks(g, padded, rows, columns, [3, 5, 0, 1, 2, 4])
    return g.Reshape(y, [batch * rows * columns, *rest])


@mil_to_onnx("batch_to_space")
def batch_to_space(g: OnnxBuilder, x: Value, block_shape: list[int], crops: list[int]) -> Value:
    rows, columns = block_shape
    batch, channels, height, width = g.dims(x)
    batch //= rows * columns
    y = g.Transpose(g.Reshape(x, [rows, columns, batch, channels, height, width]), perm=[2, 3, 4, 0, 5, 1])
    return crop(g, g.Reshape(y, [batch, channels, height * rows, width * columns]), crops[:2], crops[2:])
