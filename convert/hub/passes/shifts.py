"""PyTorch's `x << n` and `x >> n` on signed integers, as arithmetic.

The exporter takes a detour through unsigned integers, whose top bits no target can hold.
"""

import numpy as np

from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value
from translators.ir.match import Constant, Match, Number, Op, match

_MOST_BITS = 30  # so that the factor fits in an int32
_SHIFT = Op("BitShift", Op("Cast", "x", name="unsigned"), Number(name="amount"), name="shift")
_LEFT = Op("Cast", _SHIFT)
_RIGHT = Op("Where", Op("Less", "x", Number(0)), Op("Cast", Op("BitwiseOr", _SHIFT, Constant("signs"))), _LEFT)


def shift_by_arithmetic(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    if not graph.has("BitShift"):
        return graph
    return rewrite(g, graph, lambda node: _as_arithmetic(g, node))


def _as_arithmetic(g: OnnxBuilder, node: Node[Value]) -> list[Value] | None:
    y = node.outputs[0] if node.op in ("Cast", "Where") else None
    if y is None or y.dtype.kind != "i":
        return None
    if (found := match(_LEFT, y)) and (amount := _amount(found, y, "LEFT")) is not None:
        return [found["x"] * 2**amount]
    if (found := match(_RIGHT, y)) and (amount := _amount(found, y, "RIGHT")) is not None:
        every_bit = int(np.iinfo(found["shift"].dtype).max)
        if found.array("signs").ravel().tolist() == [every_bit - (every_bit >> amount)]:
            return [(found["x"] - g.Mod(found["x"], 2**amount)) / 2**amount]
    return None


def _amount(found: Match, y: Value, direction: str) -> int | None:
    """The number of bits, if the shift goes that way, and the casts around it only reinterpret `x`."""
    x, amount = found["x"], int(found.number("amount"))
    if x.dtype != y.dtype or x.dtype.itemsize != found["unsigned"].dtype.itemsize or x.known_shape != y.known_shape:
        return None
    if found.node("shift").attributes["direction"] != direction or found["unsigned"].dtype.kind != "u":
        return None
    return amount if x.dtype.itemsize >= 4 and amount <= _MOST_BITS else None
