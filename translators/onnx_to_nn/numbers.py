"""Integer arithmetic on Core ML's blobs, which are all floats."""

import math

import numpy as np

from translators.builders.coreml.common_limits import is_narrow_integer
from translators.builders.coreml.nn import NeuralNetworkBuilder, as_floats
from translators.ir.graph import DType, Value, is_integer


def scalar_of(x: Value, beside: Value) -> float | None:
    """A constant operand as a layer's parameter, if it is one number that leaves the rank of `beside` alone.

    Apple's converter writes only finite parameters.
    """
    if x.const is None or x.const.size != 1 or x.rank > max(beside.rank, 1):
        return None
    number = float(as_floats(x.const).item())
    return number if math.isfinite(number) else None


def wrapped(g: NeuralNetworkBuilder, y: Value, dtype: DType) -> Value:
    """`y` wrapped round into the range of an 8-bit or 16-bit type. Wider ones stop being exact before they overflow."""
    if not is_narrow_integer(dtype):
        return y
    low = np.iinfo(dtype).min
    span = 256**dtype.itemsize
    turns = g.floor(g.affine(y, 1 / span, -low / span))
    return g.addBroadcastable(y, g.affine(turns, -span))


def typed(g: NeuralNetworkBuilder, y: Value, dtype: DType) -> Value:
    """`y` as `dtype` would hold it. For an integer type, that is truncated and wrapped round."""
    return wrapped(g, g.truncate(y), dtype) if is_integer(dtype) else y
