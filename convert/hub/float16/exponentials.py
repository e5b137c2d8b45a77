"""Operators with an exponential inside, in forms that give it no large argument. Core ML does not see to that."""

from collections.abc import Sequence

from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Graph, Node, Value, is_integer, padded, present
from translators.ir.match import Either, Number, Op, match, number_of

_LARGEST_SOFTPLUS_INPUT = 10  # the Neural Engine is reported to give 0 from 10.4 up
_MAXIMUM = Op("ReduceMax", "x", name="maximum")
_SHIFTED = Op("Sub", "x", Either(_MAXIMUM, Op("Where", "is finite", _MAXIMUM, Number(0))))
_SCALED_MAGNITUDE = Op("Mul", Op("Abs"), Number(name="factor"))


def shift_log_sum_exps(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    """Takes the maximum off the terms of each ReduceLogSumExp, and adds it to the result."""

    def shifted(node: Node[Value]) -> list[Value] | None:
        if node.op != "ReduceLogSumExp" or not (axes := reduced_axes(node)):
            return None
        x, keepdims = present(node.inputs)[0], node.attributes.get("keepdims", 1)
        if _is_shifted(x, axes):
            return None
        terms = g.cast(x, FLOAT) if is_integer(x.dtype) else x
        maximum = g.ReduceMax(terms, axes)
        shift = g.Where(g.Equal(maximum - maximum, 0), maximum, 0)  # an infinity would turn the result into NaN
        y = g.ReduceLogSumExp(terms - shift, axes, keepdims=keepdims)
        return [g.cast(y + (shift if keepdims else g.Squeeze(shift, axes)), x.dtype)]

    return rewrite(g, graph, shifted) if graph.has("ReduceLogSumExp") else graph


def split_softpluses(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    """Writes each Softplus as `relu(x) + softplus(-abs(x))`."""

    def split(node: Node[Value]) -> list[Value] | None:
        if node.op != "Softplus" or _is_small(x := present(node.inputs)[0]):
            return None
        return [g.Relu(x) + g.Softplus(-g.Abs(x))]

    return rewrite(g, graph, split) if graph.has("Softplus") else graph


def reduced_axes(node: Node[Value]) -> list[int] | None:
    """Returns a reduction's axes, counted from the front, or None if they are not known before run time."""
    x, axes = padded(node.inputs, 2)
    if x.known_shape is None or (axes and axes.const is None):
        return None
    if axes and axes.const.size:
        return sorted({x.axis(axis) for axis in axes.const.ravel().tolist()})
    return [] if node.attributes.get("noop_with_empty_axes") else list(range(x.rank))


def _is_shifted(x: Value, axes: Sequence[int]) -> bool:
    if (found := match(_SHIFTED, x)) is None:
        return False
    maximum = found.node("maximum")
    return bool(maximum.attributes.get("keepdims", 1)) and reduced_axes(maximum) == axes


def _is_small(x: Value) -> bool:
    if found := match(_SCALED_MAGNITUDE, x):
        return found.number("factor") <= 0
    if found := match(Op("Clip", "x", Number(), "ceiling"), x):
        ceiling = number_of(found["ceiling"])
        return ceiling is not None and ceiling <= _LARGEST_SOFTPLUS_INPUT
    return match(Either(Op("Neg", Op("Abs")), Op(("Sigmoid", "Softmax", "Tanh"))), x) is not None
