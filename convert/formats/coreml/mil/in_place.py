"""A state that packs the caches of many layers, updated a layer at a time as Apple's converter does."""

from collections.abc import Container

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, present
from translators.ir.match import Constant, Either, Op, made_by, match

_LAYER = Either(Op("Slice", "state", Constant("index")), "state")


def update_in_place(g: OnnxBuilder, graph: Graph[Value], states: Container[Value]) -> Graph[Value]:
    """The hub takes each layer out of the state, writes to it, and joins them all again. `graph` is left as it is."""
    writes: dict[Node[Value], tuple[Value, int]] = {}
    state_of: dict[Value, Value] = {}
    for y in graph.outputs:
        joined = made_by(y, "Concat")
        layers = [_written_layer(x, states) for x in (present(joined.inputs) if joined else [y])]
        if layers[0] and [layer and layer[1:] for layer in layers] == [(layers[0][1], i) for i in range(len(layers))]:
            writes |= {layer[0]: layer[1:] for layer in layers if layer}
            state_of[y] = layers[0][1]
    if not writes:
        return graph
    latest, nodes = {state: state for state in state_of.values()}, []
    for node in graph.nodes:
        if node in writes:
            state, index = writes[node]
            before, latest[state] = latest[state], g.variable(state.dtype, state.shape)
            outputs = [node.outputs[0], latest[state]]
            node = Node("UpdateState", [before, *node.inputs[1:]], outputs, {"layer": index}, node.origin)
        nodes.append(node)
    return Graph(graph.inputs, nodes, [latest[state_of[y]] if y in state_of else y for y in graph.outputs])


def _written_layer(x: Value, states: Container[Value]) -> tuple[Node[Value], Value, int] | None:
    write = made_by(x, "TensorScatter")
    found = write and match(_LAYER, write.inputs[0])
    if not write or not found or found["state"] not in states:
        return None
    return write, found["state"], int(found.number("index")) if found.get("index") else 0
