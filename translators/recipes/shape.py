"""Core ML's ways to join and repeat tensors."""

from collections.abc import Sequence

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def concat(g: OnnxBuilder, parts: Sequence[Value], axis: int, interleave: bool) -> Value:
    if not interleave:
        return g.Concat(*parts, axis=axis)
    axis = parts[0].axis(axis)
    sizes = g.dims(parts[0])
    sizes[axis] *= len(parts)
    return g.Reshape(g.stack(parts, axis + 1), sizes)


def tile(g: OnnxBuilder, x: Value, repeats: Value) -> Value:
    """The repeats are lined up with the axes from the right."""
    added_axes = max(repeats.size(0) - x.rank, 0)
    unrepeated_axes = max(x.rank - repeats.size(0), 0)
    return g.Tile(g.unsqueeze(x, range(added_axes)), g.Concat([1] * unrepeated_axes, repeats, axis=0))
