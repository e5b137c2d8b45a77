"""The last pass before an ML Program is emitted. It settles each node's form and precision."""

from convert.formats.coreml.mil.settings import Settings
from convert.hub.float16.exponentials import shift_log_sum_exps
from convert.hub.float16.float32 import float32_nodes
from convert.hub.float16.forms import program_forms
from convert.hub.float16.trace import Trace
from translators.builders.coreml.mil import MilBuilder
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Graph, Value


class Precision:
    """`trace` stays None for a float32 program."""

    def __init__(self, g: OnnxBuilder, target: MilBuilder, settings: Settings) -> None:
        self._g, self._target, self._settings = g, target, settings
        self.trace: Trace | None = None

    def settle(self, graph: Graph[Value]) -> Graph[Value]:
        """Is called with the whole model first, and later with each graph into which one node is expanded."""
        whole = self._target.node  # the node that is expanded, if any
        float32 = self._target.float32_nodes
        if self._settings.dtype == FLOAT or whole in float32:
            graph = shift_log_sum_exps(self._g, graph)
            float32.update(graph.all_nodes())
            return graph
        graph = program_forms(self._g, graph, self._settings.keeps)
        # Control flow does not run on the Neural Engine, and counts with floats often enough.
        inner = {node for outer in graph.nodes for subgraph in outer.subgraphs for node in subgraph.all_nodes()}
        float32.update(float32_nodes(graph, inner | set(filter(self._settings.is_float32, graph.nodes))))
        if self.trace and whole:
            self.trace.parts[whole] = graph
        else:
            self.trace = Trace(self._g, graph, float32)
        return graph
