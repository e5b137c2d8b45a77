"""To ONNX."""

from convert.formats import onnx_writer
from convert.hub import Exported, Imported, Load
from convert.options import Options
from convert.passes.dead_code import remove_dead_code
from convert.passes.opset import DEFAULT_OPSET, OLDEST_OPSET, change_opset
from convert.passes.shared_weights import share_weights
from convert.passes.sizes import merge_sizes
from convert.passes.transposes import cancel_transposes
from convert.refusals import raise_problems
from registry import ConversionError, UnknownShape
from translators.builders.onnx import OnnxBuilder
from translators.builders.onnx_ml import zip_map
from translators.graph import FLOAT
from translators.onnx_schema import CURRENT_OPSET


def export(load: Load, options: Options) -> Exported:
    opset = DEFAULT_OPSET if options.opset is None else options.opset
    if not isinstance(opset, int) or not OLDEST_OPSET <= opset <= CURRENT_OPSET:
        raise ConversionError(f"the opset must be a number from {OLDEST_OPSET} to {CURRENT_OPSET}, not {opset!r}")
    g = OnnxBuilder(DEFAULT_OPSET)
    imported = load(g)
    raise_problems(imported.graph)
    for name, y in zip(imported.output_names, imported.graph.outputs, strict=True):
        if y.known_shape is None:
            raise ConversionError(f"the rank of output {name!r} is not known before run time; {UnknownShape.remedy}")
    if options.zipmap:
        _zip_probabilities(g, imported)
    graph = change_opset(g, remove_dead_code(cancel_transposes(g, merge_sizes(imported.graph))), opset)
    graph = share_weights(g, graph)
    model = onnx_writer.write_model(graph, opset, imported.inputs, imported.output_names, imported.metadata)
    if opset < DEFAULT_OPSET:  # older operators also take fewer types
        onnx_writer.check_model(model, f"the model cannot be written at opset {opset}; leave the opset out")
    return Exported(model, imported, graph, list(g.warnings))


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
