from typing import Literal

from registry import Unsupported, onnx_to_mil
from translators.analysis.repeats import counts_beside_broadcasts, fixed_repeats
from translators.analysis.shape_operands import even_split_sizes, may_hold_zero
from translators.analysis.simplify import permutation
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value


@onnx_to_mil("Reshape")
def reshape(g: MilBuilder, x: Value, shape: Value, *, allowzero: int) -> Value:
    """A 0 is never passed on: iOS 17 matches it from the right, and ONNX from the left."""
    if not shape.size(0):
        return g.squeeze(x, range(x.rank))
    if not allowzero and may_hold_zero(shape):
        raise Unsupported("input 'shape' may hold a 0, which copies a size")
    if not x.rank:
        return g.unsqueeze(x, range(shape.size(0)))
    return g.reshape(x=x, shape=fixed_length(g, shape))


def fixed_length(g: MilBuilder, shape: Value) -> Value:
    """`shape`, reshaped if Core ML could not otherwise infer its length."""
    return shape if g.variable_of(shape).shape == shape.static_shape else g.reshape(x=shape, shape=[shape.size(0)])


@onnx_to_mil("Squeeze")
def squeeze(g: MilBuilder, x: Value, axes: list[int] | None = None) -> Value:
    chosen = axes or [axis for axis, size in enumerate(x.static_shape) if size == 1]
    return g.squeeze(x, sorted(x.axis(axis) for axis in chosen))


@onnx_to_mil("Unsqueeze")
def unsqueeze(g: MilBuilder, x: Value, axes: list[int]) -> Value:
    return g.unsqueeze(x, sorted(axis % (x.rank + len(axes)) for axis in axes))


@onnx_to_mil("Transpose")
def transpose(g: MilBuilder, x: Value, *, perm: list[int] | None = None) -> Value:
    return g.transpose(x=x, perm=permutation(x, perm))


@onnx_to_mil("Shape")
def shape_(g: MilBuilder, x: Value, *, start: int, end: int | None = None) -> Value:
    return g.sizes(x, range(x.rank)[start:end])


@onnx_to_mil("Concat")
def concat(g: MilBuilder, *parts: Value, axis: int) -> Value:
    return g.concat(values=parts, axis=parts[0].axis(axis), interleave=False)


@onnx_to_mil("Split")
def split(g: MilBuilder, x: Value, sizes: list[int] | None = None, *, axis: int, num_outputs: int = 0) -> list[Value]:
    sizes = sizes or even_split_sizes(x.size(axis), num_outputs)
    if len(sizes) < 2 or min(sizes) < 1:
        raise Unsupported("it has a single or an empty part")
    return g.multi("split", x=x, split_sizes=sizes, axis=x.axis(axis))


@onnx_to_mil("Expand")
def expand(g: MilBuilder, x: Value, shape: Value) -> Value:
    if (repeats := fixed_repeats(x, shape)) is None:
        raise Unsupported("its output's shape is computed at run time")
    y = g.unsqueeze(x, range(len(repeats) - x.rank))
    return g.tile(x=y, reps=repeats) if max(repeats, default=1) > 1 else y


@onnx_to_mil("Tile")
def tile(g: MilBuilder, x: Value, repeats: Value) -> Value:
    if repeats.const is None and counts_beside_broadcasts(x, repeats) is not None:
        raise Unsupported("input 'repeats' is computed at run time")  # a broadcast does the same, and is safer
    return g.tile(x=x, reps=repeats)


@onnx_to_mil("DepthToSpace")
def depth_to_space(g: MilBuilder, x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"]) -> Value:
    if blocksize == 1:
        return x
    if mode == "DCR":
        return g.depth_to_space(x=x, block_size=blocksize)
    return g.pixel_shuffle(x=x, upscale_factor=blocksize)


@onnx_to_mil("SpaceToDepth")
def space_to_depth(g: MilBuilder, x: Value, *, blocksize: int) -> Value:
    return x if blocksize == 1 else g.space_to_depth(x=x, block_size=blocksize)
