"""Activations that several source formats have, and ONNX lacks."""

import math
from typing import Literal

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

GeluMode = Literal["EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"]


def thresholded_relu(g: OnnxBuilder, x: Value, threshold: float) -> Value:
    """Core ML keeps a value equal to the threshold, and ONNX's ThresholdedRelu does not."""
    return g.Where(g.Less(x, threshold), 0, x)


def clamped_relu(g: OnnxBuilder, x: Value, slope: float, ceiling: float) -> Value:
    return g.Min(g.LeakyRelu(x, alpha=slope), ceiling)


def gelu(g: OnnxBuilder, x: Value, mode: GeluMode) -> Value:
    if mode == "SIGMOID_APPROXIMATION":
        return x * g.Sigmoid(1.702 * x)
    if mode == "EXACT":
        return x * (g.Erf(x / math.sqrt(2)) + 1) * 0.5
    return x * (g.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * g.Pow(x, 3.0))) + 1) * 0.5
