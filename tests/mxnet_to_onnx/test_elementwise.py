import numpy as np
from support.real_mxnet_cases import Data, Row, positive, table, whole

HALVES = Data("N,16", -4, 4, step=0.25)
ODD = np.array([np.nan, np.inf, -np.inf, 0, -1.5, 2], np.float32)
INTEGERS = whole("N,8", -9, 9, "int32")


def each(prefix, names, arguments):
    return f"[{', '.join(f'{prefix}{name}({arguments})' for name in names.split())}]"


EVERYWHERE = "sin cos tan sinh cosh tanh arctan arcsinh exp expm1 cbrt degrees radians abs sign negative square"
COMPARISONS = "equal not_equal greater greater_equal"
CLASSIC = f"{COMPARISONS} lesser lesser_equal logical_and logical_or logical_xor maximum minimum mod"

test_unary = table(
    Row(each("S.", f"{EVERYWHERE} erf sigmoid softsign relu reciprocal rcbrt", "x"), x="N,8"),
    Row(each("N.", f"{EVERYWHERE} reciprocal", "x") + " + [X.relu(x), X.sigmoid(x)]", x="N,8"),
    Row(each("S.", "log log2 log10 log1p sqrt rsqrt", "x") + " + [S.arccosh(x + 1)]", x=positive("N,8")),
    Row(each("S.", "arcsin arccos arctanh erfinv", "x"), x=Data("N,64", -0.9999, 0.9999)),
    Row("[S.log1p(x) * 1e6, S.expm1(x) * 1e6]", x=Data("N,8", -1e-6, 1e-6)),
    Row("[S.gamma(x), S.gammaln(x)]", x=Data("N,64", -5, 12)),
    Row("[S.gammaln(x), S.erfinv(x)]", x=np.array([0, 1, -1, 2, -3, 1e10, 0.99999], np.float32)),
    Row(each("S.", "round rint ceil floor fix trunc logical_not contrib.round_ste contrib.sign_ste", "x"), x=HALVES),
    Row("S.round(x)", x=np.array([0.49999997, -0.49999997, 8388609], np.float32)),
    Row("[N.rint(x), N.around(x), N.around(x, 1), N.around(x * 10, -1), N.logical_not(x)]", x=HALVES),
    Row(each("S.", "abs sign negative square relu floor round logical_not", "x"), x=INTEGERS),
    Row(each("S.", "abs relu square", "x") + " + [S.clip(x, -1.5, 2.5)]", x=whole("N,8", -9, 9, "int8")),
    Row("[N.sqrt(x), N.exp(x), N.bitwise_not(x), N.negative(x)]", x=whole("N,8", 0, 9, "int64")),
    Row(each("S.", "tan erf arctan sinh exp log1p", "x"), x=Data("N,8", 0, 1, "float64")),
    Row(each("N.", "isnan isinf isposinf isneginf isfinite nan_to_num", "x"), x=ODD),
    Row("N.nan_to_num(x, nan=1.0, posinf=2.0, neginf=3.0)", x=ODD),
    Row("[S.cast(x, t) for t in ('int32', 'int8', 'float16', 'float64', 'int64')]", x=Data("N,8", -9, 9)),
    Row(
        "[S.clip(x, -1, 0.5), S.clip(x, 0, float('inf')), S.smooth_l1(x, 1.5), S.contrib.quadratic(x, 1, 2, 3)]",
        x="N,8",
    ),
    Row("list(S.amp_multicast(S.amp_cast(x, 'float16'), y, num_outputs=2, cast_narrow=True))", x="N,3", y="N,3"),
)

