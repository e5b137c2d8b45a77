import math
from functools import reduce

import numpy as np
from onnx import helper

from registry import Unsupported, onnx_to_mil
from translators.analysis.values import is_from_zero_up, is_whole
from translators.builders.coreml.common_limits import check_cast, is_narrow_integer
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.mil_shapes import broadcast, sizes_of
from translators.ir.graph import BOOL, FLOAT, INT32, DType, Value, is_integer

_BINARY = {
    "And": "logical_and",
    "Or": "logical_or",
    "Xor": "logical_xor",
    "Equal": "equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
}


def wrapped(g: MilBuilder, y: Value, dtype: DType) -> Value:
    """`y` wrapped round into the range of `dtype`, if that is an 8-bit or 16-bit integer. Those are held in int32."""
    if not is_narrow_integer(dtype):
        return y
    low = int(np.iinfo(dtype).min)
    span = 256**dtype.itemsize
    turns = g.floor_div(x=g.sub(x=y, y=low), y=span)
    return g.sub(x=y, y=g.mul(x=turns, y=span))


def _register_unary(op: str, name: str) -> None:
    @onnx_to_mil(op)
    def unary(g: MilBuilder, x: Value) -> Value:
        return g.op(name, x=x)


def _register_binary(op: str, name: str, wraps: bool = False) -> None:
    @onnx_to_mil(op)
    def binary(g: MilBuilder, a: Value, b: Value) -> Value:
        y = g.op(name, x=a, y=b)
        return wrapped(g, y, a.dtype) if wraps else y


def _register_extreme(op: str, name: str) -> None:
    @onnx_to_mil(op)
    def extreme(g: MilBuilder, *inputs: Value) -> Value:
        return reduce(lambda a, b: g.op(name, x=a, y=b), inputs)


for _op in ("Acos", "Asin", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "Relu", "Sigmoid", "Sign"):
    _register_unary(_op, _op.lower())
for _op in ("Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan", "Tanh"):
    _register_unary(_op, _op.lower())
for _op, _name in _BINARY.items():
    _register_binary(_op, _name)
for _op in ("Add", "Mul", "Sub"):
    _register_binary(_op, _op.lower(), wraps=True)
_register_unary("Not", "logical_not")
_register_extreme("Max", "maximum")
_register_extreme("Min", "minimum")


@onnx_to_mil("Abs")
def abs_(g: MilBuilder, x: Value) -> Value:
    return wrapped(g, g.abs(x=x), x.dtype)


@onnx_to_mil("Neg")
def neg(g: MilBuilder, x: Value) -> Value:
    return wrapped(g, g.mul(x=x, y=-1), x.dtype)


@onnx_to_mil("Log")
def log(g: MilBuilder, x: Value) -> Value:
    return g.log(x=x, epsilon=0.0)


@onnx_to_mil("Reciprocal")
def reciprocal(g: MilBuilder, x: Value) -> Value:
    return g.inverse(x=x, epsilon=0.0)


@onnx_to_mil("Div")
def div(g: MilBuilder, a: Value, b: Value) -> Value:
    """ONNX's integer division truncates, and Core ML's rounds down."""
    if not is_integer(a.dtype):
        return g.real_div(x=a, y=b)
    if is_from_zero_up(a) and is_from_zero_up(b):
        return g.floor_div(x=a, y=b)
    size = g.floor_div(x=g.abs(x=a), y=g.abs(x=b))
    return wrapped(g, g.mul(x=size, y=g.mul(x=g.sign(x=a), y=g.sign(x=b))), a.dtype)


@onnx_to_mil("Mod")
def mod(g: MilBuilder, a: Value, b: Value, *, fmod: int) -> Value:
    """Devices and Apple's constant folding disagree on the sign of `mod`, so it is given only positive numbers."""
    if is_from_zero_up(a) and is_from_zero_up(b):
        return g.mod(x=a, y=b)
    remainder = g.mul(x=g.mod(x=g.abs(x=a), y=g.abs(x=b)), y=g.sign(x=a))
    if fmod:
        return remainder
    signs_differ = g.less(x=g.mul(x=g.sign(x=remainder), y=g.sign(x=b)), y=0)
    return g.select(cond=signs_differ, a=g.add(x=remainder, y=b), b=remainder)


def _is_all_twos(g: MilBuilder, x: Value) -> bool:
    """Whether it is a constant that holds only 2 once it is stored in the op's precision."""
    if x.const is None:
        return False
    with np.errstate(over="ignore"):
        return bool((x.const.astype(g.as_float(x).dtype) == 2).all())


