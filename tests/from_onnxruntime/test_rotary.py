import numpy as np
from support.onnx_cases import W, X, given
from support.ort_cases import ort, ort_table

TABLES = (W(64, 4), W(64, 4)[::-1].copy())


def positions(*shape):
    return X(*shape, dtype=np.int64, low=0, high=64)


test_rotary = ort_table(
    ort("RotaryEmbedding", X("N", "S", 16), positions("N", "S"), *TABLES),
    ort("RotaryEmbedding", X("N", 3, "S", 8), given([5]), *TABLES, interleaved=1, scale=2.0),
    ort("RotaryEmbedding", X("N", "S", 24), positions("N", "S"), *TABLES, num_heads=2, rotary_embedding_dim=8),
    ort("RotaryEmbedding", X(2, 2, 3, 8), positions(2, 3), *TABLES, num_heads=2, rotary_embedding_dim=4, interleaved=1),
    ort("MRotaryEmbedding", X("N", "S", 16), positions(3, "N", "S"), *TABLES, num_heads=2, mrope_section=[1, 2, 1]),
    ort(
        "MRotaryEmbedding",
        X(2, 2, 3, 8),
        positions(3, 2, 3),
        W(64, 2),
        W(64, 2) + 1,
        num_heads=2,
        rotary_embedding_dim=4,
        mrope_section=[1, 0, 1],
    ),
    ort(
        "MRotaryEmbedding",
        X(2, 2, 3, 8),
        positions(3, 2, 3),
        *TABLES,
        mrope_section=[3, 1, 0],
        mrope_layout=1,
        scale=2.0,
    ),
)
