"""A state that packs the caches of many layers, updated a layer at a time as Apple's converter does."""

from collections.abc import Container
from typing import NamedTuple

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, present
from translators.ir.match import Constant, Either, Op, made_by, match

_LAYER = Either(Op("Slice", "state", Constant("index")), "state")


class _Write(NamedTuple):
    node: Node[Value]
    state: Value
    layer: int


def update_in_place(g: OnnxBuilder, graph: Graph[Value], states: Container[Value]) -> Graph[Value]:
    """Returns a graph that writes each layer straight into its state. `graph` is left as it is.

    The hub takes each layer out of the state, writes to it, and joins them all again.
    """
    writes: dict[Node[Value], _Write] = {}
    state_of: dict[Value, Value] = {}
    for y in graph.outputs:
        for write in _writes_of_all_layers(y, states):
            writes[write.node] = write
            state_of[y] = write.state
    if not writes:
        return graph
    latest = {state: state for state in state_of.values()}
    nodes = []
    for node in graph.nodes:
        if node in writes:
            _, state, layer = writes[node]
            before = latest[state]
            latest[state] = g.variable(state.dtype, state.shape)
            outputs = [node.outputs[0], latest[state]]
            node = Node("UpdateState", [before, *node.inputs[1:]], outputs, {"layer": layer}, node.origin)
        nodes.append(node)
    return Graph(graph.inputs, nodes, [latest[state_of[y]] if y in state_of else y for y in graph.outputs])


def _writes_of_all_layers(y: Value, states: Container[Value]) -> list[_Write]:
    """Returns nothing unless `y` joins the written layers of one state, in their order."""
    joined = made_by(y, "Concat")
    parts = present(joined.inputs) if joined else [y]
    writes: list[_Write] = []
    for position, part in enumerate(parts):
        write = _written_layer(part, states)
        if write is None or write.layer != position or (writes and write.state is not writes[0].state):
            return []
        writes.append(write)
    return writes


def _written_layer(x: Value, states: Container[Value]) -> _Write | None:
    scatter = made_by(x, "TensorScatter")
    if scatter is None:
        return None
    found = match(_LAYER, scatter.inputs[0])
    if not found or found["state"] not in states:
        return None
    layer = int(found.number("index")) if found.get("index") else 0
    return _Write(scatter, found["state"], layer)
