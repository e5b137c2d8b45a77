"""Parts of normalizations."""

from collections.abc import Sequence

from registry import Array, Invalid, Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def standardize(g: OnnxBuilder, x: Value, axes: Sequence[int], epsilon: float) -> Value:
    centred = x - g.ReduceMean(x, list(axes))
    return centred / g.Sqrt(g.ReduceMean(centred * centred, list(axes)) + epsilon)


def normalized_shape(x: Value, axis: int, scale: Array, bias: Array | None) -> list[int]:
    """The shape that a target's own layer normalization needs for its scale and bias."""
    count = x.rank - x.axis(axis)
    if max(scale.ndim, 0 if bias is None else bias.ndim) > count:
        raise Unsupported("its scale or bias varies along an axis that is not normalized")
    # Where the scale has a size other than 1, the input must have that size too.
    sizes = (1,) * (count - scale.ndim) + scale.shape
    return [size if size > 1 else x.size(position - count) for position, size in enumerate(sizes)]


def local_response(
    g: OnnxBuilder, x: Value, axis: int, before: int, size: int, alpha: float, beta: float, bias: float
) -> Value:
    """Each window has `size` channels, `before` of them ahead of its own."""
    if size < 1:
        raise Invalid(f"its size is {size}, and must be positive")
    channels = g.dim(x, axis)
    after = size - 1 - before
    if isinstance(channels, int):  # further out, a window holds only padding
        before, after = min(before, channels), min(after, channels)
    squares = g.pad(x * x, {axis: (before, after)})
    first, *others = (g.slice(squares, axis, start, start + channels) for start in range(before + 1 + after))
    return x / g.Pow(bias + alpha / size * sum(others, first), beta)
