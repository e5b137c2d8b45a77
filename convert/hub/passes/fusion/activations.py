"""Activations that exporters spell out."""

import math

from convert.hub.passes.fusion.products import as_product, is_multiple
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Node, Value, present
from translators.ir.match import Matcher, Number, Op, is_close

_SIGMOID = Op("Sigmoid", "x", alone=True)
_ONE_PLUS_CURVE = Op("Add", Number(1), Op(("Erf", "Tanh"), "argument", name="curve", alone=True), alone=True)
_SUM = Op("Add", "x", "cubic", alone=True)


def gated(g: OnnxBuilder, matcher: Matcher, node: Node[Value], y: Value) -> Value | None:
    """SiLU and both GELUs: a tensor times a function of itself."""
    a, b = (as_product(matcher, x) for x in present(node.inputs))
    if node.op == "Div" and (b.factors or not b.coefficient):
        return None
    coefficient = a.coefficient / b.coefficient if node.op == "Div" else a.coefficient * b.coefficient
    factors = a.factors + b.factors
    if len(factors) != 2:
        return None
    for x, gate in (factors, factors[::-1]):
        if x.shape != y.shape:
            continue
        if coefficient == 1 and (found := matcher.match(_SIGMOID, gate)) and found["x"] is x:
            return g.Swish(x)
        if is_close(coefficient, 0.5) and (found := matcher.match(_ONE_PLUS_CURVE, gate)):
            curve = found.node("curve").op
            if curve == "Erf" and is_multiple(matcher, found["argument"], x, 0.5**0.5):
                return g.Gelu(x)
            if curve == "Tanh" and _is_gelu_cubic(matcher, found["argument"], x):
                return g.Gelu(x, approximate="tanh")
    return None


def _is_gelu_cubic(matcher: Matcher, y: Value, x: Value) -> bool:
    outer = as_product(matcher, y)
    if not is_close(outer.coefficient, (2 / math.pi) ** 0.5) or len(outer.factors) != 1:
        return False
    sums = matcher.matches(_SUM, outer.factors[0])
    return any(found["x"] is x and is_multiple(matcher, found["cubic"], x, 0.044715, 3) for found in sums)
