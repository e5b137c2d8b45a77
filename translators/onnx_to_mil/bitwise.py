"""Bitwise operators on int32 and int64. A program has none, so four bits at a time are looked up in a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from registry import Unsupported, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import INT32, Value

_DIGIT_BITS = 4
_BASE = 2**_DIGIT_BITS
_AND_OF_DIGITS = np.bitwise_and.outer(np.arange(_BASE), np.arange(_BASE)).ravel()


def _digit_count(x: Value) -> int:
    """Above this many digits, all the bits of `x` are its sign."""
    if x.const is None:
        return 32 // _DIGIT_BITS
    largest = max(int(x.const.max()), ~int(x.const.min()))
    if largest > np.iinfo(INT32).max:
        raise Unsupported(f"it works on an integer of {largest.bit_length()} bits, which Core ML's int32 cannot hold")
    return -(-largest.bit_length() // _DIGIT_BITS)


def _digits(g: MilBuilder, x: Value, count: int) -> Iterator[Any]:
    """The lowest `count` digits, and then the signed rest."""
    if x.const is not None:
        yield from (np.asarray(x.const >> (_DIGIT_BITS * place) & (_BASE - 1)) for place in range(count))
        yield np.asarray(x.const >> (_DIGIT_BITS * count))
        return
    for _ in range(count):
        rest = g.floor_div(x=x, y=_BASE)
        yield g.sub(x=x, y=g.mul(x=rest, y=_BASE))
        x = rest
    yield x


def _and(g: MilBuilder, a: Value, b: Value) -> Value:
    count = min(_digit_count(a), _digit_count(b))
    if _DIGIT_BITS * count > 24:
        g.warn("the model has bitwise operators on wide integers; some devices lose the low bits of one above 2**24")
    *digits, (a_rest, b_rest) = zip(_digits(g, a, count), _digits(g, b, count), strict=True)
    result = g.mul(x=g.mul(x=a_rest, y=b_rest), y=-1)  # one of them is 0 or -1, which has all bits set
    for first, second in reversed(digits):
        index = g.add(x=g.mul(x=first, y=_BASE), y=second)
        digit = g.gather(x=_AND_OF_DIGITS, indices=index, axis=0)
        result = g.add(x=g.mul(x=result, y=_BASE), y=digit)
    return result


def _is_wide(x: Value) -> bool:
    """Narrower integers fit in a float, and are decomposed. Unsigned wide ones do not fit in an int32."""
    return x.dtype.kind == "i" and x.dtype.itemsize >= 4


@onnx_to_mil("BitwiseAnd")
def bitwise_and(g: MilBuilder, a: Value, b: Value) -> Value | None:
    return _and(g, a, b) if _is_wide(a) else None


@onnx_to_mil("BitwiseOr")
def bitwise_or(g: MilBuilder, a: Value, b: Value) -> Value | None:
    return g.add(x=g.sub(x=a, y=_and(g, a, b)), y=b) if _is_wide(a) else None


@onnx_to_mil("BitwiseXor")
def bitwise_xor(g: MilBuilder, a: Value, b: Value) -> Value | None:
    if not _is_wide(a):
        return None
    shared = _and(g, a, b)
    return g.add(x=g.sub(x=a, y=shared), y=g.sub(x=b, y=shared))
