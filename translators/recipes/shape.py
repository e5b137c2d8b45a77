"""Core ML's ways to join and repeat tensors."""

from collections.abc import Sequence

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def concat(g: OnnxBuilder, parts: Sequence[Value], axis: int, interleave: bool) -> Value:
    if not interleave:
        return g.Concat(*parts, axis=axis)
    axis, sizes = parts[0].axis(axis), g.dims(parts[0])
    sizes[axis] *= len(parts)
    return g.Reshape(g.stack(parts, axis + 1), sizes)


def tile(g: OnnxBuilder, x: Value, repeats: Value) -> Value:
    """The repeats are lined up with the axes from the right."""
    missing = x.rank - repeats.size(0)
    return g.Tile(g.unsqueeze(x, range(-missing)), g.Concat([1] * missing, repeats, axis=0))
