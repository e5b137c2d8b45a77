"""To a Core ML NeuralNetwork."""

from convert.exporters.default_shapes import find_default_shapes
from convert.exporters.lowering import Lowering
from convert.formats import nn_writer
from convert.formats.coreml_description import check_inputs
from convert.hub import Exported, Imported, Load
from convert.options import Options
from registry import onnx_to_nn
from translators.builders.nn import NeuralNetworkBuilder
from translators.builders.nn_limits import MAX_RANK
from translators.builders.onnx import OnnxBuilder


def export_network(g: OnnxBuilder, imported: Imported, load: Load, options: Options) -> Exported:
    """`g` built `imported`. `load` builds it again, in the search for default sizes."""
    del options
    check_inputs(imported.inputs)
    target, emptied = NeuralNetworkBuilder(), g.emptied
    lowering = Lowering(g, target, onnx_to_nn, "Core ML", MAX_RANK)
    layers = target.subgraph(
        lambda *blobs: lowering.run(imported.graph, blobs), list(map(target.input, imported.graph.inputs))
    )
    defaults = find_default_shapes(load, imported, emptied)
    network = nn_writer.write_model(target, layers, imported.inputs, defaults, imported.output_names, imported.metadata)
    return Exported(network, imported, layers, [*g.warnings, *target.warnings], network.min_ios)
