"""onnxruntime's mixture of experts. Every expert runs on every token, so that no shape depends on the routing."""

from typing import Literal

from registry import Invalid, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

Activation = Literal["relu", "relu2", "gelu", "silu", "identity", "swiglu", "geglu"]


def _routing(g: OnnxBuilder, logits: Value, count: int, normalize: int) -> Value:
    """[tokens, experts]: each expert's share, which is 0 for all but the `count` chosen ones."""
    experts = logits.size(1)
    if not 1 <= count <= experts:
        raise Invalid(f"k={count} does not fit {experts} experts")
    _, chosen = g.multi("TopK", 2, logits, [count], axis=1)
    is_chosen = g.ReduceSum(g.cast(g.Equal(g.unsqueeze(chosen, [2]), g.arange(experts)), logits.dtype), [1], keepdims=0)
    shares = g.Softmax(logits, axis=1) * is_chosen
    return shares / g.ReduceSum(shares, [1]) if normalize else shares


def _dense(g: OnnxBuilder, x: Value, weights: Value, bias: Value | None) -> Value:
    """`weights` is [experts, out, in], and the result [experts, tokens, out]."""
    require_rank("experts_weights", weights, 3)
    y = g.MatMul(x, g.move_axis(weights, 2, 1))
    return y if bias is None else y + g.unsqueeze(bias, [1])


def _activated(g: OnnxBuilder, x: Value, activation: str) -> Value:
    if activation in ("gelu", "geglu"):
        return g.Gelu(x, approximate="tanh")
    if activation == "silu":
        return x * g.Sigmoid(x)
    if activation == "relu2":
        return g.Relu(x) * g.Relu(x)
    return g.Relu(x) if activation == "relu" else x


@upgrade(ORT + "MoE")
def mixture_of_experts(
    g: OnnxBuilder,
    x: Value,
    router_logits: Value,
    fc1: Value,
    fc1_bias: Value | None = None,
    fc2: Value | None = None,
    fc2_bias: Value | None = None,
    fc3: Value | None = None,
    fc3_bias: Value | None = None,
    *,
    k: int = 1,
    normalize_routing_weights: int = 0,
    activation_type: Activation = "relu",
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    swiglu_fusion: Literal[0, 1, 2] = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: int = 0,
    use_sparse_mixer: Literal[0] = 0,  # noqa: ARG001
) -> Value:
    if fc2 is None:
        raise Invalid("input 'fc2_experts_weights' is missing")
    require_rank("router_probs", router_logits, 2)
    tokens = g.Reshape(x, [1, -1, x.size(-1)])
    gate, linear = _dense(g, tokens, fc1, fc1_bias), fc3 and _dense(g, tokens, fc3, fc3_bias)
    if activation_type in ("swiglu", "geglu"):
        if bool(swiglu_fusion) == (linear is not None):
            raise Invalid(f"{activation_type} needs either swiglu_fusion or a third set of weights")
        if swiglu_fusion == 1:
            gate, linear = g.slice(gate, 2, 0, step=2), g.slice(gate, 2, 1, step=2)
        elif swiglu_fusion == 2:
            gate, linear = g.split(gate, 2, [gate.size(2) // 2] * 2)
    if activation_type == "swiglu" and linear is not None:
        if swiglu_limit is not None:
            linear = g.Clip(linear, -swiglu_limit, swiglu_limit)
            gate = gate if swiglu_limit_after_activation else g.Min(gate, swiglu_limit)
        gate, linear = gate * g.Sigmoid(gate * activation_alpha), linear + activation_beta
        if swiglu_limit is not None and swiglu_limit_after_activation:
            gate = g.Min(gate, swiglu_limit)
    else:
        gate = _activated(g, gate, activation_type)
    results = _dense(g, gate if linear is None else gate * linear, fc2, fc2_bias)
    shares = g.unsqueeze(g.Transpose(_routing(g, router_logits, k, normalize_routing_weights)), [2])
    return g.Reshape(g.ReduceSum(results * shares, [0], keepdims=0), g.Shape(x))
