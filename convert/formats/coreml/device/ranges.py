"""The least and the greatest value that a program's tensor can hold, as far as the ops before it show."""

import math
from collections.abc import Callable

import numpy as np

from convert.formats.coreml.device.stage import argument, setting
from translators.ir.graph import Node, Value
from translators.ir.large_arrays import blocks

Range = tuple[float, float]

RESHAPES = {"cast", "expand_dims", "identity", "reshape", "squeeze", "transpose"}
SELECTING = RESHAPES | {"gather", "reduce_max", "slice_by_index", "slice_by_size", "tile"}  # from the values of `x`

_ANY = (-math.inf, math.inf)
_DEEPEST = 10  # ops that are followed back
_FIXED: dict[str, Range] = {
    **dict.fromkeys(("abs", "exp", "relu", "softplus", "sqrt", "square"), (0, math.inf)),
    **dict.fromkeys(("sigmoid", "sigmoid_hard", "softmax"), (0, 1)),
    **dict.fromkeys(("cos", "erf", "sign", "sin", "softsign", "tanh"), (-1, 1)),
    "relu6": (0, 6),
}


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


_BINARY: dict[str, Callable[[Range, Range], Range]] = {
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": _product,
    "maximum": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "minimum": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "select": lambda a, b: (min(a[0], b[0]), max(a[1], b[1])),
}


def value_range(x: Value | None, depth: int = _DEEPEST) -> Range:
    if x is not None and x.const is not None and x.const.size and x.dtype.kind in "biuf":
        ends = np.array([(block.min(), block.max()) for block in blocks(x.const)], float)
        return _or_any((ends.min(), ends.max()))
    if x is None or (node := x.producer) is None or not depth:
        return _ANY
    if node.op in SELECTING:
        return value_range(argument(node, "x"), depth - 1)
    if node.op == "clip":
        return setting(node, "alpha", -math.inf), setting(node, "beta", math.inf)
    if node.op not in _BINARY:
        return _FIXED.get(node.op, _ANY)
    if _takes_off_the_maximum(node):
        return -math.inf, 0
    operands = ("a", "b") if node.op == "select" else ("x", "y")
    first, second = (value_range(argument(node, name), depth - 1) for name in operands)
    return _or_any(_BINARY[node.op](first, second))


def unshaped(x: Value | None) -> Value | None:
    """The tensor before any casts and reshapes."""
    while x is not None and x.producer and x.producer.op in RESHAPES:
        x = argument(x.producer, "x")
    return x


def _or_any(ends: Range) -> Range:
    return _ANY if math.isnan(ends[0]) or math.isnan(ends[1]) else (float(ends[0]), float(ends[1]))


def _takes_off_the_maximum(node: Node[Value]) -> bool:
    x, y = argument(node, "x"), argument(node, "y")
    if node.op == "add" and y and y.producer and y.producer.op == "mul" and setting(y.producer, "y") == -1:
        return _is_maximum_of(argument(y.producer, "x"), x)
    return node.op == "sub" and _is_maximum_of(y, x)


def _is_maximum_of(top: Value | None, x: Value | None, depth: int = 4) -> bool:
    """Converters clamp the maximum, or replace an infinite one, so that it can be subtracted."""
    if (top := unshaped(top)) is None or (node := top.producer) is None or not depth:
        return False
    if node.op in ("maximum", "reduce_max") and unshaped(x) in map(unshaped, node.inputs):
        return True
    return node.op in ("clip", "maximum", "minimum", "select") and any(
        _is_maximum_of(operand, x, depth - 1) for operand in node.inputs if operand and operand.dtype.kind == "f"
    )
