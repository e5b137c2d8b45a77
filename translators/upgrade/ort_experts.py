"""onnxruntime's mixture of experts. Every expert runs on every token, so that no shape depends on the routing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from registry import Array, Invalid, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.bit_fields import BitFields
from translators.ir.blockwise import Blockwise
from translators.ir.graph import Value
from translators.ir.packing import from_codes, on_grid

Activation = Literal["relu", "relu2", "gelu", "silu", "identity", "swiglu", "geglu"]


def _shares(g: OnnxBuilder, logits: Value, given: Value | None, count: int, normalize: int) -> Value:
    """[tokens, experts]: 0 for all but the `count` chosen experts, whose shares are `given`, or else their softmax."""
    require_rank("router_probs", logits, 2)
    experts = logits.size(1)
    if not 1 <= count <= experts:
        raise Invalid(f"k={count} does not fit {experts} experts")
    _, chosen = g.multi("TopK", 2, logits, [count], axis=1)
    is_chosen = g.ReduceSum(g.cast(g.Equal(g.unsqueeze(chosen, [2]), g.arange(experts)), logits.dtype), [1], keepdims=0)
    every_share = g.Softmax(logits, axis=1) if given is None else given
    shares = every_share * is_chosen
    return shares / g.ReduceSum(shares, [1]) if normalize else shares


@dataclass(frozen=True)
class _Layer:
    weights: Value  # [experts, out, in]
    bias: Value | None

    def apply(self, g: OnnxBuilder, x: Value) -> Value:
        """The result is [experts, tokens, out]."""
        require_rank("experts_weights", self.weights, 3)
        y = g.MatMul(x, g.move_axis(self.weights, 2, 1))
        return y if self.bias is None else y + g.unsqueeze(self.bias, [1])


@dataclass(frozen=True)
class _Activation:
    name: str
    alpha: float
    beta: float
    fusion: int  # how the first layer holds both the gate and the linear part: 1 for interleaved, 2 for halves
    limit: float | None
    limits_after: int

    def apply(self, g: OnnxBuilder, gate: Value, linear: Value | None) -> Value:
        if self.name in ("swiglu", "geglu"):
            if bool(self.fusion) == (linear is not None):
                raise Invalid(f"{self.name} needs either swiglu_fusion or a third set of weights")
            if self.fusion == 1:
                gate, linear = g.slice(gate, 2, 0, step=2), g.slice(gate, 2, 1, step=2)
            elif self.fusion == 2:
                gate, linear = g.split(gate, 2, [gate.size(2) // 2] * 2)
        if linear is None:
            return self._plain(g, gate)
        return self._swiglu(g, gate, linear) if self.name == "swiglu" else self._plain(g, gate) * linear

    def _plain(self, g: OnnxBuilder, x: Value) -> Value:
        if self.name in ("gelu", "geglu"):
            return g.Gelu(x, approximate="tanh")
        if self.name == "silu":
            return x * g.Sigmoid(x)
        if self.name == "relu2":
            return g.Relu(x) * g.Relu(x)
        return g.Relu(x) if self.name == "relu" else x

    def _swiglu(self, g: OnnxBuilder, gate: Value, linear: Value) -> Value:
        if self.limit is None:
            return gate * g.Sigmoid(gate * self.alpha) * (linear + self.beta)
        if self.limits_after:
            opened = g.Min(gate * g.Sigmoid(gate * self.alpha), self.limit)
        else:
            gate = g.Min(gate, self.limit)
            opened = gate * g.Sigmoid(gate * self.alpha)
        return opened * (g.Clip(linear, -self.limit, self.limit) + self.beta)


def _mixed(g: OnnxBuilder, x: Value, shares: Value, layers: list[_Layer | None], activation: _Activation) -> Value:
    first, second, third = layers
    if first is None or second is None:
        raise Invalid("the weights of its first or second layer are missing")
    tokens = g.Reshape(x, [1, -1, x.size(-1)])
    gate = first.apply(g, tokens)
    linear = third.apply(g, tokens) if third else None
    results = second.apply(g, activation.apply(g, gate, linear))
    weighted = results * g.unsqueeze(g.Transpose(shares), [2])
    return g.Reshape(g.ReduceSum(weighted, [0], keepdims=0), g.Shape(x))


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
    layers = [_Layer(w, bias) if w else None for w, bias in ((fc1, fc1_bias), (fc2, fc2_bias), (fc3, fc3_bias))]
    activation = _Activation(
        activation_type, activation_alpha, activation_beta, swiglu_fusion, swiglu_limit, swiglu_limit_after_activation
    )
    return _mixed(g, x, _shares(g, router_logits, None, k, normalize_routing_weights), layers, activation)


def _unpacked(data: Array, bits: int) -> Array:
    if data.dtype != np.uint8 or not data.ndim:
        raise Invalid(f"its packed numbers are {data.dtype}{list(data.shape)}, where rows of uint8 are needed")
    return BitFields.of(data, bits, (*data.shape[:-1], data.shape[-1] * 8 // bits))


def _dequantized(g: OnnxBuilder, data: Array, scales: Array | None, zeros: Array | None, bits: int, x: Value) -> Value:
    """A constant that stays packed. Scales are [experts, out], or have one more axis for the blocks of each row."""
    codes = _unpacked(data, bits)
    if scales is None or codes.ndim != 3 or scales.shape[:2] != codes.shape[:2] or scales.ndim > 3 or not scales.size:
        raise Invalid(f"its scales do not fit its weights {list(codes.shape)}")
    if zeros is None:
        points = np.full(scales.shape, 2 ** (bits - 1), np.uint8)
    else:
        points = np.asarray(_unpacked(zeros, bits))[..., : scales.shape[-1]]
    blocks = scales.reshape(*codes.shape[:2], -1)
    if points.shape != scales.shape or codes.shape[2] % blocks.shape[2]:
        raise Invalid(f"its scales {list(scales.shape)} do not fit its zero points or its weights {list(codes.shape)}")
    scale, zero = (Blockwise.even(values.reshape(blocks.shape), codes.shape) for values in (blocks, points))
    return g.constant(on_grid(from_codes(codes, x.dtype, bits), scale, zero).as_read())


@upgrade(
    ORT + "QMoE",
    ignore={"accuracy_level": "the least accuracy that a runtime may compute with", "block_size": "the scales show it"},
)
def quantized_mixture_of_experts(
    g: OnnxBuilder,
    x: Value,
    router_logits: Value,
    fc1: Array,
    fc1_scales: Array | None = None,
    fc1_bias: Value | None = None,
    fc2: Array | None = None,
    fc2_scales: Array | None = None,
    fc2_bias: Value | None = None,
    fc3: Array | None = None,
    fc3_scales: Array | None = None,
    fc3_bias: Value | None = None,
    fc1_zeros: Array | None = None,
    fc2_zeros: Array | None = None,
    fc3_zeros: Array | None = None,
    router_weights: Value | None = None,
    *,
    k: int = 1,
    normalize_routing_weights: int = 0,
    activation_type: Activation = "relu",
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    swiglu_fusion: Literal[0, 1, 2] = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: int = 0,
    expert_weight_bits: Literal[2, 4, 8] = 4,
    fc1_expert_weight_bits: Literal[0, 2, 4, 8] = 0,
    fc2_expert_weight_bits: Literal[0, 2, 4, 8] = 0,
    fc3_expert_weight_bits: Literal[0, 2, 4, 8] = 0,
    weights_prepacked: Literal[-1, 0] = -1,
    quant_type: Literal["int"] = "int",  # noqa: ARG001
    use_sparse_mixer: Literal[0] = 0,  # noqa: ARG001
) -> Value:
    if weights_prepacked:
        g.warn("a QMoE does not say how its weights are laid out: they are read as for the CPU, and not as for CUDA")
    if not normalize_routing_weights and router_weights is None:
        g.warn("a QMoE asks for routing weights that are not normalized: they are, as onnxruntime's CPU kernel does")
        normalize_routing_weights = 1
    layers = [
        None if data is None else _Layer(_dequantized(g, data, scales, zeros, bits or expert_weight_bits, x), bias)
        for data, scales, zeros, bias, bits in (
            (fc1, fc1_scales, fc1_zeros, fc1_bias, fc1_expert_weight_bits),
            (fc2, fc2_scales, fc2_zeros, fc2_bias, fc2_expert_weight_bits),
            (fc3, fc3_scales, fc3_zeros, fc3_bias, fc3_expert_weight_bits),
        )
    ]
    activation = _Activation(
        activation_type, activation_alpha, activation_beta, swiglu_fusion, swiglu_limit, swiglu_limit_after_activation
    )
    return _mixed(g, x, _shares(g, router_logits, router_weights, k, normalize_routing_weights), layers, activation)
