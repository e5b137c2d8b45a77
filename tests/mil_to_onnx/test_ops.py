"""Ops whose values Apple's own definitions compute."""

from itertools import product

import numpy as np
from support.mil_cases import case, table
from support.onnx_cases import W, X, given

DATA, IMAGE = X("N", 4, "W"), X("N", 4, "H", "W")
POSITIVE, UNIT = X("N", 4, low=0.1), X("N", 4, low=-0.9, high=0.9)
WHOLE = X("N", 4, dtype=np.int32, low=-20, high=20)
REDUCTIONS = "l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"

test_unary = table(
    *(
        case(op, x=DATA)
        for op in [
            "abs",
            "atan",
            "ceil",
            "cos",
            "cosh",
            "erf",
            "exp",
            "exp2",
            "floor",
            "round",
            "sign",
            "sin",
            "sinh",
            "square",
            "tanh",
        ]
    ),
    *(case(op, x=UNIT) for op in ("acos", "asin", "atanh", "tan")),
    *(case(op, x=POSITIVE, epsilon=0.25) for op in ("inverse", "rsqrt")),
    case("log", lambda x: np.log(x + 0.25), x=POSITIVE, epsilon=0.25),
    case("sqrt", x=POSITIVE),
    case("clip", x=DATA, alpha=-1.0, beta=0.5),
    case("threshold", x=DATA, alpha=0.5),
    case("cast", x=DATA, dtype="int32"),
)

test_binary = table(
    *(
        case(op, x=DATA, y=W(4, 1, low=0.5))
        for op in ["add", "floor_div", "maximum", "minimum", "mul", "real_div", "sub"]
    ),
    case("floor_div", x=WHOLE, y=np.int32([3, -3, 7, -7])),
    # Devices are reported to keep the dividend's sign, although coremltools folds with the divisor's.
    *(case("mod", np.fmod, x=x, y=given([3, -3, 7, -7], x.dtype)) for x in (WHOLE, X("N", 4, low=-20, high=20))),
    *(
        case(op, x=WHOLE, y=np.int32(3))
        for op in ["equal", "greater", "greater_equal", "less", "less_equal", "not_equal"]
    ),
    case("pow", x=POSITIVE, y=X(4)),
    case("select", cond=W(4, 1) > 0, a=DATA, b=X("N", 4, "W")),
)

test_activations = table(
    *(case(op, x=DATA) for op in ("relu", "relu6", "sigmoid", "softplus", "softsign")),
    *(case(op, x=DATA, alpha=0.3) for op in ("elu", "leaky_relu", "thresholded_relu")),
    *(
        case(op, x=DATA, alpha=0.3, beta=0.7)
        for op in ("clamped_relu", "linear_activation", "scaled_tanh", "sigmoid_hard")
    ),
    *(case("gelu", x=DATA, mode=mode) for mode in ("EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION")),
    case("silu", lambda x: x / (1 + np.exp(-x)), x=DATA),
    case("prelu", x=IMAGE, alpha=W(4)),
    case("softplus_parametric", x=IMAGE, alpha=W(4), beta=W(4) + 2),
    case("softmax", x=DATA, axis=1),
)

test_reductions = table(
    *(
        case(f"reduce_{kind}", x=POSITIVE, axes=axes, keep_dims=keep)
        for kind, (axes, keep) in product(REDUCTIONS.split(), (([-1], False), (None, True)))
    ),
    *(case(op, x=DATA, axis=1, keep_dims=False) for op in ("reduce_argmax", "reduce_argmin")),
    *(case("topk", x=DATA, k=2, axis=1, ascending=up) for up in (False, True)),
    *(case("argsort", x=DATA, axis=-1, ascending=up) for up in (False, True)),
    case("cumsum", x=DATA, axis=2, reverse=True),
    case("cumsum", lambda x: x.cumsum(1) - x, x=DATA, axis=1, exclusive=True),
)

test_linear = table(
    case("linear", x=X("N", "S", 4), weight=W(3, 4), bias=W(3)),
    case("matmul", x=X("N", 4, "S"), y=X("N", 3, 4), transpose_x=True, transpose_y=True),
    case("layer_norm", x=X("N", 3, 4), axes=[1], gamma=W(3), beta=W(3), epsilon=0.1),
    *(
        case("scaled_dot_product_attention", query=X(2, 3, 4), key=X(2, 5, 4), value=X(2, 5, 6), attn_mask=mask)
        for mask in (None, W(3, 5), np.tri(3, 5, dtype=bool))
    ),
)

test_shapes = table(
    case("reshape", x=DATA, shape=[-1, 2]),
    case("transpose", x=DATA, perm=[2, 0, -2]),
    case("expand_dims", x=DATA, axes=[0, -1]),
    case("squeeze", x=X(1, "N", 1)),
    case("flatten2d", x=IMAGE, axis=2),
    case("tile", x=DATA, reps=[2, 1, 3]),
    case("reverse", x=DATA, axes=[0, 2]),
    case("split", x=DATA, split_sizes=[1, 3], axis=1),
    case("shape", x=DATA),
    *(case("pad", x=DATA, pad=[1, 2, 0, 3], mode=mode) for mode in ("constant", "reflect", "replicate")),
    case("band_part", x=X(5, 4), lower=1, upper=2),
)

test_indexing = table(
    case("slice_by_size", x=DATA, begin=[1, 0, 2], size=[1, -1, 3]),
    case(
        "slice_by_index",
        x=DATA,
        begin=[1, 0, -2],
        end=[0, 3, 0],
        stride=[1, 2, -1],
        end_mask=[False, False, True],
        squeeze_mask=[True, False, False],
    ),
    case("gather", ios=15, x=DATA, indices=given([-1, 2], np.int32), axis=1),
    case("gather_along_axis", x=X(2, 4), indices=given([[3, 0], [1, 1]], np.int32), axis=1),
    case("scatter_along_axis", data=X(2, 4), indices=np.int32([[3], [1]]), updates=X(2, 1), axis=1, mode="update"),
    case("gather_nd", lambda x: x[[1, 0], [3, 2]], x=DATA, indices=np.int32([[1, 3], [0, 2]])),
    case("one_hot", lambda i: np.eye(4)[i], indices=given([3, 0], np.int32), one_hot_vector_size=4),
    case("non_zero", x=X("N", 4, dtype=np.int32)),
)
