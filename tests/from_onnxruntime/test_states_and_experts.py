import numpy as np
import pytest
from support.onnx_cases import W, X, given
from support.ort_cases import assert_follows, int32, ort, ort_table


def lstm(x, directions, *optional, per_gate=False, **attributes):
    weights = [W(directions, size, 12, dtype=np.int8, low=-60, high=60) for size in (5, 3)]
    shape = (directions, 12) if per_gate else (directions,)
    quantization = (W(*shape, low=0.005, high=0.01), np.zeros(shape, np.int8)) * 2
    rest = [*optional, *[None] * (5 - len(optional))]
    return ort("DynamicQuantizeLSTM", x, *weights, *rest, *quantization, hidden_size=3, outputs=3, **attributes)


def small(*shape):
    return X(*shape, low=-0.5, high=0.5)


def linear_attention(query_heads, key_heads, heads, *optional, **attributes):
    inputs = [small(2, 3, count * size) for count, size in ((query_heads, 4), (key_heads, 4), (heads, 3))]
    return ort(
        "LinearAttention", *inputs, *optional, q_num_heads=query_heads, kv_num_heads=heads, outputs=2, **attributes
    )


test_states = ort_table(
    lstm(X(4, "N", 5), 1, W(1, 24), None, small(1, "N", 3), small(1, "N", 3)),
    lstm(X(4, 2, 5), 2, W(2, 24), None, None, None, W(2, 9), per_gate=True, direction="bidirectional"),
    lstm(X(4, 2, 5), 1, None, given(int32([3, 2])), clip=0.7),
    ort("CausalConvWithState", X("N", 4, "S"), W(4, 1, 3), W(4), X("N", 4, 2), activation="silu", outputs=2),
    ort("CausalConvWithState", X(2, 5, 2, 2), W(4, 1, 3), None, X(2, 4, 2, 2), dilation=2, channels_last=1, outputs=2),
    linear_attention(4, 2, 2, small(2, 2, 4, 3), X(2, 3, 2, high=0), X(2, 3, 2, low=0, high=1)),
    linear_attention(2, 2, 4, None, X(2, 3, 16, high=0), update_rule="gated", scale=0.3),
)

test_delta_nets = ort_table(
    ort(
        "GatedDeltaNet",
        *(small(2, 3, 1, 4), X(2, 3, 1, 4, low=-2e-3, high=2e-3), small(2, 3, 2, 3), None),
        *(X(2, 3, 2), X(2, 3, 2), small(2, 2, 3, 4), W(2), W(2) + 1),
        qk_l2_norm=1,
        gate_activation="softplus",
        beta_activation="sigmoid",
        outputs=2,
    ),
    ort(
        "GatedDeltaNet",
        *(small(6, 14), None, None, None, X(6, 2, 4), X(6, 2, low=0, high=1), small(2, 2, 3, 4), W(2), W(8)),
        gate_activation="sigmoid",
        gate_lower_bound=-2.0,
        scale=0.3,
        outputs=2,
    ),
)


def octets(*shape):
    return W(*shape, dtype=np.uint8, low=0, high=255)


def scales(*shape):
    return W(*shape, low=0.01, high=0.03)


def quantized_experts(*inputs, **attributes):
    return ort("QMoE", small(3, 32), X(3, 4), *inputs, k=2, activation_type="swiglu", swiglu_fusion=1, **attributes)


test_quantized_experts = ort_table(
    quantized_experts(octets(4, 64, 16), scales(4, 64), W(4, 64), octets(4, 32, 16), scales(4, 32), W(4, 32)),
    quantized_experts(
        *(octets(4, 64, 16), scales(4, 64, 2), None, octets(4, 32, 16), scales(4, 32, 2), *[None] * 4),
        *(octets(4, 64, 1), octets(4, 32, 1), None, X(3, 4, low=0.1, high=1)),
        block_size=16,
        normalize_routing_weights=1,
        swiglu_limit=0.5,
    ),
    quantized_experts(
        *(octets(4, 64, 32), scales(4, 64) / 16, None, octets(4, 32, 32), scales(4, 32) / 16),
        expert_weight_bits=8,
        normalize_routing_weights=1,
    ),
)

TOKENS, ROUTER = small(2, 3, 4), X(6, 5)

test_experts = ort_table(
    *(
        ort("MoE", TOKENS, ROUTER, W(5, 6, 4), W(5, 6), W(5, 4, 6), W(5, 4), k=2, activation_type=activation)
        for activation in ("relu", "gelu", "silu", "identity")
    ),
    ort(
        "MoE",
        *(X("S", 4), X("S", 5), W(5, 12, 4), None, W(5, 4, 6)),
        k=3,
        normalize_routing_weights=1,
        activation_type="swiglu",
        swiglu_fusion=1,
        swiglu_limit=1.5,
        activation_alpha=1.7,
        activation_beta=1.0,
    ),
)


@pytest.mark.parametrize("is_fused", [False, True])
def test_gated_experts(is_fused):
    gate, up, down = W(5, 6, 4), W(5, 6, 4)[::-1].copy(), W(5, 4, 6)

    def definition(x, logits):
        best = logits.argmax(1)
        opened, linear = (np.einsum("toi,ti->to", weights[best], x) for weights in (gate, up))
        y = np.einsum("toi,ti->to", down[best], opened / (1 + np.exp(-opened)) * linear)
        return [y * (np.exp(logits.max(1)) / np.exp(logits).sum(1))[:, None]]

    weights = (np.concatenate([gate, up], 1), None, down) if is_fused else (gate, None, down, None, up)
    row = ort("MoE", X("S", 4), X("S", 5), *weights, activation_type="swiglu", swiglu_fusion=2 if is_fused else 0)
    assert_follows(row, definition)
