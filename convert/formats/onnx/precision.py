"""`--precision` and `--io-precision` for an ONNX target."""

import numpy as np

from convert.formats.onnx.retyping import Retyping
from convert.formats.onnx.runtime_faults import failing_in_float16, gather_layer_norms
from convert.hub.float16.float32 import float32_nodes
from convert.hub.float16.forms import stable_forms
from convert.hub.float16.kept import Kept
from convert.hub.float16.slots import has_precision
from convert.hub.float16.trace import Trace
from convert.hub.model import Imported
from convert.options.declared import Options
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DOUBLE, FLOAT, HALF, DType, Graph, Node, Value, present


class Precision:
    """`trace` stays None unless float16 is asked for."""

    def __init__(self, g: OnnxBuilder, model: Imported, options: Options) -> None:
        self._g, self._options = g, options
        self._is_half = options.precision == "float16"
        if options.is_given("keep_float32") and not self._is_half and options.quantize is None:
            g.warn("--keep-float32 has no effect on an ONNX target without --precision float16")
        self._kept = Kept(options, [model])
        self.trace: Trace | None = None

    def in_stable_forms(self, graph: Graph[Value]) -> Graph[Value]:
        if not self._is_half:
            return graph
        graph = gather_layer_norms(self._g, graph, self._kept.is_named)
        # A runtime that lacks a float16 kernel computes in float32, as onnxruntime often does on the CPU.
        return stable_forms(self._g, graph, self._kept.is_named, may_run_in_float32=True)

    def retyped(self, graph: Graph[Value], opset: int) -> Graph[Value]:
        precision, ports = self._options.precision, self._options.io_precision
        if precision is None and ports is None:
            return graph
        float32 = set(graph.all_nodes())
        if self._is_half:
            given = set(filter(self._kept.is_float32, graph.all_nodes()))
            float32 = float32_nodes(graph, given | _between_quantizers(graph) | failing_in_float16(graph))
            self.trace = Trace(self._g, graph, {*float32}, opset=opset)

        def type_of(node: Node[Value]) -> DType | None:
            if node not in float32:
                return HALF
            types = {x.dtype for x in present([*node.inputs, *node.outputs])}
            return None if precision is None or DOUBLE in types else FLOAT

        return Retyping(self._g, opset, type_of).of(graph, None if ports is None else np.dtype(ports))


def _between_quantizers(graph: Graph[Value]) -> set[Node[Value]]:
    """A runtime computes these in integers, unless a Cast comes between them and their quantizers."""
    quantized = {node.inputs[0] for node in graph.all_nodes() if node.op == "QuantizeLinear"}

    def is_dequantized(x: Value) -> bool:
        return x.const is not None or (x.producer is not None and x.producer.op == "DequantizeLinear")

    last = (node for node in graph.all_nodes() if not quantized.isdisjoint(node.outputs))
    return {node for node in last if all(map(is_dequantized, filter(has_precision, present(node.inputs))))}
