"""Integer arithmetic on Core ML's blobs, which are all floats."""

import math

import numpy as np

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
    """The overflow of 8-bit and 16-bit integers. Wider ones stop being exact before they overflow."""
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        return y
    low, span = np.iinfo(dtype).min, 256**dtype.itemsize
    return g.addBroadcastable(y, g.affine(g.floor(g.affine(y, 1 / span, -low / span)), -span))


def typed(g: NeuralNetworkBuilder, y: Value, dtype: DType) -> Value:
    """A real result as `dtype` holds it."""
    return wrapped(g, g.truncate(y), dtype) if is_integer(dtype) else y
