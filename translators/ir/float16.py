"""Casts to and from float16, which give the same bits as NumPy's.

NumPy's own casts take twice as long, and 25 times as long on weights whose values are very small.
"""

from functools import cache
from typing import Any

import numpy as np

from registry import Array

_SMALLEST_WORTH_IT = 1 << 12  # elements
_MOST_AT_ONCE = 1 << 18
_LEAST_EXPONENT = 113  # as float32 stores it: that of 2 ** -14, the least normal float16
_GREATEST_EXPONENT = 142  # that of 2 ** 15, from where a number may round to infinity
_DROPPED_BITS = 13  # float32 has this many more bits of fraction than float16


def cast(block: Array, dtype: np.dtype[Any]) -> Array:
    """As `block.astype(dtype, copy=False)`. Its temporary arrays take twice the block's size."""
    if block.size >= _SMALLEST_WORTH_IT:
        if block.dtype == np.float32 and dtype == np.float16:
            flat = block.ravel()
            parts = [_narrowed(flat[start : start + _MOST_AT_ONCE]) for start in range(0, flat.size, _MOST_AT_ONCE)]
            return (np.concatenate(parts) if len(parts) > 1 else parts[0]).reshape(block.shape)
        if block.dtype == np.float16 and dtype == np.float32:
            return _every_float16().take(block.view(np.uint16))
    return block.astype(dtype, copy=False)


@cache
def _every_float16() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


@cache
def _least_exponents() -> Array:
    return np.full(_MOST_AT_ONCE, _LEAST_EXPONENT, np.uint32)


def _narrowed(numbers: Array) -> Array:
    """Adding 2 ** 13 times a number's own power of two makes the processor round it to float16's digits.

    That leaves them in the low bits of the sum, leading 1 included. What is added has float16's exponent above them.
    """
    added = numbers.view(np.uint32) >> 23  # the exponent in one byte, and the sign in the next
    exponents = added.view(np.uint8)
    if exponents.max() >= _GREATEST_EXPONENT:
        return numbers.astype(np.float16)
    np.maximum(exponents, _least_exponents()[: numbers.size].view(np.uint8), out=exponents)
    signs = added.astype(np.uint16)
    signs &= 0x100
    signs <<= 7
    added *= (1 << 23) + (1 << 10)  # to where float32 has its exponent, and to where float16 has
    added += (_DROPPED_BITS << 23) - (_LEAST_EXPONENT << 10)
    sums = np.add(numbers, added.view(np.float32), out=added.view(np.float32))
    result = sums.view(np.uint32).astype(np.uint16)
    result |= signs
    return result.view(np.float16)
