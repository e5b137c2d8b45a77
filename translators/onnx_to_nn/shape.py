from typing import Literal

import numpy as np

from registry import Unsupported, onnx_to_nn
from translators.analysis.repeats import fixed_repeats
from translators.analysis.shape_operands import even_split_sizes, may_hold_zero
from translators.analysis.simplify import permutation
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Value


@onnx_to_nn("Reshape")
def reshape(g: NeuralNetworkBuilder, x: Value, shape: Value, *, allowzero: int) -> Value:
    copies_a_size = not allowzero and may_hold_zero(shape)
    if shape.const is not None and not copies_a_size:
        return g.reshapeStatic(x, targetShape=shape.const.tolist() or [1], rank=shape.size(0))
    if shape.const is not None and shape.size(0) == x.rank:
        return g.rankPreservingReshape(x, targetShape=shape.const.tolist())
    if copies_a_size:
        raise Unsupported("input 'shape' may hold a 0, which copies a size")
    return g.reshapeDynamic(x, shape, rank=shape.size(0))


@onnx_to_nn("Flatten")
def flatten(g: NeuralNetworkBuilder, x: Value, *, axis: int) -> Value:
    if axis == x.rank:
        return g.reshapeStatic(x, targetShape=[-1, 1], rank=2)
    return g.flattenTo2D(x, axis=x.axis(axis), rank=2)


@onnx_to_nn("Squeeze")
def squeeze(g: NeuralNetworkBuilder, x: Value, axes: list[int] | None = None) -> Value:
    chosen = axes or [axis for axis, size in enumerate(x.static_shape) if size == 1]
    return g.squeeze(x, sorted(x.axis(axis) for axis in chosen))


@onnx_to_nn("Unsqueeze")
def unsqueeze(g: NeuralNetworkBuilder, x: Value, axes: list[int]) -> Value:
    chosen = sorted(axis % (x.rank + len(axes)) for axis in axes)
    return g.unsqueeze(x, chosen if x.rank else chosen[1:])  # the blob of a scalar has one axis already


@onnx_to_nn("Transpose")
def transpose(g: NeuralNetworkBuilder, x: Value, *, perm: list[int] | None = None) -> Value:
    return g.transpose(x, axes=permutation(x, perm))


@onnx_to_nn("Shape")
def shape_(g: NeuralNetworkBuilder, x: Value, *, start: int, end: int | None = None) -> Value:
    sizes = g.getShape(x, rank=1)
    axes = range(x.rank)[start:end]
    return sizes if len(axes) == x.rank else g.gather(sizes, list(axes), axis=0)


@onnx_to_nn("Concat")
def concat(g: NeuralNetworkBuilder, *parts: Value, axis: int) -> Value:
    first = parts[0]
    joins_channels = first.rank >= 4 and first.axis(axis) == first.rank - 3  # as Apple's converter decides
    return g.concat(*parts) if joins_channels else g.concatND(*parts, axis=first.axis(axis))


@onnx_to_nn("Split")
def split(
    g: NeuralNetworkBuilder, x: Value, sizes: list[int] | None = None, *, axis: int, num_outputs: int = 0
) -> list[Value]:
    sizes = sizes or even_split_sizes(x.size(axis), num_outputs)
    if len(sizes) < 2 or min(sizes) < 1:
        raise Unsupported("it has a single or an empty part")
    return g.multi("splitND", [x.rank] * len(sizes), x, axis=x.axis(axis), numSplits=len(sizes), splitSizes=sizes)


@onnx_to_nn("Expand")
def expand(g: NeuralNetworkBuilder, x: Value, shape: Value) -> Value:
    if shape.const is not None and is_static(x.shape):
        target = np.broadcast_shapes(x.static_shape, tuple(shape.const.tolist()))
        return g.broadcastToStatic(x, targetShape=list(target), rank=len(target))
    if (repeats := fixed_repeats(x, shape)) is None:
        raise Unsupported("its output's shape is computed at run time")
    y = g.unsqueeze(x, range(len(repeats) - g.blob(x).rank))
    return g.tile(y, reps=repeats) if max(repeats) > 1 else y


@onnx_to_nn("Tile")
def tile(g: NeuralNetworkBuilder, x: Value, repeats: Value) -> Value:
    return g.tile(x, repeats) if repeats.const is None else g.tile(x, reps=repeats.const.tolist())


@onnx_to_nn("DepthToSpace")
def depth_to_space(g: NeuralNetworkBuilder, x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"]) -> Value:
    kind = "DEPTH_TO_SPACE" if mode == "DCR" else "PIXEL_SHUFFLE"
    return x if blocksize == 1 else g.reorganizeData(x, mode=kind, blockSize=blocksize)


@onnx_to_nn("SpaceToDepth")
def space_to_depth(g: NeuralNetworkBuilder, x: Value, *, blocksize: int) -> Value:
    return x if blocksize == 1 else g.reorganizeData(x, mode="SPACE_TO_DEPTH", blockSize=blocksize)
