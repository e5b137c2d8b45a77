import numpy as np

from registry import Array, upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


@upgrade("Compress")
def compress(g: OnnxBuilder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    if condition.const is None or condition.rank != 1:
        return g.Compress(x, condition, axis=axis)
    return constant_selection(g, x, condition.const, axis)


def constant_selection(g: OnnxBuilder, x: Value, condition: Array, axis: int | None) -> Value:
    """Unlike Compress, this has a size that is known before run time."""
    positions = np.flatnonzero(condition)
    return g.Gather(g.Reshape(x, [-1]), positions) if axis is None else g.Gather(x, positions, axis=axis)
