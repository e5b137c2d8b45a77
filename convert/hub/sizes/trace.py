"""One pass over a built graph, which gives each size as a formula and gathers what the nodes ask of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from convert.hub.sizes import formula as f
from convert.hub.sizes.conditions import Conditions
from convert.hub.sizes.contents import follow_contents, span_of_input
from convert.hub.sizes.facts import Facts, Step
from convert.hub.sizes.formula import UNKNOWN, Term
from convert.hub.sizes.layer_rules import LAYER_RULES
from convert.hub.sizes.tensor_rules import TENSOR_RULES
from convert.walker import faults_reported
from registry import Invalid
from translators.ir.dims import Dim
from translators.ir.graph import Graph, Node, Value, is_integer, present

_RULES = TENSOR_RULES | LAYER_RULES


def trace(graph: Graph[Value], input_sizes: Mapping[Dim, Term], conditions: Conditions) -> Facts:
    facts = Facts(conditions, dict(input_sizes))
    facts.spans |= {x: span for x in graph.inputs if (span := span_of_input(facts, x))}
    with faults_reported():
        _trace_graph(facts, graph)
    return facts


def _trace_graph(facts: Facts, graph: Graph[Value]) -> None:
    for node in graph.nodes:
        facts.conditions.node = node.origin[1]
        if node.problem:
            continue
        if node.op == "If":
            _trace_branches(facts, node)
        elif node.op == "Loop":
            _trace_loop(facts, node)
        elif all(x.known_shape is not None and not x.guessed for x in present([*node.inputs, *node.outputs])):
            with suppress(Invalid):  # such as an axis out of range, which lowering reports with the node's name
                _trace_node(facts, node)


def _trace_node(facts: Facts, node: Node[Value]) -> None:
    if facts.take_elements(node):  # most nodes of an export only move sizes about
        return
    step = Step(facts, node)
    if node.op in _RULES and (shape := _RULES[node.op](step)) is not None:
        for y in present(node.outputs):
            _learn(facts, y, shape)
    follow_contents(step)


def _learn(facts: Facts, y: Value, shape: Sequence[Term]) -> None:
    for size in facts.learn(y, shape):
        if not is_integer(y.dtype):  # Core ML cannot hold an empty tensor
            facts.conditions.prefer(f.at_most(1, size))


def _trace_branches(facts: Facts, node: Node[Value]) -> None:
    conditions, arms = facts.conditions, [node.attributes[name] for name in ("then_branch", "else_branch")]
    entries = facts.entries(present(node.inputs)[0])
    choice = UNKNOWN if entries is None or entries.size != 1 else entries.item()
    needs = []
    for arm in arms:
        with conditions.branch() as required:
            _trace_graph(facts, arm)
        needs.append(required)
    conditions.node = node.origin[1]
    if choice is UNKNOWN:
        can_run = [f.all_of(required) for required in needs]
        conditions.require(f.either(*can_run), "sizes at which one of its branches can run")
        conditions.prefer(can_run[0])
        conditions.prefer(can_run[1])
    else:
        for is_skipped, required in zip((1 - choice, choice), needs, strict=True):
            for condition, need in required.items():
                conditions.node = need.node
                conditions.require(f.either(is_skipped, condition), need.text)
    for y, a, b in zip(node.outputs, arms[0].outputs, arms[1].outputs, strict=True):
        if y is not None and y.known_shape is not None and not y.guessed:
            facts.learn(y, [f.where(choice, *pair) for pair in zip(facts.shape(a), facts.shape(b), strict=True)])


def _trace_loop(facts: Facts, node: Node[Value]) -> None:
    """The body may never run, so its needs are only preferred."""
    with facts.conditions.branch() as required:
        _trace_graph(facts, node.attributes["body"])
    for condition in required:
        facts.conditions.prefer(condition)
