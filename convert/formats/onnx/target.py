"""To ONNX."""

from convert.formats.onnx import writer
from convert.formats.onnx.compress import opset_for_weights, quantize, store_weights
from convert.formats.onnx.model import target_files
from convert.formats.onnx.opset import DEFAULT_OPSET, NEWEST_RUNNABLE_OPSET, at_opset
from convert.formats.onnx.outline import interface
from convert.formats.onnx.precision import Precision
from convert.formats.onnx.shared_weights import share_weights
from convert.formats.onnx.source import OnnxSource
from convert.hub.compression.growth import growth_warnings
from convert.hub.compression.plan import Plan
from convert.hub.float16.kept import Kept
from convert.hub.model import Exported, Imported, Load, Source
from convert.hub.passes.sizes import merge_sizes
from convert.hub.passes.transposes import cancel_transposes
from convert.options.declared import Options
from convert.refusals import raise_problems
from registry import ConversionError, UnknownShape
from translators.builders.onnx.builder import OnnxBuilder
from translators.builders.onnx.ml import zip_map
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import FLOAT

__all__ = ["export", "target_files"]


def export(load: Load, options: Options) -> Exported:
    g = OnnxBuilder()
    imported = load(g)
    raise_problems(imported.graph)
    for name, y in zip(imported.output_names, imported.graph.outputs, strict=True):
        if y.known_shape is None:
            raise ConversionError(f"the rank of output {name!r} is not known before run time; {UnknownShape.remedy}")
    if options.zipmap:
        _zip_probabilities(g, imported)
    wanted = options.opset or default_opset(load.source)
    precision = Precision(g, imported, options)
    graph = precision.in_stable_forms(remove_dead_code(cancel_transposes(g, merge_sizes(imported.graph))))
    plan = Plan([imported], options)
    quantize(g, graph, plan, Kept(options, [imported]).is_named, in_float16=options.precision == "float16")
    if options.opset is None and (needed := opset_for_weights(graph)) > wanted:
        g.warn(f"the model is written at opset {needed}, whose DequantizeLinear takes its compressed weights")
        wanted = needed
    graph, opset = at_opset(g, graph, wanted, may_rise=options.opset is None)
    if opset != wanted:
        g.warn(f"the model is written at opset {opset}, since opset {wanted} cannot express it")
    graph = precision.retyped(share_weights(g, graph), opset)
    store_weights(g, graph, opset, plan)
    model = writer.write_model(graph, opset, imported.inputs, imported.outputs, imported.metadata)
    if opset < DEFAULT_OPSET:
        writer.check_model(model, f"the model cannot be written at opset {opset}; leave the opset out")
    warnings = [*g.warnings, *growth_warnings(g.stocks, float_bytes=2 if options.precision == "float16" else 4)]
    compression = plan.result(model.byte_size()) if plan.scheme else None
    ports = interface(model.outline)
    return Exported(model, ports, imported, graph, warnings, compression=compression, trace=precision.trace)


def default_opset(source: Source) -> int:
    own = source.opset if isinstance(source, OnnxSource) else DEFAULT_OPSET
    return min(max(own, DEFAULT_OPSET), NEWEST_RUNNABLE_OPSET)


def _zip_probabilities(g: OnnxBuilder, imported: Imported) -> None:
    """Makes them a list of dictionaries, one for each sample."""
    classifier, graph = imported.classifier, imported.graph
    if classifier is None or classifier.probabilities not in imported.output_names:
        raise ConversionError(
            "zipmap (--zipmap) is for a classifier's probabilities, and the model has no such output; "
            "--labels makes a classifier"
        )
    outputs, position = list(graph.outputs), imported.output_names.index(classifier.probabilities)
    g.origin = ("output", classifier.probabilities)
    scores, labels = outputs[position], classifier.labels
    tail = g.subgraph(lambda: [zip_map(g, g.cast(g.Reshape(scores, [-1, len(labels)]), FLOAT), labels)])
    graph.nodes += tail.nodes
    outputs[position] = tail.outputs[0]
    graph.outputs = outputs
