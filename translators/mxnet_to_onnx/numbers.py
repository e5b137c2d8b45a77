"""MXNet's rules for types, scalars and indices."""

from functools import reduce

import ml_dtypes
import numpy as np

from registry import Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, DType, Size, Value
from translators.ir.match import Op, match


def is_real(x: Value) -> bool:
    return x.dtype.kind == "f"


def as_type(g: OnnxBuilder, x: Value, dtype: DType | None) -> Value:
    """A bfloat16 is rounded to, and then held in float32."""
    if dtype is None or dtype == x.dtype:
        return x
    return g.cast(g.cast(x, dtype), FLOAT) if dtype == ml_dtypes.bfloat16 else g.cast(x, dtype)


def as_real(g: OnnxBuilder, x: Value) -> Value:
    return x if is_real(x) else g.cast(x, FLOAT)


def as_number(g: OnnxBuilder, x: Value) -> Value:
    return g.cast(x, INT) if x.dtype == BOOL else x


def as_weight(g: OnnxBuilder, weight: Value, x: Value) -> Value:
    """MXNet copies stored weights into arrays of the type of the data."""
    return as_type(g, weight, x.dtype) if is_real(x) else weight


def is_true(g: OnnxBuilder, x: Value) -> Value:
    found = match(Op("Cast", "source"), x)  # a classic comparison has just made numbers of its booleans
    return found["source"] if found and found["source"].dtype == BOOL else as_type(g, x, BOOL)


def promoted(g: OnnxBuilder, *xs: Value) -> list[Value]:
    """Unlike in NumPy, a float of any width wins over an integer."""
    if not xs:
        raise Invalid("it has no inputs")
    deciding = [x for x in xs if is_real(x)] or xs
    dtype = reduce(np.promote_types, [x.dtype for x in deciding])
    return [as_type(g, x, dtype) for x in xs]


def scalar_like(g: OnnxBuilder, number: float, dtype: DType) -> Value:
    """The number in that type. As in C, a small one wraps round. One beyond int32's range saturates."""
    if dtype.kind in "iu":
        if abs(number) >= 2**31:
            limits = np.iinfo(dtype)
            number = min(max(number, limits.min), limits.max)
        return g.constant(np.array(int(number)).astype(dtype))
    with np.errstate(over="ignore"):
        return g.constant(np.array(number).astype(dtype))


def at_least_1d(g: OnnxBuilder, x: Value) -> Value:
    return x if x.rank else g.Unsqueeze(x, [0])


def flat(g: OnnxBuilder, x: Value) -> Value:
    return g.Reshape(x, [-1])


def flat_without_axis(g: OnnxBuilder, x: Value, axis: int | None) -> tuple[Value, int]:
    """As in NumPy, an operator that is given no axis works on all the elements. Returns its data and its axis."""
    return (flat(g, x), 0) if axis is None else (x, axis)


def as_indices(g: OnnxBuilder, indices: Value, size: Size, mode: str = "clip") -> Value:
    """Indices of any type, truncated, and brought inside an axis by clipping or wrapping."""
    whole = as_type(g, indices, INT)
    return g.Min(g.Max(whole, 0), size - 1) if mode == "clip" else g.Mod(whole, size)
