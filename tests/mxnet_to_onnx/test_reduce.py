import numpy as np
from support.real_mxnet_cases import Data, Row, positive, table, whole

KINDS = "for f in (S.sum, S.mean, S.prod, S.max, S.min)"
TIES = whole("N,T,5", 0, 3)

test_reductions = table(
    *(
        Row(f"[f(x, {options}) {KINDS}]", x="N,T,3")
        for options in ("", "keepdims=True", "axis=(0, -1)", "axis=1, exclude=True", "axis=(), exclude=True")
    ),
    Row(f"[f(x, axis=(0, 1), exclude=True) {KINDS}]", x="N,T"),
    Row(f"[f(x, axis=1) {KINDS}]", x=whole("N,3", -9, 9, "int32")),
    Row("[S.max(x, axis=1), S.sum(x, axis=1), S.argmax(x, axis=1)]", x=whole("N,3", 0, 50, "uint8")),
    Row("[S.nansum(x, axis=1), S.nanprod(x)]", x=np.array([[1, np.nan], [2, 3]], np.float32)),
    Row("[S.norm(x), S.norm(x, ord=1, axis=1, keepdims=True), S.norm(x, axis=(0, 2))]", x="N,T,3"),
    Row("[S.argmax(x, axis=1), S.argmin(x, axis=-1, keepdims=True), S.argmax(x), S.argmin(x, keepdims=True)]", x=TIES),
    Row("[S.argmax_channel(x), *S.moments(x, axes=(1,)), *S.moments(x, axes=(0, 1), keepdims=True)]", x="N,T"),
    Row(
        "[f(x, axis=a) for f in (N.sum, N.mean, N.prod, N.max, N.min, N.std, N.var) for a in (None, (0, 2))]", x="N,T,3"
    ),
    Row("[N.sum(x, axis=()), N.sum(x > 0), N.sum(x, dtype='float64'), N.var(x, 1, ddof=1, keepdims=True)]", x="N,T"),
    Row(
        "[N.mean(x, axis=1), N.sum(x), N.cumsum(x), N.cumsum(x, 1, 'float32'), N.diff(x, 2)]",
        x=whole("N,T", -9, 9, "int32"),
    ),
    Row("[N.any(x > 1, axis=1), N.all(x, keepdims=True), N.argmax(x), N.argmin(x, 1)]", x=TIES),
    Row(
        "[N.linalg.norm(x, o, 1) for o in (None, 0, 1, 2, 3)] + [N.linalg.norm(x), N.linalg.norm(x, 'fro', (0, 1))]",
        x="N,T",
    ),
    Row("[N.average(x), N.average(x, 1, v), *N.average(x, 0, y, True)]", x="N,T", v=positive("T"), y=positive("N,T")),
    Row("S.softmax_cross_entropy(x, y)", x="N,4", y=whole("N", 0, 4)),
    Row("[S.contrib.allclose(x, x + 1e-3, atol=tolerance) for tolerance in (1e-2, 1e-4)]", x="N,4"),
)

test_statistics = table(
    Row(
        "[N.percentile(x, 40, 1, interpolation=i) for i in ('linear', 'lower', 'higher', 'midpoint', 'nearest')]",
        x="N,T,2",
    ),
    Row("[N.percentile(x, q, (0, 2), keepdims=True), N.percentile(x, q)]", x="N,T,2", q=Data("3", 0, 100)),
    Row("[*S.histogram(x, 4, (-1, 1)), *S.histogram(x, S.square(S.arange(3)))]", x=Data("N,20", step=0.25)),
    Row("[N.ediff1d(x), N.ediff1d(x, 1.5, v), N.ediff1d(x, v, 2)]", x="N,T", v="2"),
)

test_sorting = table(
    Row(
        "[S.topk(x, k=2), S.topk(x, axis=1, k=0, ret_typ='value', is_ascend=True), S.topk(x, k=2, ret_typ='mask')]",
        x="N,T,5",
    ),
    Row(
        "[*S.topk(x, axis=None, k=3, ret_typ='both', dtype='int32'), S.topk(x, axis=None, k=3, ret_typ='mask')]",
        x="N,T",
    ),
    Row(
        "[S.sort(x, axis=1, is_ascend=False), S.argsort(x, axis=0), S.sort(x, axis=None), S.argsort(x, axis=None)]",
        x="N,T,5",
    ),
    Row("[N.sort(x), N.argsort(x, 0)]", x=Data("N,T", dtype="float64")),
)