@onnx_to_mil("Pow")
def pow_(g: MilBuilder, base: Value, exponent: Value) -> Value:
    if is_integer(base.dtype) and is_integer(exponent.dtype) and is_from_zero_up(exponent):
        return wrapped(g, g.pow(x=base, y=exponent), base.dtype)
    x, power = (value if value.dtype.kind == "f" else g.as_float(value) for value in (base, exponent))
    if _is_all_twos(g, base):  # `pow` with this constant base has returned the exponent's square
        y = g.exp2(x=power)
        if base.rank > exponent.rank or base.static_shape != (1,) * base.rank:
            y = g.mul(x=y, y=np.ones(base.static_shape, FLOAT))
    else:
        y = g.pow(x=x, y=power)
    if not is_integer(base.dtype):
        return y
    if is_whole(exponent):  # a float power may fall just short of the whole number
        y = g.add(x=y, y=g.mul(x=g.sign(x=y), y=0.25))
    return wrapped(g, g.cast(y, INT32), base.dtype)


@onnx_to_mil("Round")
def round_(g: MilBuilder, x: Value) -> Value:
    """Compute units round ties differently. So a tie is halved, rounded and doubled, which gives the even neighbour."""
    nearest = g.round(x=x)
    is_tie = g.equal(x=g.abs(x=g.sub(x=x, y=nearest)), y=0.5)
    return g.select(cond=is_tie, a=g.mul(x=g.round(x=g.mul(x=x, y=0.5)), y=2.0), b=nearest)


@onnx_to_mil("Clip")
def clip(g: MilBuilder, x: Value, low: float = -math.inf, high: float = math.inf) -> Value:
    if is_integer(x.dtype) or not -math.inf < low < high < math.inf:
        raise Unsupported("it does not hold floats between two finite bounds")
    return g.relu6(x=x) if (low, high) == (0, 6) else g.clip(x=x, alpha=low, beta=high)


@onnx_to_mil("IsNaN")
def is_nan(g: MilBuilder, x: Value) -> Value:
    return g.not_equal(x=x, y=x)


@onnx_to_mil("Where")
def where(g: MilBuilder, condition: Value, a: Value, b: Value) -> Value:
    """`select` takes its shape from `a` and `b` alone, and has failed to broadcast, so all three get the full shape."""
    operands = [condition, a, b]
    full = [_spread(g, x, [other for other in operands if other is not x]) for x in operands]
    return g.select(cond=full[0], a=full[1], b=full[2])


def _may_enlarge(other: Value, x: Value) -> bool:
    """Whether broadcasting with `other` may change the shape of `x`."""
    from_the_right = zip(reversed(other.shape), reversed(x.shape), strict=False)
    return other.rank > x.rank or any(size not in (1, own) for size, own in from_the_right)


def _spread(g: MilBuilder, x: Value, others: list[Value]) -> Value:
    """`x`, broadcast with the others."""
    sizes = broadcast(*map(sizes_of, [x, *others]))
    larger = [y for y in others if _may_enlarge(y, x)]
    if larger and None not in sizes:
        x = g.unsqueeze(x, range(len(sizes) - x.rank))
        return g.tile(x=x, reps=[size if dim == 1 else 1 for size, dim in zip(sizes, x.shape, strict=True)])
    for y in larger:
        shape = g.sizes(y, range(y.rank))
        if x.const is not None and x.const.size == 1 and x.rank <= y.rank:
            x = g.fill(shape=shape, value=x.const.reshape(()))
        elif x.dtype == BOOL:
            x = g.logical_and(x=x, y=g.fill(shape=shape, value=True))
        else:
            x = g.mul(x=x, y=g.fill(shape=shape, value=np.ones((), x.dtype)))
    return x


@onnx_to_mil("Cast", ignore=dict.fromkeys(("saturate", "round_mode"), "only for 8-bit floats, which are refused"))
def cast(g: MilBuilder, x: Value, *, to: int) -> Value:
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if dtype == BOOL:
        return g.not_equal(x=x, y=0)
    check_cast(x, dtype)
    if is_integer(dtype):
        y = g.cast(x, INT32)
        return wrapped(g, y, dtype) if is_integer(x.dtype) and not np.can_cast(x.dtype, dtype) else y
    if dtype.itemsize == 2 and g.precision == FLOAT:
        g.warn(f"tensors of the type {dtype} are kept in float32, without its rounding")
    return g.as_float(x) if is_integer(x.dtype) or x.dtype == BOOL else x
