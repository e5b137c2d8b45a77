"""Single numbers as attributes, and integers narrower than the type that they are computed in."""

import math

import numpy as np

from translators.analysis.elements import elements_of
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.limits import LARGEST_EXACT_SCALAR, working_type
from translators.ir.dims import Dim
from translators.ir.graph import INT32, DType, Value, is_integer


def scalar_of(x: Value, other: Value) -> float | None:
    """The number in `x`, if an operator on `other` can take it as an attribute."""
    if x.const is None or x.const.size != 1 or (x.rank > 1 and x.rank > other.rank):
        return None
    number = x.const.astype(working_type(x.dtype)).item()
    if not math.isfinite(number) or (is_integer(x.dtype) and abs(number) > LARGEST_EXACT_SCALAR):
        return None
    return number


def known_number(x: Value) -> Dim | None:
    """The one whole number or size in `x`, if it is known before the model runs."""
    entries = elements_of(x)
    return None if entries is None else entries.item()


def wrapped(g: MxnetBuilder, y: Value, dtype: DType) -> Value:
    """`y`, overflowing as `dtype` does."""
    if not is_integer(dtype) or dtype == INT32 or dtype.itemsize == 8:
        return y
    limits = np.iinfo(dtype)
    shifted = g.scalar_op("minus", y, limits.min) if limits.min else y
    rest = g.op("_npi_bitwise_and", shifted, np.array(2**limits.bits - 1, g.type_of(y)))
    return g.scalar_op("plus", rest, limits.min) if limits.min else rest
