import math

import numpy as np
import pytest
from support.onnx_cases import W, X, case
from support.ort_cases import assert_follows, ort, ort_table

TOKENS = X("N", "S", 6)
GAMMA, BETA, BIAS = W(6) + 1, W(6) * 2, W(6)[::-1].copy()
IDS, BITS = X("N", "S", dtype=np.int32, low=0, high=9), X("N", "S", dtype=np.int32, low=0, high=2)
CODES = [W(*shape, low=0, high=255, dtype=np.uint8) for shape in ((9, 6), (40, 6), (2, 6), (6,), (6,))]

test_norms = ort_table(
    case("SimplifiedLayerNormalization", TOKENS, GAMMA, outputs=2),
    case("SimplifiedLayerNormalization", X("N", 3, 4), W(3, 4), axis=1, epsilon=0.1),
    ort("SkipLayerNormalization", TOKENS, TOKENS, GAMMA, BETA, BIAS, outputs=4),
    ort("SkipLayerNormalization", TOKENS, X("S", 6), GAMMA, epsilon=0.1),
    ort("SkipSimplifiedLayerNormalization", TOKENS, X(1, "S", 6), GAMMA, BIAS, outputs=4, epsilon=0.1),
    ort("EmbedLayerNormalization", IDS, BITS, W(9, 6), W(40, 6), W(2, 6), GAMMA, BETA, BITS, outputs=3),
    ort("EmbedLayerNormalization", IDS, None, W(9, 6), W(40, 6), None, GAMMA, BETA, None, IDS, outputs=2),
    ort(
        "QEmbedLayerNormalization",
        *(IDS, BITS, *CODES, BITS),
        *(np.float32(scale) for scale in (0.01, 0.02, 0.03, 0.004, 0.005)),
        *(np.uint8(zero) for zero in (100, 110, 120, 3, 140)),
        outputs=2,
    ),
    ort("GatedRMSNorm", TOKENS, W(3), TOKENS),
    ort("GatedRMSNorm", TOKENS, GAMMA, TOKENS, activation="sigmoid", epsilon=0.1),
    ort("BranchwiseRMSNorm", TOKENS, W(3), num_branches=2),
    ort("BranchwiseRMSNorm", X("N", 2, 3), GAMMA),
)

test_activations = ort_table(
    *(ort(op, TOKENS) for op in ("Gelu", "FastGelu", "QuickGelu")),
    *(ort(op, TOKENS, BIAS) for op in ("BiasGelu", "FastGelu")),
    *(ort(op, TOKENS, alpha=0.7) for op in ("QuickGelu", "ScaledSiLU")),
    ort("ScaledSiLU", TOKENS, np.float32(0.3), alpha=0.7),
    ort("GatedAdd", TOKENS, TOKENS, X("N", "S", 1)),
    ort("LinearAttentionGate", TOKENS, BIAS, BETA, TOKENS, outputs=2),
)


def group_norm(x, silu):
    """On [N, H, W, C], in three groups."""
    groups = x.reshape(len(x), -1, 3, 2)
    y = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = y.reshape(x.shape) * GAMMA + BETA
    return y / (1 + np.exp(-y)) if silu else y


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def fast_gelu(x):
    return x * (1 + np.tanh(0.797885 * x + 0.035677 * x**3)) / 2


@pytest.mark.parametrize(
    ("row", "definition"),
    [
        (ort("GroupNorm", X("N", "H", 4, 6), GAMMA, BETA, groups=3, activation=1), lambda x: [group_norm(x, True)]),
        (
            ort("GroupNorm", X("N", 6, "H", 4), GAMMA, BETA, groups=3, activation=0, channels_last=0),
            lambda x: [np.moveaxis(group_norm(np.moveaxis(x, 1, 3), False), 3, 1)],
        ),
        (
            ort("SkipGroupNorm", X("N", 3, 4, 6), GAMMA, BETA, X("N", 6), BIAS, groups=3, activation=0, outputs=2),
            lambda x, skip: [group_norm(total := x + skip[:, None, None] + BIAS, False), total],
        ),
        (ort("BiasAdd", TOKENS, BIAS, TOKENS), lambda x, skip: [x + BIAS + skip]),
        (ort("BiasSplitGelu", TOKENS, BIAS), lambda x: [(x + BIAS)[..., :3] * gelu((x + BIAS)[..., 3:])]),
        (ort("GemmFastGelu", TOKENS, W(6, 6), BIAS), lambda x: [fast_gelu(x @ W(6, 6) + BIAS)]),
        (
            ort("BiasSoftmax", X("N", 3, 6), X("N", 1, 6), axis=2, is_inner_broadcast=1),
            lambda x, bias: [softmax(x + bias)],
        ),
        (
            ort("BiasSoftmax", X("N", 3, 6), X(1, 3, 6), axis=2, is_inner_broadcast=0),
            lambda x, bias: [softmax(x + bias)],
        ),
    ],
)
def test_operators_without_a_cpu_kernel(row, definition):
    assert_follows(row, definition)
