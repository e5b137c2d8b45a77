from collections.abc import Sequence

import numpy as np

from registry import onnx_to_mxnet
from translators.builders.mxnet import flow
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.sizes import arange, is_at_hand
from translators.ir.graph import INT, Body, Graph, Value, present
from translators.ir.match import Matcher, Number, Op, made_by, match
from translators.onnx_to_mxnet.numbers import known_number

_MOST_STEPS = 2**24  # a vector of this length is made; exporters write "no limit" as a far larger count


@onnx_to_mxnet("If")
def if_(g: MxnetBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    return [*flow.cond(g, condition, then_branch, else_branch)]


@onnx_to_mxnet("Loop")
def loop(
    g: MxnetBuilder, trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Body
) -> list[Value]:
    if results := _as_foreach(g, trips, condition, initial, body):
        return results

    def test(iteration: Value, going: Value, *_: Value) -> Value:
        if trips is None:
            return going
        return g.broadcast_mul(going, g.cast(g.broadcast_lesser(iteration, trips), going.dtype))

    def step(iteration: Value, going: Value, *carried: Value) -> list[Value]:
        return [g.scalar_op("plus", iteration, 1), *body(iteration, going, *carried)]

    starts = [g.entry(np.array(0, INT)), condition or g.entry(np.array(True)), *initial]
    return [*flow.while_loop(g, starts, test, step)[2:]]


def _is_true(x: Value | None) -> bool:
    return x is None or (x.const is not None and bool(x.const.all()))


def _as_foreach(
    g: MxnetBuilder, trips: Value | None, condition: Value | None, initial: Sequence[Value], body: Body
) -> list[Value] | None:
    """A loop of known length, whose values keep their shapes or gain a row. MXNet can infer this one's shapes."""
    assert g.node is not None
    graph: Graph[Value] = g.node.attributes["body"]
    count = None if trips is None else known_number(trips)
    if not is_at_hand(count, g) or (isinstance(count, int) and not 0 < count <= _MOST_STEPS):
        return None
    if not (_is_true(condition) and _is_true(graph.outputs[0])):
        return None
    stacks = _stacks(graph)
    states = [slot for slot in range(len(initial)) if slot not in stacks]
    for slot in states:
        if not initial[slot].known_shape == graph.inputs[2 + slot].known_shape == graph.outputs[1 + slot].known_shape:
            return None

    def step(iteration: Value, *carried: Value) -> list[Value]:
        given = dict(enumerate(initial)) | dict(zip(states, carried, strict=True))
        results = body(iteration, g.entry(np.array(True)), *given.values())[1:]
        return [*(row for row, _ in stacks.values()), *(results[slot] for slot in states)]

    outputs = flow.foreach(g, g.unsqueeze(arange(g, count), [1]), [initial[slot] for slot in states], step)
    if outputs is None:
        return None
    results: dict[int, Value] = dict(zip([*stacks, *states], outputs, strict=True))
    for slot, (_, starts_with_row) in stacks.items():
        rows = g.Reshape(results[slot], shape=[-3, -2])  # merges the first two axes
        spare = g.cut(rows, 0, 0, 1) if starts_with_row else initial[slot]
        results[slot] = g.concat([spare, rows], 0)
    return [results[slot] for slot in range(len(initial))]


def _stacks(graph: Graph[Value]) -> dict[int, tuple[Value, bool]]:
    """The carried values that are only appended to: each one's row, and whether the first row replaces its start.

    These are the two forms that `collecting_loop` in builders/onnx/flow.py writes.
    """
    uses = Matcher(graph).uses
    stacks = {}
    for slot, (before, after) in enumerate(zip(graph.inputs[2:], graph.outputs[1:], strict=True)):
        node = made_by(after, "Concat")
        if node and node.attributes["axis"] == 0 and len(node.inputs) == 2:
            head, row = present(node.inputs)
            is_private = uses[before] == uses[head] == uses[after] == 1 and row.shape[0] == 1
            if is_private and (head is before or _is_row_at_first(head, graph.inputs[0], row, before)):
                stacks[slot] = row, head is not before
    return stacks


def _is_row_at_first(head: Value, iteration: Value, row: Value, stack: Value) -> bool:
    found = match(Op("If", Op("Equal", "iteration", Number(0)), name="choice"), head)
    if found is None or found["iteration"] is not iteration:
        return False
    arms = [list(found.node("choice").attributes[name].outputs) for name in ("then_branch", "else_branch")]
    return arms == [[row], [stack]]
