"""onnxruntime's activations, and the sums that it fuses with them."""

from registry import Invalid, upgrade
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value


@upgrade(ORT + "Gelu")
def gelu(g: OnnxBuilder, x: Value) -> Value:
    return g.Gelu(x)


@upgrade(ORT + "BiasGelu")
def bias_gelu(g: OnnxBuilder, x: Value, bias: Value) -> Value:
    return g.Gelu(x + bias)


@upgrade(ORT + "FastGelu")
def fast_gelu(g: OnnxBuilder, x: Value, bias: Value | None = None) -> Value:
    return g.Gelu(x if bias is None else x + bias, approximate="tanh")


@upgrade(ORT + "GemmFastGelu")
def gemm_fast_gelu(g: OnnxBuilder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    return fast_gelu(g, g.MatMul(x, weight), bias)


@upgrade(ORT + "QuickGelu")
def quick_gelu(g: OnnxBuilder, x: Value, *, alpha: float = 1.702) -> Value:
    return x * g.Sigmoid(x * alpha)


@upgrade(ORT + "BiasSplitGelu")
def bias_split_gelu(g: OnnxBuilder, x: Value, bias: Value) -> Value:
    left, right = g.split(x + bias, -1, [bias.size(0) // 2] * 2)
    return left * g.Gelu(right)


@upgrade(ORT + "ScaledSiLU")
def scaled_silu(g: OnnxBuilder, x: Value, scale: Value | None = None, *, alpha: float = 1.0) -> Value:
    scaled = x * (alpha if scale is None else g.cast(g.scalar(scale), x.dtype))
    return scaled * g.Sigmoid(scaled)


@upgrade(ORT + "BiasAdd")
def bias_add(_: OnnxBuilder, x: Value, bias: Value, skip: Value) -> Value:
    return x + bias + skip


@upgrade(ORT + "GatedAdd")
def gated_add(g: OnnxBuilder, x: Value, y: Value, gate: Value, gate_weight: Value | None = None) -> Value:
    return x + y * (gate if gate_weight is None else g.Sigmoid(g.MatMul(gate, gate_weight)))


@upgrade(ORT + "LinearAttentionGate")
def linear_attention_gate(
    g: OnnxBuilder, a: Value, dt_bias: Value, decay_scale: Value, b: Value | None = None
) -> list[Value]:
    decay = g.cast(decay_scale * g.Softplus(g.cast(a, FLOAT) + dt_bias), a.dtype)
    return [decay] if b is None else [decay, g.Sigmoid(b)]


@upgrade(ORT + "BiasSoftmax")
def bias_softmax(g: OnnxBuilder, x: Value, bias: Value, *, is_inner_broadcast: int, axis: int = 1) -> Value:
    """The bias has whole rows of the softmax. Each serves a run of rows, or else they serve the rows in turn."""
    rows = g.Flatten(x, axis=x.axis(axis))
    width = g.count(g.dims(x)[x.axis(axis) :])
    if width == 0:
        raise Invalid("its softmax is over no entries")
    bias_rows = g.Reshape(bias, [-1, 1, width] if is_inner_broadcast else [1, -1, width])
    grouping = [g.dim(bias_rows, 0), -1, width] if is_inner_broadcast else [-1, g.dim(bias_rows, 1), width]
    return g.Reshape(g.Softmax(g.Reshape(rows, grouping) + bias_rows, axis=2), g.Shape(x))
