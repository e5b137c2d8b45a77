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
    row = ort("MoE", X("S", 4), X("S", 5), *weights, activation_type="swiglu", swiglu_fusion=2 * is_fused)
    assert_follows(row, definition)
