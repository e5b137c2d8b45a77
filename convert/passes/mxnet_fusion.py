"""Copies that keep MXNet's MKL-DNN builds from merging two operators where that changes the numbers.

On binding, they merge a layer with the activation that reads it. Other readers of a dense layer then get the activated
result, and so does the caller if the layer's own result is an output.
"""

from collections import Counter

from translators.builders.mxnet import MxnetBuilder
from translators.graph import Graph, Node, Value

_LAYERS = {"BatchNorm", "Convolution", "FullyConnected"}
_MERGED_INTO_LAYERS = {"Activation", "BatchNorm", "LeakyReLU", "abs", "clip", "exp", "sqrt", "square"}


def prevent_wrong_fusion(g: MxnetBuilder, graph: Graph[Value]) -> None:
    readers, outputs = Counter(x for node in graph.nodes for x in node.inputs), set(graph.outputs)
    nodes: list[Node[Value]] = []
    for node in graph.nodes:
        x = node.inputs[0] if node.op in _MERGED_INTO_LAYERS else None
        layer = x.producer.op if x and x.producer else None
        if x and layer in _LAYERS and (x in outputs or (layer == "FullyConnected" and readers[x] > 1)):
            g.origin = node.origin
            copying = g.subgraph(lambda source: [g.copy(source)], [x])
            nodes += copying.nodes
            node.inputs[0] = copying.outputs[0]
        nodes.append(node)
    graph.nodes = nodes
