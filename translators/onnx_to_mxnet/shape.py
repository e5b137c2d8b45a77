from collections.abc import Sequence
from typing import Literal

import numpy as np

from registry import Unsupported, onnx_to_mxnet
from translators.analysis.simplify import permutation
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.sizes import Extent, arange, count_up_to, extents, full, is_at_hand, spread
from translators.ir.dims import Dim, product
from translators.ir.graph import INT, Value


def _codes(source: Sequence[Dim], target: Sequence[Dim]) -> list[int]:
    """In MXNet's Reshape, 0 copies the size at the same place and -1 stands for the rest."""
    codes = []
    for axis, dim in enumerate(target):
        if isinstance(dim, int):
            codes.append(dim)
        elif axis < len(source) and source[axis] == dim:
            codes.append(0)
        else:
            codes.append(-1)
    return codes


def reshaped(g: MxnetBuilder, x: Value, source: Sequence[Dim], target: Sequence[Dim]) -> Value:
    """`x`, whose shape is `source`, in the shape `target`."""
    if (codes := _codes(source, target)).count(-1) <= 1:
        return g.Reshape(x, shape=codes or [1])
    if (codes := _codes(source[::-1], target[::-1])).count(-1) <= 1:
        return g.Reshape(x, shape=codes[::-1], reverse=True)
    # The sizes at both ends that stay as they are need not be in the tensor that lends its shape.
    start = kept = 0
    shorter = min(len(source), len(target))
    while start < shorter - 1 and source[start] == target[start]:
        start += 1
    while start + kept < shorter - 1 and source[-1 - kept] == target[-1 - kept]:
        kept += 1
    middle = target[start : len(target) - kept]
    ranges = {"lhs_begin": start, "lhs_end": len(source) - kept, "rhs_begin": 0, "rhs_end": len(middle)}
    return g.reshape_like(x, full(g, middle, 0, g.type_of(x)), **ranges)


@onnx_to_mxnet("Reshape")
def reshape(g: MxnetBuilder, x: Value, shape: Value, *, allowzero: int) -> Value:
    source, target = x.known_shape or (), g.result_shape
    if _codes(source, target).count(-1) <= 1 or all(is_at_hand(dim, g) for dim in target):
        return reshaped(g, x, source, target)
    # The sizes are data.
    sizes: Value = shape
    if not allowzero:
        own = g.take(g.shape_array(x, gives=INT), np.arange(len(target)), mode="clip")
        sizes = g.where(sizes, sizes, own)
    rest = g.broadcast_div(g.size_array(x, gives=INT), g.abs(g.prod(sizes, axis=[0])))
    sizes = g.select(g.scalar_op("lesser", sizes, 0), rest, sizes)
    lengths = [d if is_at_hand(d, g) else count_up_to(g, g.cut(sizes, 0, i, i + 1)) for i, d in enumerate(target)]
    return g.reshape_like(x, full(g, lengths, 0, g.type_of(x)))


@onnx_to_mxnet("Flatten")
def flatten(g: MxnetBuilder, x: Value, *, axis: int) -> Value:
    if x.rank > 1 and axis in (1, 1 - x.rank):
        return g.Flatten(x)
    return reshaped(g, x, x.shape, [product(x.shape[:axis]), product(x.shape[axis:])])


@onnx_to_mxnet("Squeeze")
def squeeze(g: MxnetBuilder, x: Value, axes: list[int] | None = None) -> Value:
    chosen = axes or [axis for axis, size in enumerate(x.static_shape) if size == 1]
    return g.squeeze(x, sorted(x.axis(axis) for axis in chosen), x.rank)


@onnx_to_mxnet("Unsqueeze")
def unsqueeze(g: MxnetBuilder, x: Value, axes: list[int]) -> Value:
    chosen = sorted(axis % (x.rank + len(axes)) for axis in axes)
    return g.unsqueeze(x, chosen if x.rank else chosen[1:])


@onnx_to_mxnet("Transpose")
def transpose(g: MxnetBuilder, x: Value, *, perm: list[int] | None = None) -> Value:
    return g.transpose(x, axes=permutation(x, perm))


@onnx_to_mxnet("Shape")
def shape_(g: MxnetBuilder, x: Value, *, start: int, end: int | None = None) -> Value:
    sizes, axes = g.shape_array(x, gives=INT), range(x.rank)[start:end]
    return sizes if len(axes) == x.rank else g.cut(sizes, 0, axes.start, axes.stop)


@onnx_to_mxnet("Concat")
def concat(g: MxnetBuilder, *parts: Value, axis: int) -> Value:
    return g.concat(parts, parts[0].axis(axis))


@onnx_to_mxnet("Split")
def split(
    g: MxnetBuilder, x: Value, sizes: list[int] | None = None, *, axis: int, num_outputs: int = 0
) -> Sequence[Value]:
    is_even = len(set(sizes)) == 1 if sizes else x.size(axis) % num_outputs == 0
    if not is_even:
        raise Unsupported("its parts differ in size")
    count = len(sizes) if sizes else num_outputs
    return g.multi("SliceChannel", [g.type_of(x)] * count, x, axis=x.axis(axis), num_outputs=count)


@onnx_to_mxnet("Expand")
def expand(g: MxnetBuilder, x: Value, shape: Value) -> Value:
    wanted = extents(g, shape)
    rank = max(x.rank, len(wanted))
    own = (1,) * (rank - x.rank) + x.shape
    wanted = [1] * (rank - len(wanted)) + wanted
    y = g.unsqueeze(x, range(rank - max(x.rank, 1)))
    y = spread(g, y, {axis: wanted[axis] for axis, dim in enumerate(own) if dim == 1})
    # A size that is not fixed may turn out to be 1.
    doubtful = [1 if isinstance(dim, int) or size == dim else size for dim, size in zip(own, wanted, strict=True)]
    return y if all(size == 1 for size in doubtful) else g.broadcast_mul(y, full(g, doubtful, 1, g.type_of(x)))


@onnx_to_mxnet("Tile")
def tile(g: MxnetBuilder, x: Value, repeats: Value) -> Value:
    """One axis at a time. MXNet tiles by broadcasting, with two axes for each, and can broadcast only a few."""
    y = x
    for axis, count in enumerate(extents(g, repeats)):
        if not isinstance(count, int):
            rows: Extent = g.Reshape(full(g, [count, x.shape[axis]], 0), shape=[-1])
            y = g.take(y, arange(g, rows), axis=axis, mode="wrap")
        elif count != 1:
            y = g.tile(y, reps=[count if i == axis else 1 for i in range(x.rank)])
    return y


@onnx_to_mxnet("DepthToSpace")
def depth_to_space(g: MxnetBuilder, x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"]) -> Value:
    if mode == "CRD":
        x = g.take(x, np.arange(x.size(1)).reshape(-1, blocksize**2).T.ravel(), axis=1)
    return g.depth_to_space(x, block_size=blocksize)


@onnx_to_mxnet("SpaceToDepth")
def space_to_depth(g: MxnetBuilder, x: Value, *, blocksize: int) -> Value:
    return g.space_to_depth(x, block_size=blocksize)
