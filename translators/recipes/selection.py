"""Compress with a constant condition."""

import numpy as np

from registry import Array
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def constant_selection(g: OnnxBuilder, x: Value, condition: Array, axis: int | None) -> Value:
    """Unlike Compress, this has a size that is known before run time."""
    positions = np.flatnonzero(condition)
    return g.Gather(g.Reshape(x, [-1]), positions) if axis is None else g.Gather(x, positions, axis=axis)
