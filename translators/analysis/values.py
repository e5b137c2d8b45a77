"""What can be told of a tensor's values from the nodes that made it."""

import numpy as np

from translators.analysis.elements import Element, elements_of
from translators.ir.dims import Symbol
from translators.ir.graph import BOOL, Value, is_integer, present
from translators.ir.large_arrays import blocks

_KEEP_WHOLE = {"Add", "Cast", "Clip", "Conv", "MatMul", "Max", "MaxPool", "Min", "Mul", "Reshape", "Sub", "Unsqueeze"}
_KEEP_SIGN = {"Add", "Concat", "Div", "Expand", "Gather", "Mul", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_SENTINELS = [sign * (2**bits - offset) for bits in (31, 63) for offset in (0, 1, 2) for sign in (1, -1)]


def is_sentinel(number: int) -> bool:
    """Exporters write these for "no bound", so their exact values do not matter."""
    return number in _SENTINELS


def is_whole(x: Value, depth: int = 4) -> bool:
    """Whether `x` is known to hold only whole numbers."""
    if is_integer(x.dtype) or x.dtype == BOOL:
        return True
    if x.const is not None:
        return all((block == np.floor(block)).all() for block in blocks(x.const))
    if (node := x.producer) is None:
        return False
    if node.op in _KEEP_WHOLE and depth:
        return all(is_whole(source, depth - 1) for source in present(node.inputs))
    return node.op in ("Ceil", "Floor", "Round")


def _is_size(element: Element) -> bool:
    return isinstance(element, Symbol) or (element is not None and element >= 0)


def is_from_zero_up(x: Value, depth: int = 6) -> bool:
    """Whether `x` is known to hold no negative number."""
    if x.const is not None:
        return all((block >= 0).all() for block in blocks(x.const))
    if x.dtype.kind in "bu":
        return True
    known = elements_of(x)
    if known is not None and all(map(_is_size, known.flat)):
        return True
    if (node := x.producer) is None or not depth:
        return False
    if node.op in _KEEP_SIGN or (node.op == "Cast" and x.dtype.itemsize >= 4):
        sources = present(node.inputs if node.op in ("Add", "Concat", "Div", "Mul") else node.inputs[:1])
        return all(is_from_zero_up(source, depth - 1) for source in sources)
    if node.op == "Range":
        start_and_delta = present(node.inputs[::2])
        return all(is_from_zero_up(source, depth - 1) for source in start_and_delta)
    return node.op in ("ArgMax", "ArgMin", "NonZero", "Shape")
