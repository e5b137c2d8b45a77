import numpy as np
import onnx
import pytest
from support.onnx_cases import W, X, given
from support.ort_cases import assert_follows, int32, ort, ort_table
from support.running import run

TOKENS, WEIGHTS, BIAS = X("N", "S", 6, low=-1, high=1), W(6, 24), W(24)
QUERY, SOURCE = X("N", "S", 8), X("N", "H", 8)
LOWEST = float(np.finfo(np.float32).min)


def bits(*shape):
    return X(*shape, dtype=np.int32, low=0, high=2)


def attention(*inputs, **attributes):
    return ort("Attention", *inputs, num_heads=2, **attributes)


def multi_head(*inputs, **attributes):
    row = ort("MultiHeadAttention", *inputs, num_heads=2, **attributes)
    for scores in row.values[0][0].graph.output[3:]:  # onnxruntime cannot infer their type
        scores.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return row


test_attention = ort_table(
    attention(TOKENS, WEIGHTS, BIAS, bits("N", "S"), mask_filter_value=-5.0),
    attention(TOKENS, WEIGHTS, BIAS, X("N", dtype=np.int32, low=1, high=6), unidirectional=1, scale=0.7),
    attention(TOKENS, W(6, 22), W(22), None, None, X(1, 2, "S", "S"), qkv_hidden_sizes=[8, 8, 6]),
    attention(X(2, 4, 6), WEIGHTS, BIAS, given(int32([4, 3, 1, 0]))),  # ends, then starts
    attention(X(2, 4, 6), WEIGHTS, BIAS, given(int32([2, 3, 0, 4, 8, 0, 4, 8]))),
    attention(
        X(2, 3, 6), WEIGHTS, BIAS, bits(2, 3, 5), X(2, 2, 2, 2, 4), unidirectional=1, mask_filter_value=-9.0, outputs=2
    ),
    attention(X(1, 3, 6), WEIGHTS, BIAS, given(int32([[0, 1, 1]])), unidirectional=1, mask_filter_value=LOWEST),
    attention(TOKENS, WEIGHTS, None, None, X(2, "N", 2, "D", 4), unidirectional=1, outputs=2),
    ort(
        "QAttention",
        X("N", "S", 6, dtype=np.uint8, low=0, high=255),
        W(6, 24, dtype=np.uint8, low=0, high=255),
        *(BIAS, np.float32(0.01), W(24, low=0.002, high=0.004), bits("N", "S")),
        *(np.uint8(120), W(24, dtype=np.uint8, low=100, high=150)),
        num_heads=2,
        mask_filter_value=-5.0,
    ),
)

test_multi_head = ort_table(
    multi_head(QUERY, SOURCE, X("N", "H", 6), W(22), bits("N", "H"), mask_filter_value=-5.0, outputs=3),
    multi_head(QUERY, QUERY, QUERY, None, None, X("N", 1, "S", "S"), scale=0.2, unidirectional=1),
    multi_head(QUERY, X("N", 2, "H", 4), X("N", 2, "H", 4), BIAS, X("N", dtype=np.int32, low=1, high=9)),
    multi_head(QUERY, QUERY, QUERY, BIAS, None, None, *[X("N", 2, "D", 4)] * 2, unidirectional=1, outputs=3),
    multi_head(X(2, 3, 8), *[X(2, 5, 8)] * 2, unidirectional=1),
    multi_head(*[X(2, 3, 8)] * 3, None, bits(2, 3, 3), X(1, 2, 3, 3), mask_filter_value=-5.0, outputs=4),
    multi_head(*[X(2, 1, 8)] * 3, None, None, None, *[X(2, 2, 6, 4)] * 2, int32([3]), outputs=3),
    multi_head(*[X(4, 1, 8)] * 3, None, None, None, *[X(4, 2, 6, 4)] * 2, int32([3]), bits(2, 2, 6), outputs=3),
)


def plainly(row, *inputs):
    """onnxruntime's result for a form that it has a CPU kernel for."""
    model, fed, *_ = row.values[0]
    return run(model, dict(zip(fed, inputs, strict=True)))


def merged(packed):
    return [packed[:, :, :, i].reshape(*packed.shape[:2], -1) for i in range(packed.shape[3])]


def with_neox_rotation(x):
    heads = (x @ WEIGHTS + BIAS).reshape(*x.shape[:2], 3, 2, 4)
    angles = np.arange(x.shape[1])[:, None, None, None] * np.array([1, 0.01])
    turned = (heads[:, :, :2, :, :2] + 1j * heads[:, :, :2, :, 2:]) * np.exp(1j * angles)
    heads[:, :, :2] = np.concatenate([turned.real, turned.imag], axis=-1)
    return plainly(multi_head(QUERY, QUERY, QUERY), *merged(heads.swapaxes(2, 3)))


@pytest.mark.parametrize(
    ("row", "definition"),
    [
        (
            multi_head(X("N", "S", 2, 3, 4), None, None, BIAS),
            lambda packed: plainly(multi_head(QUERY, QUERY, QUERY, BIAS), *merged(packed)),
        ),
        (
            multi_head(QUERY, X("N", "H", 2, 2, 4)),
            lambda query, packed: plainly(multi_head(QUERY, SOURCE, SOURCE), query, *merged(packed)),
        ),
        (
            attention(X(2, 3, 6), WEIGHTS, BIAS, bits(2, 1, 5, 5), mask_filter_value=-5.0),
            lambda x, table: plainly(
                attention(X(2, 3, 6), WEIGHTS, BIAS, bits(2, 3, 3), mask_filter_value=-5.0), x, table[:, 0, :3, :3]
            ),
        ),
        (attention(TOKENS, WEIGHTS, BIAS, do_rotary=1), with_neox_rotation),
    ],
)
def test_forms_without_a_cpu_kernel(row, definition):
    assert_follows(row, definition)
