"""Attention masks that float16 can hold. As -inf, they turn a row that is all masked, or a product with 0, into NaN."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from convert.hub.float16.numbers import LARGEST, MOVERS, in_running_order, is_float, magnitude
from convert.hub.passes.rewrite import rewrite
from registry import Array
from translators.analysis.values import is_whole
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import Graph, Node, Value, present, values_read
from translators.ir.large_arrays import blocks, elementwise
from translators.ir.match import Either, Number, Op, Through, match, number_of

MASK = 30000.0  # two of these and a score still add up to a finite number
_ABSORBING = 1e9  # in float32, a score that is added to this much leaves no trace
_LEAST_FACTOR = 2.0**-7  # times this, a clamped mask still hides a score

_CARRIERS = MOVERS | {
    *("Add", "Cast", "ConstantOfShape", "GatherElements", "GatherND", "Max", "Min", "Mul", "Neg", "ScatterElements"),
    *("ScatterND", "Sub", "Trilu", "Where"),
}
# The position of the input in which any very negative number means the same.
_MASKED_INPUTS = {"Attention": 3, "ScaledDotProductAttention": 3, "Softmax": 0}
_FLIPPED = Through(Either(Op("Sub", Number(1), "mask"), Op("Sub", "mask", Number(1))), MOVERS | {"Cast"})


def clamp_masks(
    g: OnnxBuilder, graph: Graph[Value], is_apart: Callable[[Node[Value]], bool], may_run_in_float32: bool = False
) -> Graph[Value]:
    """Each softmax gets a copy of the nodes from a mask's constant on. Their other readers keep the true numbers.

    A row that is all masked comes out even, since the mask swallows its scores. The clamped mask does that only in
    float16, so a target that `may_run_in_float32` has those scores set to zero.
    """
    leading = _leading_to_a_softmax(graph)
    twins: dict[Value | None, Value] = {}
    absorbing, infinite = set[Value | None](), set[Value | None]()

    def rule(node: Node[Value]) -> None:
        if is_apart(node):
            return
        position = _MASKED_INPUTS.get(node.op, len(node.inputs))
        if position < len(node.inputs) and (x := node.inputs[position]):
            node.inputs[position] = twins.get(x) or _clamped(g, node, x)
        elif _carries(node) and not leading.isdisjoint(present(node.outputs)):
            copy(node)

    def copy(node: Node[Value]) -> None:
        numbers = {x: x.const for x in present(node.inputs) if x.const is not None and is_float(x)}
        inputs = [x and (twins.get(x) or _clamped(g, node, x)) for x in node.inputs]
        attributes = dict(node.attributes)
        if node.op == "ConstantOfShape" and _is_mask(fill := attributes.get("value", np.zeros(1))):
            numbers[present(node.outputs)[0]] = fill
            attributes["value"] = _clamp(fill)
        infinite.update(x for x, array in numbers.items() if any(np.isneginf(part).any() for part in blocks(array)))
        if not infinite.isdisjoint(node.inputs):
            infinite.update(node.outputs)
        if inputs == node.inputs and attributes.get("value") is node.attributes.get("value"):
            return
        absorbing.update(x for x, array in numbers.items() if magnitude(array) >= _ABSORBING)
        if not absorbing.isdisjoint(node.inputs):
            absorbing.update(node.outputs)
        if may_run_in_float32 and node.op in ("Add", "Sub"):
            masks = [x in absorbing or x in infinite for x in node.inputs]
            inputs = _without_masked_scores(g, node, present(inputs), [x in absorbing for x in node.inputs], masks)
        used = present(node.outputs)[0]  # stands in for the unused parts of a Split
        outputs = [g.variable(y.dtype, y.known_shape, y.name) for y in (y or used for y in node.outputs)]
        g.attach(node.op, inputs, outputs, attributes).defaults = node.defaults
        twins.update((old, new) for old, new in zip(node.outputs, outputs, strict=True) if old)

    return remove_dead_code(rewrite(g, graph, rule)) if _may_hold_a_mask(leading) else graph


def masking_nodes(nodes: Sequence[Node[Value]], outputs: Sequence[Value]) -> set[Node[Value]]:
    """Returns those whose results go nowhere but into a softmax."""
    masking, read_as_numbers = set(), set(outputs)
    for node in reversed(nodes):
        if _carries(node) and read_as_numbers.isdisjoint(node.outputs):
            masking.add(node)
        else:
            read_as_numbers.update(x for i, x in enumerate(values_read(node)) if i != _MASKED_INPUTS.get(node.op))
    return masking | {node for node in nodes if node.op in _MASKED_INPUTS}


def _leading_to_a_softmax(graph: Graph[Value]) -> set[Value]:
    leading = set[Value]()
    for node in reversed(list(in_running_order(graph))):
        if node.op in _MASKED_INPUTS:
            leading.update(present(node.inputs[_MASKED_INPUTS[node.op] :][:1]))
        elif _carries(node) and not leading.isdisjoint(present(node.outputs)):
            leading.update(filter(is_float, present(node.inputs)))
    return leading


def _may_hold_a_mask(values: Iterable[Value]) -> bool:
    for x in values:
        if x.const is not None and x.dtype.kind == "f" and magnitude(x.const) > MASK:
            return True
        if x.producer and x.producer.op == "ConstantOfShape":
            return True
    return False


def _carries(node: Node[Value]) -> bool:
    """Tells whether a mask in its inputs is still one in its result."""
    if node.op == "Div":
        return 0 < (number_of(node.inputs[1]) or 0) <= 1 / _LEAST_FACTOR
    if node.op == "Mul":
        return not any(0 < abs(number_of(x) or 0) < _LEAST_FACTOR for x in node.inputs)
    return node.op in _CARRIERS


def _is_mask(array: Array) -> bool:
    """A mask is vast, or a number that someone chose. A trained bias may be large too, and is neither."""
    if array.dtype.kind != "f" or magnitude(array) <= MASK:
        return False
    large = {float(x) for block in blocks(array) for x in np.unique(block[np.isfinite(block) & (block < -MASK)])}
    return bool(large) and all(-x >= _ABSORBING or _is_round(-x) for x in large)


def _is_round(number: float) -> bool:
    return number in (LARGEST, float(f"{number:.0e}")) or any(math.log2(number + gap).is_integer() for gap in (0, 1))


def _clamp(array: Array) -> Array:
    return np.where(np.isfinite(array) & (array < -MASK), -MASK, array).astype(array.dtype)


def _clamped(g: OnnxBuilder, node: Node[Value], x: Value) -> Value:
    """Returns `x` itself unless it is a mask's constant."""
    if x.const is None or x.dtype.kind != "f" or (largest := magnitude(x.const)) <= MASK:
        return x
    if node.op != "Mul":
        return g.constant(elementwise(_clamp, x.dtype, x.const)) if _is_mask(x.const) else x
    # A large factor may be a temperature instead.
    other = next(operand for operand in present(node.inputs) if operand is not x)
    if match(_FLIPPED, other) or (_is_mask(x.const) and (largest >= _ABSORBING or is_whole(other))):
        return g.constant(np.where(np.isfinite(x.const), x.const.clip(-MASK, MASK), x.const))
    return x


def _without_masked_scores(
    g: OnnxBuilder, node: Node[Value], terms: list[Value], absorbs: list[bool], holds_a_mask: list[bool]
) -> list[Value | None]:
    """Each term of a sum is set to zero where the other hides it, unless it is masked there itself."""

    def is_masked(position: int) -> Value:
        is_subtracted = node.op == "Sub" and position == 1
        return g.Greater(terms[position], MASK / 2) if is_subtracted else g.Less(terms[position], -MASK / 2)

    results: list[Value | None] = list(terms)
    for own, other in ((0, 1), (1, 0)):
        if absorbs[other]:
            hidden = g.And(is_masked(other), g.Not(is_masked(own))) if holds_a_mask[own] else is_masked(other)
            results[own] = g.Where(hidden, 0, terms[own])
    return results
