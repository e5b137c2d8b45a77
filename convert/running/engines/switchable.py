"""A float16 target on onnxruntime, with a switch for each of the source's nodes that turns its rounding on or off."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import helper

from convert.formats.onnx.opset import DEFAULT_OPSET, at_opset
from convert.formats.onnx.retyping import Retyping
from convert.formats.onnx.writer import write_model
from convert.hub.float16.kept import Origin
from convert.hub.float16.numbers import MOVERS
from convert.hub.float16.slots import float_slots, has_precision
from convert.hub.float16.trace import Trace
from convert.hub.interface import Metadata, Port
from convert.running.engines.base import Arrays
from convert.running.engines.onnxruntime import Session
from registry import Array
from translators.analysis.schema import CURRENT_OPSET, RANDOM
from translators.ir.graph import BOOL, DOUBLE, FLOAT, HALF, DType, Graph, Node, Value, present

_QUANTIZERS = {"DynamicQuantizeLinear", "QuantizeLinear"}
_SWITCHES = "model-convert switches"


class Switchable:
    """It takes `trace` apart. `origins` are the nodes that compute in float16, in running order.

    One model serves every trial, so that a large one is written and loaded only once.
    """

    def __init__(self, trace: Trace, inputs: Sequence[Port], folder: Path) -> None:
        self._trace, self._g = trace, trace.g
        self._path = folder / "switchable.onnx"
        self._switches = self._g.variable(BOOL, None)
        self._positions: dict[Origin, int] = {}
        self._narrowing = set[Node[Value]]()
        # For each rounded tensor of the main graph, the nodes that round it as they read or write it.
        self._readers: dict[Value, set[Origin]] = {}
        graph = self._with_rounding(trace.flat_graph(), is_main=True)
        self.origins = list(self._positions)
        self._switches.known_shape = (len(self.origins),)
        self._inputs = [*inputs, Port.of(_SWITCHES, self._switches)]
        self._output_count = len(graph.outputs)
        self._is_random = any(node.op in RANDOM for node in graph.all_nodes())
        self.is_quantized = any(node.op in _QUANTIZERS for node in graph.all_nodes())
        self._write(graph)
        self._session: Session | None = None

    def run(self, feeds: Arrays, in_float32: Collection[Origin]) -> list[Array]:
        return self._run(feeds, in_float32)[: self._output_count]

    def peaks(self, feeds: Arrays) -> Iterator[tuple[float, set[Origin]]]:
        """Yields the largest magnitude of each tensor that would be rounded, with the nodes that would round it."""
        peaks = self._run(feeds, set(self.origins))[self._output_count :]
        return zip(map(float, peaks), self._readers.values(), strict=True)

    def close(self) -> None:
        self._session = None

    def _run(self, feeds: Arrays, in_float32: Collection[Origin]) -> list[Array]:
        self._session = self._session or Session(self._path, restarts=self._is_random)
        switches = np.array([origin not in in_float32 for origin in self.origins], bool)
        return self._session.run({**feeds, _SWITCHES: switches})

    def _with_rounding(self, graph: Graph[Value], is_main: bool = False) -> Graph[Value]:
        rounded: dict[Value, Value] = {}

        def switched(x: Value, node: Node[Value], result: Value | None = None) -> Value:
            if is_main:
                self._readers.setdefault(result or x, set()).add(node.origin)
            if x not in rounded:
                narrow = self._cast(x, HALF)
                rounded[x] = self._cast(narrow, x.dtype)
                self._narrowing.update(present([narrow.producer]))
            position = self._g.value(self._positions.setdefault(node.origin, len(self._positions)))
            is_on = self._emit("Gather", [self._switches, position], self._g.variable(BOOL, ()))
            return self._emit("Where", [is_on, rounded[x], x], result or self._g.variable(x.dtype, x.known_shape))

        def emit(*_: Value) -> Sequence[Value]:
            for node in graph.nodes:
                attributes = {
                    k: self._with_rounding(x) if isinstance(x, Graph) else x for k, x in node.attributes.items()
                }
                copy = replace(node, inputs=list(node.inputs), outputs=list(node.outputs), attributes=attributes)
                if node.op in RANDOM:
                    attributes.setdefault("seed", 0)
                self._g.origin = node.origin
                slots = float_slots(node, self._trace.opset or CURRENT_OPSET)
                is_half = node not in self._trace.float32
                for position, x in enumerate(node.inputs):
                    if is_half and x and position in slots.inputs:
                        copy.inputs[position] = switched(x, node)
                self._g.record(copy)
                for position, y in enumerate(node.outputs):
                    if is_half and y and position in slots.outputs and node.op not in MOVERS:
                        copy.outputs[position] = exact = replace(y, name="", producer=copy)
                        switched(exact, node, y)
            return graph.outputs

        return self._g.subgraph(emit, graph.inputs)

    def _write(self, graph: Graph[Value]) -> None:
        measures = self._g.subgraph(lambda: list(map(self._peak, self._readers)))
        graph = Graph(
            [*graph.inputs, self._switches], graph.nodes + measures.nodes, [*graph.outputs, *measures.outputs]
        )
        if (opset := self._trace.opset) is None:
            graph, opset = at_opset(self._g, graph, DEFAULT_OPSET, may_rise=True)
        graph = Retyping(self._g, opset, self._type_of).of(graph)
        outputs = [Port.of(f"output {position}", y) for position, y in enumerate(graph.outputs)]
        write_model(graph, opset, self._inputs, outputs, Metadata()).save(self._path)

    def _type_of(self, node: Node[Value]) -> DType | None:
        """A source's own float16 is widened, so that only the switches round."""
        types = {x.dtype for x in present([*node.inputs, *node.outputs]) if has_precision(x)}
        return None if node in self._narrowing or DOUBLE in types else FLOAT

    def _peak(self, x: Value) -> Value:
        sizes = self._emit("Abs", [x], self._g.variable(x.dtype, x.known_shape))
        return self._cast(self._emit("ReduceMax", [sizes], self._g.variable(x.dtype, ()), keepdims=0), DOUBLE)

    def _cast(self, x: Value, dtype: DType) -> Value:
        y = self._g.variable(dtype, x.known_shape)
        return self._emit("Cast", [x], y, to=helper.np_dtype_to_tensor_dtype(dtype))

    def _emit(self, op: str, inputs: list[Value], y: Value, **attributes: int) -> Value:
        """Nothing is folded, which would copy the weights."""
        self._g.attach(op, inputs, [y], attributes)
        return y


@contextmanager
def opened(trace: Trace, inputs: Sequence[Port]) -> Iterator[Switchable]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model = Switchable(trace, inputs, Path(folder))
        try:
            yield model
        finally:
            model.close()
