"""To a Core ML NeuralNetwork."""

from functools import partial

from convert.formats.coreml.description import check_inputs, check_lists
from convert.formats.coreml.device.warnings import forms_without_twin
from convert.formats.coreml.nn import writer
from convert.formats.coreml.nn.compress import compress
from convert.formats.coreml.outline import written_interface
from convert.formats.coreml.scaling import take_scalers
from convert.hub.compression.growth import growth_warnings
from convert.hub.compression.plan import Plan
from convert.hub.float16.forms import network_forms
from convert.hub.lowering import Lowering
from convert.hub.model import Exported, Imported
from convert.hub.sizes.declared import declare_sizes
from convert.options.declared import Options
from registry import onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.builders.coreml.nn_limits import MAX_RANK
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import present
from translators.ir.packed import PackedWeight


def export_network(g: OnnxBuilder, imported: Imported, options: Options) -> Exported:
    """`g` must be the builder that built `imported`."""
    check_inputs(imported.inputs)
    check_lists(imported.inputs, ios=14)
    plan = Plan([imported], options)
    if plan.scheme is None:
        writer.check_size(_least_bytes(imported, 2 if options.precision == "float16" else 4))
    target = NeuralNetworkBuilder()
    defaults = declare_sizes(imported, g.warn)
    for port in imported.inputs:
        if port.role == "state":
            target.warn(f"the state {port.name!r} becomes an input and an output: only a .mlpackage has states")
    scalers = take_scalers(imported)
    lowering = Lowering(g, target, onnx_to_nn, "Core ML", MAX_RANK, partial(network_forms, g))
    layers = target.subgraph(
        lambda *blobs: lowering.run(imported.graph, blobs), list(map(target.input, imported.graph.inputs))
    )
    compress(layers, plan, with_float16=options.precision == "float16")
    network = writer.write_model(target, layers, imported, defaults, scalers)
    warnings = [*g.warnings, *target.warnings, *forms_without_twin(layers, is_program=False)]
    warnings += growth_warnings(g.stocks, float_bytes=4)
    compression = plan.result(network.byte_size())
    ports = written_interface(network.outline, imported)
    return Exported(network, ports, imported, layers, warnings, network.min_ios, [], compression)


def _least_bytes(model: Imported, float_bytes: int) -> int:
    """Returns a lower bound for the size of the weights. Those that arrive narrower than floats may stay so."""
    constants = {x for node in model.graph.all_nodes() for x in present(node.inputs)}
    arrays = [x.const for x in constants if x.const is not None]
    return sum(
        array.stored_bytes() if isinstance(array, PackedWeight) else array.size * min(array.itemsize, float_bytes)
        for array in arrays
    )
