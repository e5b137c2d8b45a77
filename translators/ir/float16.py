"""Casts to and from float16, which give the same bits as NumPy's.

NumPy's own casts take twice as long, and 25 times as long on weights whose values are very small.
"""

from functools import cache
from typing import Any

import numpy as np

from registry import Array

_SMALLEST_WORTH_IT = 1 << 12  # elements
_OVERFLOWS = 0x477FF000  # the bits of 65520, the first float32 that rounds to infinity
_LEAST_NORMAL = 0x38800000  # the bits of 2 ** -14, the least normal float16
_DROPPED_BITS = 13  # float32 has this many more bits of fraction than float16


def cast(block: Array, dtype: np.dtype[Any]) -> Array:
    """As `block.astype(dtype, copy=False)`. Its temporary arrays take twice the block's size."""
    if block.size >= _SMALLEST_WORTH_IT:
        if block.dtype == np.float32 and dtype == np.float16:
            return _narrowed(block)
        if block.dtype == np.float16 and dtype == np.float32:
            return _every_float16().take(block.view(np.uint16))
    return block.astype(dtype, copy=False)


@cache
def _every_float16() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def _narrowed(block: Array) -> Array:
    """Adding 2 ** 13 times a number's own power of two makes the processor round it to float16's digits."""
    bits = block.view(np.uint32)
    result = bits & 0x7FFFFFFF
    if result.max() >= _OVERFLOWS:
        return block.astype(np.float16)
    power = result & 0x7F800000
    np.maximum(power, _LEAST_NORMAL, out=power)
    power += _DROPPED_BITS << 23
    np.add(result.view(np.float32), power.view(np.float32), out=result.view(np.float32))
    # The low 16 bits are now the digits, leading 1 included. The exponent and the sign go on top of them.
    power -= _LEAST_NORMAL + (_DROPPED_BITS << 23)
    power >>= _DROPPED_BITS
    result += power
    sign = np.right_shift(bits, 16, out=power)
    sign &= 0x8000
    result |= sign
    return result.astype(np.uint16).view(np.float16)
