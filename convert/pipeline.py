"""Each direction, from a source in memory to a target in memory and the warnings that go with it."""

from pathlib import Path

import onnx

from convert.default_shapes import find_default_shapes
from convert.formats import nn_writer, onnx_reader, onnx_writer
from convert.interface import InputShapes, check_input_shapes
from convert.lowering import Lowering
from convert.nn_import import import_network
from convert.onnx_import import import_graph
from convert.passes.opset import DEFAULT_OPSET, OLDEST_OPSET, change_opset
from registry import ConversionError, onnx_to_nn
from translators.builders.nn import NeuralNetworkBuilder
from translators.builders.nn_limits import MAX_RANK
from translators.builders.onnx import OnnxBuilder
from translators.nn_weights import Message
from translators.onnx_schema import CURRENT_OPSET


def neural_network_to_onnx(
    spec: Message, input_shapes: InputShapes | None, opset: int | None = None
) -> tuple[onnx.ModelProto, list[str]]:
    opset = DEFAULT_OPSET if opset is None else opset
    if not isinstance(opset, int) or not OLDEST_OPSET <= opset <= CURRENT_OPSET:
        raise ConversionError(f"target_opset must be a number from {OLDEST_OPSET} to {CURRENT_OPSET}, not {opset!r}")
    g = OnnxBuilder(DEFAULT_OPSET)
    imported = import_network(g, spec, input_shapes)
    graph = change_opset(g, imported.graph, opset)
    model = onnx_writer.write_model(graph, opset, imported.inputs, imported.output_names, imported.metadata)
    if opset < DEFAULT_OPSET:  # older operators also take fewer types
        onnx_writer.check_model(model, f"the model cannot be written at opset {opset}; leave target_opset out")
    return model, list(g.warnings)


def onnx_to_neural_network(
    model: onnx.ModelProto, folder: Path | None, input_shapes: InputShapes | None
) -> tuple[nn_writer.NeuralNetworkModel, list[str]]:
    source = onnx_reader.read_model(model, folder)
    given = check_input_shapes(input_shapes, [port.name for port in source.inputs])
    ports = [port.pinned(given.get(port.name)) for port in source.inputs]
    nn_writer.check_inputs(ports)
    g, target = OnnxBuilder(), NeuralNetworkBuilder()
    graph = import_graph(g, source, ports)
    emptied = g.emptied
    layers = Lowering(g, target, onnx_to_nn, "Core ML", MAX_RANK).run(graph, [target.input(x) for x in graph.inputs])
    defaults = find_default_shapes(source, ports, emptied)
    network = nn_writer.write_model(target, layers, ports, defaults, source.graph.outputs, source.metadata)
    return network, [*g.warnings, *target.warnings]
