"""Each direction, from a source in memory to a target in memory and the warnings that go with it."""

from collections.abc import Sequence
from pathlib import Path

import onnx

from convert.default_shapes import find_default_shapes
from convert.formats import mil_writer, nn_writer, onnx_reader, onnx_writer
from convert.formats.coreml_description import check_inputs
from convert.interface import InputShapes, Metadata, Port, check_input_shapes
from convert.lowering import Lowering
from convert.mil_import import import_program
from convert.nn_import import NETWORK_KINDS, import_network
from convert.onnx_import import import_graph
from convert.passes.fusion import fuse
from convert.passes.opset import DEFAULT_OPSET, OLDEST_OPSET, change_opset
from convert.passes.precision import float32_nodes
from convert.program_options import ProgramOptions
from registry import ConversionError, onnx_to_mil, onnx_to_nn
from translators.builders.mil import MilBuilder
from translators.builders.mil_limits import OP_SINCE
from translators.builders.nn import NeuralNetworkBuilder
from translators.builders.nn_limits import MAX_RANK
from translators.builders.onnx import OnnxBuilder
from translators.graph import FLOAT, Graph, Value
from translators.nn_weights import Message
from translators.onnx_schema import CURRENT_OPSET


def coreml_to_onnx(
    spec: Message, folder: Path | None, input_shapes: InputShapes | None, function: str | None, opset: int | None = None
) -> tuple[onnx.ModelProto, list[str]]:
    opset = DEFAULT_OPSET if opset is None else opset
    if not isinstance(opset, int) or not OLDEST_OPSET <= opset <= CURRENT_OPSET:
        raise ConversionError(f"target_opset must be a number from {OLDEST_OPSET} to {CURRENT_OPSET}, not {opset!r}")
    g = OnnxBuilder(DEFAULT_OPSET)
    kind = spec.WhichOneof("Type")
    if kind == "mlProgram":
        imported = import_program(g, spec, folder, input_shapes, function)
    elif kind not in NETWORK_KINDS:
        found = f"is of the kind {kind!r}" if kind else "holds no model"
        raise ConversionError(f"this Core ML file {found}; only neural networks and ML Programs can be converted")
    elif function is not None:
        raise ConversionError("only an ML Program has functions, and this model is a neural network")
    else:
        imported = import_network(g, spec, input_shapes)
    graph = change_opset(g, imported.graph, opset)
    model = onnx_writer.write_model(graph, opset, imported.inputs, imported.output_names, imported.metadata)
    if opset < DEFAULT_OPSET:  # older operators also take fewer types
        onnx_writer.check_model(model, f"the model cannot be written at opset {opset}; leave target_opset out")
    return model, list(g.warnings)


class _Source:
    """An ONNX model, imported at the sizes that the caller gave."""

    def __init__(
        self, g: OnnxBuilder, model: onnx.ModelProto, folder: Path | None, input_shapes: InputShapes | None
    ) -> None:
        self._file = onnx_reader.read_model(model, folder)
        given = check_input_shapes(input_shapes, [port.name for port in self._file.inputs])
        self.ports = [port.pinned(given.get(port.name)) for port in self._file.inputs]
        check_inputs(self.ports)
        self.nodes = [node.origin for node in self._file.graph.all_nodes()]
        self.graph = import_graph(g, self._file, self.ports)
        self._emptied = g.emptied

    def interface(self) -> tuple[list[Port], list[tuple[int, ...]], Sequence[str], Metadata]:
        """What a Core ML writer declares: the inputs, their default shapes, the outputs' names and the metadata."""
        defaults = find_default_shapes(self._file, self.ports, self._emptied)
        return self.ports, defaults, self._file.graph.outputs, self._file.metadata


def onnx_to_neural_network(
    model: onnx.ModelProto, folder: Path | None, input_shapes: InputShapes | None
) -> tuple[nn_writer.NeuralNetworkModel, list[str]]:
    g, target = OnnxBuilder(), NeuralNetworkBuilder()
    source, lowering = _Source(g, model, folder, input_shapes), Lowering(g, target, onnx_to_nn, "Core ML", MAX_RANK)
    layers = target.subgraph(
        lambda *blobs: lowering.run(source.graph, blobs), list(map(target.input, source.graph.inputs))
    )
    network = nn_writer.write_model(target, layers, *source.interface())
    return network, [*g.warnings, *target.warnings]


def onnx_to_program(
    model: onnx.ModelProto, folder: Path | None, input_shapes: InputShapes | None, options: ProgramOptions
) -> tuple[mil_writer.ProgramModel, list[str]]:
    # As in Apple's converter, a recurrence is a loop.
    g, target = OnnxBuilder(most_unrolled_steps=1), MilBuilder(options.min_ios, options.dtype)
    source = _Source(g, model, folder, input_shapes)
    options.check_kept([*source.nodes, *(node.origin for node in source.graph.all_nodes())])

    def last_pass(graph: Graph[Value]) -> Graph[Value]:
        graph = fuse(g, graph, options.min_ios >= OP_SINCE["scaled_dot_product_attention"], options.keeps)
        if target.node in target.float32_nodes:
            target.float32_nodes.update(graph.all_nodes())
        elif options.dtype != FLOAT:
            target.float32_nodes.update(float32_nodes(g, graph, options.keeps))
        return graph

    def emit(*inputs: Value) -> list[Value]:
        pairs = zip(inputs, source.graph.inputs, strict=True)
        values = [target.from_input(x, like) for x, like in pairs]
        return Lowering(g, target, onnx_to_mil, "Core ML", MAX_RANK, last_pass).run(source.graph, values)

    ops = target.subgraph(emit, [target.input(x) for x in source.graph.inputs])
    program = mil_writer.write_model(target, ops, *source.interface())
    return program, [*g.warnings, *target.warnings]
