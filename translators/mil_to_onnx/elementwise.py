from registry import Unsupported, mil_to_onnx
from translators.builders.coreml.mil_types import BY_NAME
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, Value, is_integer

_BINARY = {
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "real_div": "Div",
    "pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_xor": "Xor",
}


def _register_unary(name: str) -> None:
    @mil_to_onnx(name)
    def unary(g: OnnxBuilder, x: Value) -> Value:
        return g.op(name.removeprefix("logical_").title(), x)


def _register_binary(name: str, op: str) -> None:
    @mil_to_onnx(name)
    def binary(g: OnnxBuilder, x: Value, y: Value) -> Value:
        return g.op(op, x, y)


for _name in ("abs", "acos", "asin", "atan", "atanh", "ceil", "cos", "cosh", "erf", "exp", "floor", "logical_not"):
    _register_unary(_name)
for _name in ("round", "sign", "sin", "sinh", "sqrt", "tan", "tanh"):
    _register_unary(_name)
for _name, _op in _BINARY.items():
    _register_binary(_name, _op)


@mil_to_onnx("identity")
def identity(_: OnnxBuilder, x: Value) -> Value:
    return x


@mil_to_onnx("not_equal")
def not_equal(g: OnnxBuilder, x: Value, y: Value) -> Value:
    return g.Not(g.Equal(x, y))


@mil_to_onnx("floor_div")
def floor_div(g: OnnxBuilder, x: Value, y: Value) -> Value:
    if is_integer(x.dtype):  # ONNX's Div truncates, so the remainder comes off first
        return (x - g.Mod(x, y)) / y
    return g.Floor(x / y)


@mil_to_onnx("mod")
def mod(g: OnnxBuilder, x: Value, y: Value) -> Value:
    """The sign is the dividend's, as devices compute it."""
    return x - x / y * y if is_integer(x.dtype) else g.Mod(x, y, fmod=1)


@mil_to_onnx("exp2")
def exp2(g: OnnxBuilder, x: Value) -> Value:
    return g.Pow(2.0, g.cast(x, FLOAT))


@mil_to_onnx("square")
def square(_: OnnxBuilder, x: Value) -> Value:
    return x * x


@mil_to_onnx("inverse")
def inverse(g: OnnxBuilder, x: Value, epsilon: float = 1e-4) -> Value:
    return g.Reciprocal(x + epsilon)


@mil_to_onnx("log")
def log(g: OnnxBuilder, x: Value, epsilon: float = 1e-45) -> Value:
    return g.Log(x + epsilon)


@mil_to_onnx("rsqrt")
def rsqrt(g: OnnxBuilder, x: Value, epsilon: float = 1e-12) -> Value:
    return g.Reciprocal(g.Sqrt(x + epsilon))


@mil_to_onnx("clip")
def clip(g: OnnxBuilder, x: Value, alpha: float, beta: float) -> Value:
    return g.Clip(x, alpha, beta)


@mil_to_onnx("threshold")
def threshold(g: OnnxBuilder, x: Value, alpha: Value) -> Value:
    return g.Max(x, alpha)


@mil_to_onnx("select")
def select(g: OnnxBuilder, cond: Value, a: Value, b: Value) -> Value:
    if a.dtype == BOOL:  # onnxruntime's Where takes no bool
        return g.Or(g.And(cond, a), g.And(g.Not(cond), b))
    return g.Where(cond, a, b)


@mil_to_onnx("cast")
def cast(g: OnnxBuilder, x: Value, dtype: str) -> Value:
    """A cast to float16 gives float32. One to a narrow integer wraps round, and its readers widen the result again."""
    if dtype not in BY_NAME or BY_NAME[dtype].dtype.kind not in "biuf":
        raise Unsupported(f"input dtype={dtype!r} is not supported")
    target = BY_NAME[dtype].dtype
    if is_integer(target):
        return g.cast(g.cast(x, INT), target if target.itemsize < 4 else INT)
    return g.cast(x, BOOL if target == BOOL else FLOAT)
