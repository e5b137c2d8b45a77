"""Copies that keep MXNet's MKL-DNN builds from merging two operators where that changes the numbers.

On binding, they merge a layer with the activation that reads it. Other readers of a dense layer then get the activated
result, and so does the caller if the layer's own result is an output.
"""

from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.graph import Graph, Node, Value
from translators.ir.match import Matcher, made_by

_LAYERS = {"BatchNorm", "Convolution", "FullyConnected"}
_MERGED_INTO_LAYERS = {"Activation", "BatchNorm", "LeakyReLU", "abs", "clip", "exp", "sqrt", "square"}


def prevent_wrong_fusion(g: MxnetBuilder, graph: Graph[Value]) -> None:
    uses = Matcher(graph).uses
    outputs = set(graph.outputs)
    nodes: list[Node[Value]] = []
    for node in graph.nodes:
        x = node.inputs[0] if node.op in _MERGED_INTO_LAYERS else None
        layer = made_by(x, _LAYERS)
        if x and layer and (x in outputs or (layer.op == "FullyConnected" and uses[x] > 1)):
            g.origin = node.origin
            copying = g.subgraph(lambda source: [g.copy(source)], [x])
            nodes += copying.nodes
            node.inputs[0] = copying.outputs[0]
        nodes.append(node)
    graph.nodes = nodes
