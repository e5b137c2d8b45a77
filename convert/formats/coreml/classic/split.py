"""Splits a graph into runs of nodes that alternate between classical models and networks, with few networks."""

from collections import defaultdict
from functools import partial

from convert.formats.coreml.classic.classifiers import CLASSIFY
from convert.walker import Call, translators_of
from registry import Unsupported, onnx_to_classic
from translators.analysis.schema import ML
from translators.builders.coreml.classic import PipelineBuilder, is_one_sample
from translators.ir.dims import is_static
from translators.ir.graph import STRING, Graph, Node, Value, present


def reads(node: Node[Value]) -> list[Value]:
    """The run-time values that a node takes from the graph that it is in."""
    nodes = list(Graph([], [node], []).all_nodes())
    graphs = [graph for inner in nodes for graph in inner.subgraphs]
    own = {*(x for graph in graphs for x in graph.inputs), *(y for inner in nodes for y in inner.outputs)}
    values = [*(x for inner in nodes for x in present(inner.inputs)), *(y for graph in graphs for y in graph.outputs)]
    return [x for x in dict.fromkeys(values) if x.const is None and x not in own]


def is_flat(x: Value) -> bool:
    return x.rank <= 2 and is_one_sample(x)


def split_stages(graph: Graph[Value]) -> list[list[Node[Value]]]:
    """The runs at even positions are for classical models. Any may be empty."""
    classical = _classical_nodes(graph)
    levels: dict[Value | None, int] = defaultdict(int)
    runs: dict[int, list[Node[Value]]] = defaultdict(list)
    for node in graph.nodes:
        level = max((levels[x] for x in reads(node)), default=0)
        is_classical_level = level % 2 == 0
        if is_classical_level != (node in classical):
            level += 1
        # A network has at most one classifier.
        while node.op == CLASSIFY and any(other.op == CLASSIFY for other in runs[level]):
            level += 2
        runs[level].append(node)
        levels |= dict.fromkeys(present(node.outputs), level)
    return [runs[level] for level in range(max(runs, default=0) + 1)]


def _classical_nodes(graph: Graph[Value]) -> set[Node[Value]]:
    """Returns the nodes that become classical models. A tensor operator that is next to a network joins that."""
    needed = {node for node in graph.nodes if _needs_a_stage(node)}
    chosen = set(needed)
    flat = {x for x in graph.inputs if is_flat(x)}
    for node in graph.nodes:
        if node in needed or (flat.issuperset(reads(node)) and _can_be_a_stage(node)):
            chosen.add(node)
            flat.update(present(node.outputs))
    for_networks: set[Value] = set()
    for node in reversed(graph.nodes):
        if node not in needed and not for_networks.isdisjoint(node.outputs):
            chosen.discard(node)
        if node not in chosen:
            for_networks.update(reads(node))
    return chosen


def _needs_a_stage(node: Node[Value]) -> bool:
    has_text = any(x.dtype == STRING for x in present([*node.inputs, *node.outputs]))
    return node.op.startswith(ML) or (has_text and node.op != CLASSIFY)


def _can_be_a_stage(node: Node[Value]) -> bool:
    if not all(y.known_shape is not None and is_static(y.shape) and 0 not in y.shape for y in present(node.outputs)):
        return False
    trial = PipelineBuilder()
    translate = partial(translators_of(onnx_to_classic, trial), Call(node, node.inputs, node.attributes))
    try:
        return bool(trial.subgraph(lambda: translate() or ()).outputs)
    except Unsupported:  # the network takes it, or says why not
        return False
