"""Selections from one sample as branches.

An imputer picks the rows that have a missing value, and works on those. One sample gives one row or none, and Core ML
holds no empty tensor. So each choice becomes a branch, in whose arms every size is fixed.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from translators.analysis.schema import ML
from translators.builders.onnx.builder import OnnxBuilder
from translators.builders.onnx.flow import branch
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import BOOL, Graph, Node, Value, present
from translators.ir.lineage import reads
from translators.recipes.selection import constant_selection

_DEEPEST = 8  # each branch doubles the nodes that follow it

Copies = Mapping[Value, Value]  # what stands for a value of the old graph


def with_selections_as_branches(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    before, during, after = _around_selections(graph)
    if not during:
        return graph
    made = {y for node in during for y in node.outputs}
    read_later = [*(x for node in after for x in reads(node)), *graph.outputs]
    results = [x for x in dict.fromkeys(read_later) if x in made]

    def emit(*_: Value) -> list[Value]:
        for node in before:
            g.record(node)
        copies = dict(zip(results, _copied(g, during, results, {}, 0), strict=True))
        substitute(after, copies)
        for node in after:
            g.record(node)
        return [copies.get(y, y) for y in graph.outputs]

    return remove_dead_code(g.subgraph(emit, graph.inputs))


def substitute(nodes: list[Node[Value]], copies: Copies) -> None:
    """Changes the nodes and their subgraphs to read the copies."""
    for node in Graph([], nodes, []).all_nodes():
        node.inputs = [x and copies.get(x, x) for x in node.inputs]
        for subgraph in node.subgraphs:
            subgraph.outputs = [copies.get(y, y) for y in subgraph.outputs]


def _around_selections(graph: Graph[Value]) -> tuple[list[Node[Value]], list[Node[Value]], list[Node[Value]]]:
    """The nodes that no selection reaches, the tensor operators that one does, and those from the next stage on."""
    before, during, after = [], [], []
    selected: set[Value | None] = set()
    later: set[Value | None] = set()
    for node in graph.nodes:
        read = reads(node)
        follows = not selected.isdisjoint(read) or _single_condition(node.op, node.inputs) is not None
        if not later.isdisjoint(read) or (follows and not _can_be_copied(node)):
            after.append(node)
            later.update(present(node.outputs))
        elif follows:
            during.append(node)
            selected.update(present(node.outputs))
        else:
            before.append(node)
    return before, during, after


def _can_be_copied(node: Node[Value]) -> bool:
    return not any(inner.op.startswith(ML) or inner.op == "Loop" for inner in Graph([], [node], []).all_nodes())


def _single_condition(op: str, inputs: Sequence[Value | None]) -> Value | None:
    if op not in ("NonZero", "Compress"):
        return None
    condition = present(inputs)[-1]
    is_single = condition.known_shape is not None and set(condition.shape) == {1}
    return condition if is_single and condition.const is None else None


def _copied(
    g: OnnxBuilder, nodes: Sequence[Node[Value]], results: Sequence[Value], given: Copies, depth: int
) -> list[Value]:
    """Emits the nodes again, so that their sizes are inferred from the copies."""
    copies = dict(given)
    for position, node in enumerate(nodes):
        g.origin = node.origin
        inputs = [x and copies.get(x, x) for x in node.inputs]
        condition = _single_condition(node.op, inputs)
        if condition is not None and depth < _DEEPEST:
            is_chosen = g.scalar(g.cast(condition, BOOL))
            arm = partial(_arm, g, nodes[position:], results, copies, depth + 1)
            arms = g.subgraph(partial(arm, True)), g.subgraph(partial(arm, False))
            g.origin = node.origin
            return branch(g, is_chosen, *arms)
        copies |= _paired(node, _copy(g, node, inputs, copies, depth))
    return [copies.get(y, y) for y in results]


def _arm(
    g: OnnxBuilder, nodes: Sequence[Node[Value]], results: Sequence[Value], copies: Copies, depth: int, is_chosen: bool
) -> list[Value]:
    """The first of the nodes is the selection."""
    selection, *rest = nodes
    old_condition = present(selection.inputs)[-1]
    condition = copies.get(old_condition, old_condition)
    decided = g.constant(np.full(condition.static_shape, is_chosen))
    known = {old_condition: decided} if condition.dtype == BOOL else {}
    inputs = [*(x and copies.get(x, x) for x in selection.inputs[:-1]), decided]
    outputs = _copy(g, selection, inputs, copies, depth)
    return _copied(g, rest, results, {**copies, **known, **_paired(selection, outputs)}, depth)


def _paired(node: Node[Value], outputs: Sequence[Value]) -> dict[Value, Value]:
    return {old: new for old, new in zip(node.outputs, outputs, strict=True) if old is not None}


def _copy(g: OnnxBuilder, node: Node[Value], inputs: list[Value | None], copies: Copies, depth: int) -> list[Value]:
    operands = present(inputs)
    if node.op == "If":
        arms = [node.attributes["then_branch"], node.attributes["else_branch"]]
        emitters = [partial(_copied, g, arm.nodes, arm.outputs, copies, depth) for arm in arms]
        if operands[0].const is not None:
            return emitters[0 if operands[0].const.item() else 1]()
        return branch(g, operands[0], *map(g.subgraph, emitters))
    if node.op == "Compress" and operands[1].const is not None:
        return [constant_selection(g, operands[0], operands[1].const, node.attributes.get("axis"))]
    if node.op.startswith("Scatter") and 0 in (operands[2].known_shape or ()):
        return operands[:1]
    return g.multi(node.op, len(node.outputs), *inputs, **node.attributes)
