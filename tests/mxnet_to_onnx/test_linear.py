from support.real_mxnet_cases import Data, Row, table

BOTH = "for a in (0, 1) for b in (0, 1)"
DEFINITE = "(S.linalg.syrk(x) + S.linalg.makediag(S.ones_like(S.linalg.extractdiag(x))))"

test_products = table(
    Row("S.FullyConnected(x, w, b, num_hidden=3)", x="N,2,4", w=(3, 8), b=(3,)),
    Row("S.FullyConnected(x, w, b, num_hidden=3, flatten=False)", x="N,T,4", w=(3, 4), b=(3,)),
    Row("S.FullyConnected(x, w, num_hidden=3, no_bias=True)", x="N", w="3,1"),
    Row(f"[S.dot(x, y, transpose_a=a, transpose_b=b) {BOTH}]", x="T,N,T", y="T,2,T"),
    Row("[S.dot(x, x), S.dot(y, x)]", x="T", y="N,T"),
    Row(f"[S.batch_dot(x, y, transpose_a=a, transpose_b=b) {BOTH}]", x="N,T,T", y="N,T,T"),
    Row(
        "[N.dot(x, y), N.dot(x, v), N.dot(v, v), N.dot(v.sum(), x), N.matmul(x, y), N.matmul(v, y)]",
        x="N,3,T",
        y="N,T,2",
        v="T",
    ),
    Row(
        "[N.tensordot(x, y, 1), N.tensordot(x, y, ([0, 2], [1, 0])), N.tensordot(x, y, 0), N.outer(x, y)]",
        x="N,3,T",
        y="T,N",
    ),
    Row("[N.einsum('bij,bkj->bik', x, x), N.einsum('...ii->...i', x), N.einsum('aBc,c', x, v)]", x="N,T,T", v="T"),
    Row("S.khatri_rao(x, y, x)", x="N,3", y="T,3"),
    Row(f"[S.linalg.gemm(x, x, x, a, b, 0.5, 2, axis=0) {BOTH}]", x="T,N,T"),
    Row("[S.linalg.gemm2(x, x, False, True, 2), S.linalg.syrk(x, True, 3)]", x="N,T,3"),
)

test_matrices = table(
    Row("[S.diag(x, k=k) for k in (-1, 0, 2)] + [S.diag(v, k=k) for k in (-1, 0, 2)]", x="T,H", v="T"),
    Row("S.diag(x, k=1, axis1=2, axis2=0)", x="T,N,H"),
    Row("[N.diag(x, 1), N.diagflat(x, -1), N.diagonal(x, -1), N.trace(x, 1), N.tril(x, 1), N.tril(v)]", x="T,H", v="T"),
    Row("[S.linalg.extractdiag(x, -1), S.linalg.makediag(x, 1), S.linalg.sumlogdiag(S.abs(x))]", x="N,T,T"),
    Row(
        "[S.linalg.maketrian(S.linalg.extracttrian(x, k, low), k, low) for k in (-1, 0, 2) for low in (0, 1)]",
        x="N,4,4",
    ),
    Row("[S.linalg.det(x), *S.linalg.slogdet(x), S.linalg.inverse(x)]", x="N,4,4", tolerance=1e-4),
    Row("[S.linalg.det(x), *S.linalg.slogdet(x)]", x="3,3"),
    Row(
        "[N.linalg.det(x), N.linalg.solve(x, v), N.linalg.solve(x, x * x)]",
        x=Data("3,3", dtype="float64"),
        v=Data("3", dtype="float64"),
    ),
    Row(f"[S.linalg.potrf({DEFINITE}), S.linalg.potri(S.linalg.potrf({DEFINITE}))]", x="N,3,3"),
    *(
        Row(f"[S.linalg.{name}({DEFINITE}, x, a, b, low, 2) {BOTH} for low in (0, 1)]", x="N,2,2")
        for name in ("trmm", "trsm")
    ),
)

test_attention = table(
    Row("S.contrib.div_sqrt_dim(x)", x="N,T"),
    Row(
        "S.contrib.interleaved_matmul_selfatt_valatt(x, S.contrib.interleaved_matmul_selfatt_qk(x, heads=2), heads=2)",
        x="T,N,18",
    ),
    Row(
        "S.contrib.interleaved_matmul_encdec_valatt(y, S.contrib.interleaved_matmul_encdec_qk(x, y, heads=2), heads=2)",
        x="T,N,6",
        y="H,N,12",
    ),
)
