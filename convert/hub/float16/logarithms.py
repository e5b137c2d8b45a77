"""The logarithm of exponentials, computed without them. In float16 they overflow above 11 and vanish below -17."""

from collections.abc import Callable

import numpy as np

from convert.hub.float16.exponentials import reduced_axes
from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import Graph, Node, Value, is_integer, present
from translators.ir.match import RESHAPES, number_of

_EXPONENTIALS = {"Exp", "Sigmoid", "Softmax"}
_SELECTING = RESHAPES | {"Expand", "Gather", "GatherElements", "Slice", "Transpose"}  # from their first input
_MONOTONIC = {"Clip", "Max", "Min"}
_SUMS = {"ReduceLogSum", "ReduceMean", "ReduceSum"}
_DEEPEST = 6  # nodes between an exponential and its logarithm
_NEGLIGIBLE = float(np.finfo(np.float32).smallest_normal)  # such as the epsilon of Core ML's own `log`

IsApart = Callable[[Node[Value]], bool]


def take_logarithms_first(g: OnnxBuilder, graph: Graph[Value], is_apart: IsApart) -> Graph[Value]:
    """So the log of a softmax becomes LogSoftmax, and that of a sum of exponentials ReduceLogSumExp or Softplus."""

    def rule(node: Node[Value]) -> list[Value] | None:
        if node.op not in ("Log", "ReduceLogSum") or is_apart(node):
            return None
        x = present(node.inputs)[0]
        if x.const is not None or not _has_logarithm(x, is_apart, _DEEPEST):
            return None
        if node.op == "Log":
            return [_logarithm(g, x)]
        return [_of_sum(g, node)] if reduced_axes(node) else None

    return remove_dead_code(rewrite(g, graph, rule)) if graph.has("Log", "ReduceLogSum") else graph


def _has_logarithm(x: Value, is_apart: IsApart, depth: int) -> bool:
    if (number := number_of(x)) is not None:
        return 0 < number < np.inf
    node = x.producer
    if node is None or node.problem or x.guessed or is_integer(x.dtype) or is_apart(node) or not depth:
        return False
    if node.op in _EXPONENTIALS:
        return True
    if node.op == "Add" or node.op in _MONOTONIC:
        operands = present(node.inputs)
    elif node.op in _SELECTING or node.op == "Cast" or (node.op in _SUMS - {"ReduceLogSum"} and reduced_axes(node)):
        operands = present(node.inputs)[:1]
    else:
        return False
    return x.dtype.kind == "f" and all(_has_logarithm(operand, is_apart, depth - 1) for operand in operands)


def _logarithm(g: OnnxBuilder, x: Value) -> Value:
    if (node := x.producer) is None or x.const is not None:
        return g.Log(x)
    first, *others = present(node.inputs)
    if node.op == "Exp":
        return first
    if node.op == "Softmax":
        return g.LogSoftmax(first, **node.attributes)
    if node.op == "Sigmoid":
        return -g.Softplus(-first)
    if node.op == "Add":
        return _of_two_terms(g, first, others[0])
    if node.op in _SUMS:
        return _of_sum(g, node)
    if node.op in _MONOTONIC:
        return g.op(node.op, *(operand and _logarithm(g, operand) for operand in node.inputs))
    return g.op(node.op, _logarithm(g, first), *node.inputs[1:], **node.attributes)


def _of_sum(g: OnnxBuilder, node: Node[Value]) -> Value:
    x, axes = present(node.inputs)[0], reduced_axes(node) or []
    y = g.ReduceLogSumExp(_logarithm(g, x), axes, keepdims=node.attributes.get("keepdims"))
    if node.op != "ReduceMean":
        return y
    count = g.cast(g.count([g.dim(x, axis) for axis in axes]), np.dtype(np.float32))
    return y - g.cast(g.Log(count), y.dtype)


def _of_two_terms(g: OnnxBuilder, a: Value, b: Value) -> Value:
    a, b = (b, a) if a.const is not None else (a, b)
    number, log_a, log_b = number_of(b), _logarithm(g, a), _logarithm(g, b)
    if number == 1 and b.rank <= len(a.known_shape or ()):
        return g.Softplus(log_a)
    if number is not None and number < _NEGLIGIBLE:
        return g.Max(log_a, log_b)
    gap = g.Abs(log_a - log_b)
    if number is None:  # equal infinities have no difference
        gap = g.Where(g.Equal(log_a, log_b), 0, gap)
    return g.Max(log_a, log_b) + g.Softplus(-gap)
