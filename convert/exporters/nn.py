"""To a Core ML NeuralNetwork."""

from convert.compression.nn import compress
from convert.compression.plan import Plan, Scheme
from convert.exporters.flexible import default_shapes
from convert.exporters.lowering import Lowering
from convert.formats import nn_writer
from convert.formats.coreml_description import check_inputs, check_lists
from convert.hub import Exported, Imported, Load
from convert.options import Options
from registry import onnx_to_nn
from translators.builders.nn import NeuralNetworkBuilder
from translators.builders.nn_limits import MAX_RANK
from translators.builders.onnx import OnnxBuilder
from translators.graph import present


def export_network(g: OnnxBuilder, imported: Imported, load: Load, options: Options) -> Exported:
    """`g` built `imported`. `load` builds it again, in the search for default sizes."""
    check_inputs(imported.inputs)
    check_lists(imported.inputs, ios=14)
    plan = Plan(imported, Scheme.of(options.quantize))
    if plan.scheme is None:
        bytes_each = 1 if plan.arrives_quantized else 2 if options.precision == "float16" else 4
        nn_writer.check_size(_weight_count(imported) * bytes_each)
    target, emptied = NeuralNetworkBuilder(), g.emptied
    lowering = Lowering(g, target, onnx_to_nn, "Core ML", MAX_RANK)
    layers = target.subgraph(
        lambda *blobs: lowering.run(imported.graph, blobs), list(map(target.input, imported.graph.inputs))
    )
    defaults = default_shapes(load, imported, emptied)
    compress(layers, plan, with_float16=options.precision == "float16")
    network = nn_writer.write_model(target, layers, imported, defaults)
    warnings = [*g.warnings, *target.warnings]
    return Exported(network, imported, layers, warnings, network.min_ios, compression=plan.result(network.byte_size()))


def _weight_count(model: Imported) -> int:
    constants = {x for node in model.graph.all_nodes() for x in present(node.inputs)}
    return sum(x.const.size for x in constants if x.const is not None)
