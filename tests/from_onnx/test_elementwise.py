import numpy as np
from onnx import TensorProto
from support.onnx_cases import W, X, case, given, table

ANY, POSITIVE, UNIT = X("N", 3, "W"), X("N", 3, "W", low=1.1, high=4), X("N", 3, "W", low=-0.9, high=0.9)
FLAGS = X("N", 3, dtype=np.bool_, low=0, high=2)
SIGNED = given([7, -7, 7, -7, 0, 6, 16777215]), given([2, 2, -2, -2, 5, -3, 3])
SPECIAL = given([0.0, -0.0, np.inf, -np.inf, np.nan, 1.5])

test_unary = table(
    *(
        case(op, ANY)
        for op in ("Abs", "Neg", "Ceil", "Floor", "Sign", "Erf", "Exp", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Asinh")
    ),
    *(case(op, POSITIVE) for op in ("Log", "Sqrt", "Reciprocal", "Acosh")),
    *(case(op, UNIT) for op in ("Tan", "Asin", "Acos", "Atanh")),
    *(case(op, SPECIAL, opset=20) for op in ("Log", "Reciprocal", "IsNaN", "IsInf")),
    case("IsInf", SPECIAL, detect_positive=0),
    case("Round", given([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, 2.4, -2.6])),
    *(case(op, given([1e-9, -1e-5, 0.3, -0.7, 20.0]), opset=29, judge="reference") for op in ("Log1p", "Expm1")),
)

test_activations = table(
    *(
        case(op, ANY, layer="activation")
        for op in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Selu", "HardSwish", "Mish")
    ),
    *(case(op, ANY, alpha=0.7) for op in ("LeakyRelu", "Elu", "Celu")),
    case("ThresholdedRelu", given([0.5, 1.0, 1.5])),
    case("HardSigmoid", ANY, alpha=0.3, beta=0.4),
    case("Shrink", ANY, bias=0.3, lambd=1.0),
    *(case("Gelu", ANY, opset=20, approximate=mode, layer="gelu") for mode in ("none", "tanh")),
    *(case("PRelu", X("N", 3, 3, 3), slope) for slope in (W(3, 1, 1), W(1), W(3), W(1, 3, 1, 1), X(3, 1))),
    *(
        case(op, X("N", 3, 4, 2), opset=opset, axis=1)
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for opset in (11, 13)
    ),
    case("LogSoftmax", given([[1000.0, 0.0, -1000.0]])),
    case("Dropout", ANY, 0.5, outputs=2),
    case("Dropout", ANY, opset=10),
)

test_arithmetic = table(
    *(
        case(op, ANY, other)
        for op in ("Add", "Sub", "Mul", "Div", "Max", "Min")
        for other in (X(3, 1, low=1), 2.5, W(1, 1, 1, 1))
    ),
    case("Sub", 2.0, ANY),
    *(case(op, ANY, W(3, 1), X()) for op in ("Sum", "Mean", "Max")),
    *(case("Pow", POSITIVE, exponent) for exponent in (2.0, -0.5, ANY)),
    case("Pow", 2.0, ANY),
    *(case("Clip", ANY, low, high) for low, high in ((-1.0, 2.0), (None, 1.0), (0.0, None), (2.0, 1.0), (X(), X()))),
    case("Clip", ANY, opset=6, min=-1.0, judge="reference"),
    case("Mod", ANY, X(3, 1), fmod=1),
)

test_integers = table(
    *(case(op, *SIGNED) for op in ("Div", "Mod")),
    case("Mod", *SIGNED, fmod=1),
    case("Pow", given([3, -3, 7, 10]), given([2, 3, 5, 6])),
    *(case(op, given([200, 3, 255], np.uint8), given([100, 5, 255], np.uint8)) for op in ("Add", "Sub", "Mul")),
    *(
        case(op, given([-128, 77, -3], np.int8), given([100, -5, 127], np.int8))
        for op in ("Add", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
    ),
    *(case("BitwiseNot", given([0, 77, 127], dtype)) for dtype in (np.int8, np.uint8)),
    *(case("BitShift", given([200, 3], np.uint8), given([1, 7], np.uint8), direction=way) for way in ("LEFT", "RIGHT")),
    *(
        case("Cast", given([-2.7, -0.5, 0.0, 2.7]), to=to)
        for to in (TensorProto.INT32, TensorProto.BOOL, TensorProto.DOUBLE)
    ),
    *(case("Cast", given([300, -1, 128]), to=to) for to in (TensorProto.UINT8, TensorProto.INT8, TensorProto.FLOAT)),
    case("CastLike", ANY, X(1, dtype=np.int32)),
)

test_logic = table(
    *(
        case(op, given([1.0, 2, 3]), other)
        for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
        for other in (2.0, given([[2.0], [3]]))
    ),
    *(case(op, FLAGS, given([True, False, True])) for op in ("And", "Or", "Xor")),
    case("Not", FLAGS),
    case("Where", given([True, False, True]), X("N", 3), -np.inf),
)
