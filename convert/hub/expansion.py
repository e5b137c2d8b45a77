"""What stands for a node that a target, or an older opset, has no operator for."""

from convert.hub.inlining import Importer
from convert.walker import Call, translators_of
from registry import decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Value


class Expansion:
    """A node as simpler ONNX: by its decomposition, or else by ONNX's function body."""

    def __init__(self, g: OnnxBuilder) -> None:
        self._g = g
        self._decomposition = translators_of(decompose, g)
        self._function_body = Importer(g).function_body

    def of(self, call: Call) -> Graph[Value] | None:
        self._g.origin, self._g.node = call.node.origin, call.node
        graph = self._g.subgraph(lambda: self._decomposition(call) or self._function_body(call) or ())
        return graph if graph.outputs else None
