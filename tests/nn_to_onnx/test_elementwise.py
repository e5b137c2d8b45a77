import math

import numpy as np
from support.nn_cases import case, table
from support.onnx_cases import W, X, given

ANY, POSITIVE, UNIT = X("N", 3, 2, "W"), X("N", 3, 2, "W", low=1.1, high=4), X("N", 3, low=-0.9, high=0.9)
FLAGS = [given([[0.0], [-2], [0.5]]), given([0.0, 1])]
ALPHA, BETA = W(3, 1, 1), W(3, 1, 1, low=0.2)
erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def activation(expected, x=ANY, **kind):
    return case("activation", [x], expected, **kind)


test_activations = table(
    activation(lambda x: 2 * x - 1, linear={"alpha": 2, "beta": -1}),
    activation(lambda x: np.maximum(x, 0), ReLU={}),
    activation(lambda x: np.where(x < 0, 0.3 * x, x), leakyReLU={"alpha": 0.3}),
    activation(lambda _: [0, 1, 2], given([0.5, 1, 2]), thresholdedReLU={"alpha": 1}),
    activation(lambda x: np.where(x < 0, ALPHA * x, x), PReLU={"alpha": ALPHA}),
    activation(np.tanh, tanh={}),
    activation(lambda x: 2 * np.tanh(0.3 * x), scaledTanh={"alpha": 2, "beta": 0.3}),
    activation(sigmoid, sigmoid={}),
    activation(lambda x: np.clip(0.3 * x + 0.4, 0, 1), sigmoidHard={"alpha": 0.3, "beta": 0.4}),
    activation(lambda x: np.where(x < 0, 0.7 * np.expm1(x), x), ELU={"alpha": 0.7}),
    activation(lambda x: x / (1 + abs(x)), softsign={}),
    activation(lambda x: np.log1p(np.exp(x)), softplus={}),
    activation(lambda x: ALPHA * np.log1p(np.exp(BETA * x)), parametricSoftplus={"alpha": ALPHA, "beta": BETA}),
    case("clampedReLU", [ANY], lambda x: np.minimum(np.where(x < 0, -2 * x, x), 1.5), alpha=-2, beta=1.5),
    case("gelu", [ANY], lambda x: x / 2 * (1 + erf(x / 2**0.5))),
    case(
        "gelu",
        [ANY],
        lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
        mode="TANH_APPROXIMATION",
    ),
    case("gelu", [ANY], lambda x: x * sigmoid(1.702 * x), mode="SIGMOID_APPROXIMATION"),
    case("softmax", [ANY], lambda x: softmax(x, -3)),
    case("softmaxND", [ANY], lambda x: softmax(x, -1), axis=-1),
)

UNARY = {
    "SQRT": np.sqrt,
    "RSQRT": lambda x: (x + 0.5) ** -0.5,
    "INVERSE": lambda x: 1 / (x + 0.5),
    "POWER": lambda x: x**3,
    "EXP": np.exp,
    "LOG": lambda x: np.log(x + 0.5),
    "ABS": abs,
    "THRESHOLD": lambda x: np.maximum(x, 3),
}

test_unary = table(
    *(
        case("unary", [POSITIVE], lambda x, f=f: f(2 * x - 1), type=name, alpha=3, epsilon=0.5, scale=2, shift=-1)
        for name, f in UNARY.items()
    ),
    case("unary", [given([0.0, 1])], lambda _: [1e6, 1], type="INVERSE"),
    *(
        case(name, [ANY], getattr(np, name))
        for name in ("ceil", "floor", "sign", "round", "exp2", "sin", "cos", "sinh", "cosh", "tanh")
    ),
    *(case(name, [UNIT], getattr(np, name)) for name in ("tan", "asin", "acos", "atan", "asinh", "atanh")),
    case("acosh", [POSITIVE], np.arccosh),
    case("erf", [ANY], erf),
    case("clip", [ANY], lambda x: x.clip(-1, 2), minVal=-1, maxVal=2),
    case("copy", [ANY], lambda x: x),
)

BINARY = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide, "pow": np.power}
BINARY |= {"min": np.minimum, "max": np.maximum, "mod": np.fmod, "floorDiv": np.floor_divide}
COMPARISONS = {"equal": np.equal, "notEqual": np.not_equal, "lessThan": np.less, "lessEqual": np.less_equal}
COMPARISONS |= {"greaterThan": np.greater, "greaterEqual": np.greater_equal}
THREE = [ANY, X("N", 3, 1, 1), ANY]

test_arithmetic = table(
    *(case(f"{name}Broadcastable", [POSITIVE, X(2, 1)], f) for name, f in BINARY.items()),
    case("add", [ANY], lambda x: x + 2, alpha=2),
    case("add", THREE, lambda a, b, c: a + b + c, alpha=2),
    case("multiply", [ANY], lambda x: x * 2, alpha=2),
    case("multiply", THREE, lambda a, b, c: a * b * c, alpha=2),
    case("average", THREE, lambda a, b, c: (a + b + c) / 3),
    case("max", THREE, lambda a, b, c: np.maximum(np.maximum(a, b), c)),
    case("min", THREE, lambda a, b, c: np.minimum(np.minimum(a, b), c)),
    case("bias", [ANY], lambda x: x + ALPHA, shape=[3], bias=ALPHA),
    case(
        "scale",
        [X("N", 3, 2, 4)],
        lambda x: x * W(1, 2, 4) + W(1),
        shapeScale=[1, 2, 4],
        scale=W(1, 2, 4),
        hasBias=True,
        shapeBias=[1],
        bias=W(1),
    ),
)

test_logic = table(
    *(case(name, [given([1.0, 2, 3])], lambda x, f=f: f(x, 2), alpha=2) for name, f in COMPARISONS.items()),
    *(case(name, FLAGS, f) for name, f in COMPARISONS.items()),
    *(case(f"logical{name}", FLAGS, getattr(np, f"logical_{name.lower()}")) for name in ("And", "Or", "Xor")),
    case("logicalNot", FLAGS[:1], np.logical_not),
    case("whereBroadcastable", [FLAGS[0], X("N", 1, 2), X(1)], np.where),
)
