import numpy as np
from support.onnx_cases import W, X, case, table

test_gemm = table(
    case("Gemm", X("N", 3), W(3, 4), W(4), alpha=0.5, beta=2.0, layer="innerProduct"),
    case("Gemm", X(3, "N"), W(4, 3), W(1, 1), transA=1, transB=1, layer="innerProduct"),
    case("Gemm", X(2, 3), W(3, 4), W(2, 1)),
    case("Gemm", X("N", 3), X(4, 3), X(4), transB=1, alpha=0.5, beta=0.25),
    case("Gemm", X("N", 4, 3), W(4, 5), W(5), opset=29, transA=1, judge="reference"),
)

test_mat_mul = table(
    *(
        case("MatMul", a, b, layer="batchedMatmul")
        for a in (X(3), X("N", 3), X("N", 1, "S", 3))
        for b in (W(3, 4), X(3), X(3, 4), W(2, 3, 4))
    ),
    case("MatMul", W(4, 3), X("N", 3, 2)),
    case("MatMul", X(2, 3, dtype=np.int32, low=-90, high=90), X(3, 2, dtype=np.int32)),
    *(case("Det", X("N", size, size)) for size in (1, 2, 4)),
)

test_einsum = table(
    case("Einsum", X("N", 2, "S", 4), X("N", 2, "W", 4), equation="bhqd,bhkd->bhqk"),
    case("Einsum", X("N", "S", 3), W(3, 2, 4), equation="bsd, dhk -> bhsk"),
    case("Einsum", X("N", 3, 3), equation="...ii->...i"),
    case("Einsum", X(3, 3), equation="ii"),
    case("Einsum", X(2, 3), equation="ji"),
    case("Einsum", X(3), X("W"), equation="i,j->ij"),
    case("Einsum", X(2, 3), X(3, 4), X(4, "W"), equation="ij,jk,kl->li"),
    case("Einsum", X("N", 1, 2, 3), X(1, 5, 3, 4), equation="...ij,...jk"),
)

test_fourier = table(
    case("DFT", X("N", 6, 3, 1), opset=17, axis=1, onesided=1),
    *(
        case("DFT", X("N", 6, 2), length, opset=20, inverse=inverse, judge="reference")
        for length in (4, 9)
        for inverse in (0, 1)
    ),
    case("STFT", X("N", 20, 1), 3, W(8)),
)
