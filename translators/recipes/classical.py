"""ONNX-ML's operators that are plain arithmetic."""

import numpy as np

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value


def one_hot_encoded(g: OnnxBuilder, x: Value, categories: list[int] | None, zeros: int) -> Value:
    if not zeros:
        g.warn(f"{g.origin[1]!r} gives zeros for a category that it does not know, where the source raises an error")
    return g.cast(g.Equal(g.unsqueeze(x, [x.rank]), categories), FLOAT)


def linear_scores(g: OnnxBuilder, x: Value, coefficients: list[float], intercepts: list[float], count: int) -> Value:
    weights = np.array(coefficients, FLOAT).reshape(count, -1)
    return g.Gemm(g.cast(x, FLOAT), weights, np.array(intercepts, FLOAT), transB=1)
