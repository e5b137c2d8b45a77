"""Operators that move, join or repeat elements."""

import numpy as np

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Size, Value
from translators.mxnet_to_onnx.arguments import (
    COUNT,
    Ints,
    bounded,
    require_count,
    require_rank,
)
from translators.mxnet_to_onnx.numbers import as_real, as_type, flat, flat_without_axis, promoted
from translators.mxnet_to_onnx.reshape import with_rank


@mxnet_to_onnx("shape_array")
def shape_array(g: OnnxBuilder, x: Value) -> Value:
    return g.Shape(x)


@mxnet_to_onnx("size_array")
def size_array(g: OnnxBuilder, x: Value) -> Value:
    return g.value([g.count(g.dims(x))], INT)


@mxnet_to_onnx("transpose", "_np_transpose")
def transpose(g: OnnxBuilder, x: Value, *, axes: Ints = ()) -> Value:
    return g.Transpose(x, perm=[x.axis(axis) for axis in axes or range(x.rank)[::-1]]) if x.rank else x


@mxnet_to_onnx("SwapAxis")
def swap_axis(g: OnnxBuilder, x: Value, *, dim1: int = 0, dim2: int = 0) -> Value:
    swaps = {x.axis(dim1): dim2, x.axis(dim2): dim1}
    return transpose(g, x, axes=[swaps.get(axis, axis) for axis in range(x.rank)])


@mxnet_to_onnx("_np_moveaxis")
def moveaxis(g: OnnxBuilder, x: Value, *, source: Ints, destination: Ints) -> Value:
    moved = {x.axis(place): x.axis(axis) for axis, place in zip(source, destination, strict=True)}
    others = [axis for axis in range(x.rank) if axis not in moved.values()]
    return transpose(g, x, axes=[moved[place] if place in moved else others.pop(0) for place in range(x.rank)])


@mxnet_to_onnx("_npi_rollaxis")
def rollaxis(g: OnnxBuilder, x: Value, *, axis: int, start: int = 0) -> Value:
    """The axis comes to lie before the one that is now at `start`."""
    if start < 0:
        start += x.rank
    return g.move_axis(x, axis, start - 1 if x.axis(axis) < start else start)


@mxnet_to_onnx("reverse", "_npi_flip")
def reverse(g: OnnxBuilder, x: Value, *, axis: Ints | None = None) -> Value:
    axes = range(x.rank) if axis is None else axis
    for chosen in axes:
        x = g.flip(x, chosen)
    return x


@mxnet_to_onnx("_npi_rot90")
def rot90(g: OnnxBuilder, x: Value, *, k: int = 1, axes: Ints = (0, 1)) -> Value:
    require_count(2, axes=axes)
    first, second = axes
    y = reverse(g, x, axis=[[], [second], [first, second], [first]][k % 4])
    return swap_axis(g, y, dim1=first, dim2=second) if k % 2 else y


@mxnet_to_onnx("_np_roll")
def roll(g: OnnxBuilder, x: Value, *, shift: Ints, axis: Ints | None = None) -> Value:
    if axis is None:
        return g.Reshape(roll(g, flat(g, x), shift=shift, axis=[0]), g.dims(x))
    for amount, chosen in np.broadcast(shift, axis):
        cut = g.Mod(-int(amount), g.dim(x, int(chosen)))
        x = g.Concat(g.slice(x, int(chosen), cut), g.slice(x, int(chosen), 0, cut), axis=int(chosen))
    return x


@mxnet_to_onnx("Concat", ignore=COUNT)
def concat(g: OnnxBuilder, *xs: Value, dim: int | None = 1) -> Value:
    if dim is None:
        return concat(g, *(flat(g, x) for x in xs), dim=0)
    return g.Concat(*promoted(g, *xs), axis=dim)


@mxnet_to_onnx("_npi_concatenate", ignore=COUNT)
def concatenate(g: OnnxBuilder, *xs: Value, axis: int | None = 0, dim: int | None = 0) -> Value:
    """Early releases of MXNet 2 call the axis `dim`."""
    return concat(g, *xs, dim=axis if dim == 0 else dim)


@mxnet_to_onnx("stack", ignore=COUNT)
def stack(g: OnnxBuilder, *xs: Value, axis: int = 0) -> Value:
    return g.stack(promoted(g, *xs), axis)


_OWN_AXIS = {**COUNT, "dim": "the operator's name says which axis it joins"}


@mxnet_to_onnx("_npi_vstack", ignore=COUNT)
def vstack(g: OnnxBuilder, *xs: Value) -> Value:
    return concat(g, *(with_rank(g, x, 2) for x in xs), dim=0)