test_binary = table(
    Row(each("S.broadcast_", f"{CLASSIC} add sub mul hypot", "x, y"), x=HALVES, y=Data("1,16", step=1)),
    Row(each("S.broadcast_", f"{CLASSIC} add sub mul", "x, y"), x=INTEGERS, y=whole("N,1", -3, 3, "int32")),
    Row(
        each("S.broadcast_", "add sub mul maximum", "x, y"),
        x=whole("N,8", 0, 255, "uint8"),
        y=whole("8", 0, 255, "uint8"),
    ),
    Row(each("S._internal._", f"{CLASSIC} plus minus mul hypot", "x, y"), x=HALVES, y=Data("N,16", step=1)),
    Row("[S.broadcast_div(x, y), S.broadcast_power(y, x), x / y, y ** x]", x="N,4", y=positive("N,4")),
    Row("[S.broadcast_div(x, y), S.broadcast_power(x, y)]", x=INTEGERS, y=whole("N,8", 1, 4, "int32")),
    Row(each("S._internal._", " ".join(f"{name}_scalar" for name in CLASSIC.split()), "x, scalar=-1.5"), x=HALVES),
    Row(
        "[x + 2, x - 2, 2 - x, x * 2.5, x / 3, 3 / x, x ** 1.5, S.power(2, x), S._internal._rmod_scalar(x, scalar=-2)]",
        x=positive("N,8"),
    ),
    Row("[x * 2.5, x / 2, x % 4, x > 1.5, x + 1]", x=INTEGERS),
    Row("S.add_n(x, y, x)", x="N,3", y="N,3"),
    Row("[S.where(x > 0, x, y), S.where(c, x, y)]", x="N,3", y="N,3", c=whole("N", 0, 2)),
    Row(
        each("N.", f"{COMPARISONS} less less_equal add subtract multiply maximum minimum mod", "x, y"),
        x=HALVES,
        y=Data("16", step=1),
    ),
    Row(each("N.", "arctan2 copysign hypot ldexp", "x, y"), x=HALVES, y=Data("N,16", step=1)),
    Row(each("N.", "arctan2 copysign ldexp mod subtract divide power", "x, 1.5"), x=positive("N,8")),
    Row(each("N.", "arctan2 copysign ldexp mod subtract divide power", "1.5, x"), x="N,8"),
    Row(
        "[N.add(x, y), N.multiply(y, x), N.divide(x, y), N.divide(x, 2), x * 2.5, x + 2, x > 0.5]",
        x=INTEGERS,
        y=positive("8"),
    ),
    Row(
        each("N.bitwise_", "and or xor", "x, y") + " + [N.bitwise_and(x, 5), x / y]",
        x=INTEGERS,
        y=whole("8", 1, 9, "int32"),
    ),
    Row("[N.multiply(x > 0, x), N.equal(x > 0, x > 1), (x > 0) * 2, N.where(x > 0, x > 1, x < -1)]", x="N,8"),
    Row(
        "[N.where(x > 0, x, y), N.where(x > 0, 2.0, y), N.where(x > 0, y, 2.0), N.where(x > 0, 1.0, 2.0)]",
        x="N,3",
        y="3",
    ),
    Row("N.polyval(p, x)", p=(3,), x="N,2"),
)

test_activation = table(
    Row("[S.Activation(x * 40, kind) for kind in ('relu', 'sigmoid', 'tanh', 'softrelu', 'softsign')]", x="N,8"),
    Row("[S.LeakyReLU(x, act_type=kind) for kind in ('leaky', 'elu', 'selu', 'gelu')]", x="N,8"),
    Row("[S.LeakyReLU(x, slope=0.1), S.hard_sigmoid(x, alpha=0.4, beta=0.3)]", x="N,8"),
    Row("S.LeakyReLU(x, gamma, act_type='prelu')", x="N,3,H,3", gamma=(3,)),
    Row("S.LeakyReLU(x, gamma, act_type='prelu')", x="N,3", gamma=(1,)),
    Row("S.LeakyReLU(x, gamma, act_type='prelu')", x="N,3,T", gamma="N,3"),
    Row(each("S.", "softmax log_softmax softmin", "x, axis=1, temperature=0.5"), x="N,T,3"),
    Row("S.softmax(x, dtype='float64')", x="N,T"),
    Row("S.softmax(x, n, use_length=True, axis=1)", x="N,T,3", n=whole("N,3", 0, 5, "int32")),
    Row("[S.SoftmaxActivation(x), S.SoftmaxActivation(x, mode='channel')]", x="N,3,T"),
    Row("[S.Dropout(x), S.BlockGrad(x), S.MakeLoss(x), S.make_loss(x), S.contrib.gradientmultiplier(x, 3)]", x="N,3"),
)

test_quantize = table(
    *(
        Row(f"(lambda q: [*q, S.contrib.dequantize(*q)])(S.contrib.quantize_v2(x, {options}))", x=Data("N,9", low, 3))
        for low, options in [
            (-3, "min_calib_range=-1, max_calib_range=2"),
            (-3, "out_type='auto'"),
            (-1, "out_type='auto', min_calib_range=0, max_calib_range=2"),
        ]
    ),
    *(
        Row(f"list(S.contrib.quantize(x, S.zeros(1), S.ones(1) * 2, out_type={kind!r}))", x=Data("N,9", 0, 2))
        for kind in ("int8", "uint8")
    ),
)