@mxnet_to_onnx("_npi_hstack", ignore=_OWN_AXIS)
def hstack(g: OnnxBuilder, first: Value, *others: Value) -> Value:
    return concat(g, *(with_rank(g, x, 1) for x in (first, *others)), dim=1 if first.rank > 1 else 0)


@mxnet_to_onnx("_npi_dstack", ignore=_OWN_AXIS)
def dstack(g: OnnxBuilder, *xs: Value) -> Value:
    return concat(g, *(with_rank(g, x, 3) for x in xs), dim=2)


@mxnet_to_onnx("_npi_column_stack", ignore=COUNT)
def column_stack(g: OnnxBuilder, *xs: Value) -> Value:
    return concat(g, *(g.unsqueeze(x, range(x.rank, 2)) for x in xs), dim=1)


@mxnet_to_onnx("tile")
def tile(g: OnnxBuilder, x: Value, *, reps: Ints) -> Value:
    x = g.unsqueeze(x, range(len(reps) - x.rank))
    return g.Tile(x, [*[1] * (x.rank - len(reps)), *reps]) if reps else x


@mxnet_to_onnx("repeat")
def repeat(g: OnnxBuilder, x: Value, *, repeats: int, axis: int | None = None) -> Value:
    x, axis = flat_without_axis(g, x, axis)
    axis, sizes = x.axis(axis), g.dims(x)
    sizes[axis] *= repeats
    counts = [repeats if other == axis + 1 else 1 for other in range(x.rank + 1)]
    return g.Reshape(g.Tile(g.Unsqueeze(x, [axis + 1]), counts), sizes)


@mxnet_to_onnx("_npi_repeats")
def repeat_each(g: OnnxBuilder, x: Value, *, repeats: Ints, axis: int | None = None) -> Value:
    if len(repeats) == 1:
        return repeat(g, x, repeats=repeats[0], axis=axis)
    bounded(sum(repeats), "indices")
    x, axis = flat_without_axis(g, x, axis)
    return g.Gather(x, np.repeat(np.arange(len(repeats)), repeats), axis=axis)


@mxnet_to_onnx("broadcast_to")
def broadcast_to(g: OnnxBuilder, x: Value, *, shape: Ints = ()) -> Value:
    require_rank(x, len(shape))
    return g.Expand(x, [size or 1 for size in shape])


@mxnet_to_onnx("_npi_broadcast_to")
def numpy_broadcast_to(g: OnnxBuilder, x: Value, *, shape: Ints = ()) -> Value:
    return g.Expand(x, [1 if size == -2 else size for size in shape])  # -2 keeps a size


@mxnet_to_onnx("broadcast_axis")
def broadcast_axis(g: OnnxBuilder, x: Value, *, axis: Ints = (), size: Ints = ()) -> Value:
    require_count(len(axis), size=size)
    sizes = dict(zip(map(x.axis, axis), size, strict=True))
    return g.Expand(x, [sizes.get(i, 1) for i in range(x.rank)])


@mxnet_to_onnx("broadcast_like")
def broadcast_like(
    g: OnnxBuilder, x: Value, like: Value, *, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None
) -> Value:
    if lhs_axes is None or rhs_axes is None:
        return g.Expand(x, g.dims(like))
    if len(lhs_axes) != len(rhs_axes):
        raise Invalid("attributes lhs_axes and rhs_axes differ in length")
    sizes: dict[int, Size] = {x.axis(own): g.dim(like, other) for own, other in zip(lhs_axes, rhs_axes, strict=True)}
    return g.Expand(x, [sizes.get(axis, 1) for axis in range(x.rank)])


def _register_blocks(name: str, op: str) -> None:
    @mxnet_to_onnx(name)
    def blocks(g: OnnxBuilder, x: Value, *, block_size: int) -> Value:
        if block_size < 1:
            raise Invalid(f"block_size={block_size} is not positive")
        if x.dtype.kind == "f" or x.dtype.itemsize < 4:
            return as_type(g, g.op(op, as_real(g, x), blocksize=block_size), x.dtype)
        # Runtimes have these operators only for floats, which cannot hold wide integers.
        batch, channels, height, width = g.dims(x)
        if op == "DepthToSpace":
            y = g.Transpose(g.Reshape(x, [batch, block_size, block_size, -1, height, width]), perm=[0, 3, 4, 1, 5, 2])
            return g.Reshape(y, [batch, -1, height * block_size, width * block_size])
        y = g.Reshape(x, [batch, channels, height // block_size, block_size, -1, block_size])
        y = g.Transpose(y, perm=[0, 3, 5, 1, 2, 4])
        return g.Reshape(y, [batch, -1, height // block_size, width // block_size])


_register_blocks("depth_to_space", "DepthToSpace")
_register_blocks("space_to_depth", "SpaceToDepth")
