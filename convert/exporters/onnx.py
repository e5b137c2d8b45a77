"""To ONNX."""

from convert.formats import onnx_writer
from convert.hub import Exported, Load
from convert.options import Options
from convert.passes.dead_code import remove_dead_code
from convert.passes.opset import DEFAULT_OPSET, OLDEST_OPSET, change_opset
from convert.passes.transposes import cancel_transposes
from convert.refusals import raise_problems
from registry import ConversionError
from translators.builders.onnx import OnnxBuilder
from translators.onnx_schema import CURRENT_OPSET


def export(load: Load, options: Options) -> Exported:
    opset = DEFAULT_OPSET if options.opset is None else options.opset
    if not isinstance(opset, int) or not OLDEST_OPSET <= opset <= CURRENT_OPSET:
        raise ConversionError(f"the opset must be a number from {OLDEST_OPSET} to {CURRENT_OPSET}, not {opset!r}")
    g = OnnxBuilder(DEFAULT_OPSET)
    imported = load(g)
    raise_problems(imported.graph)
    graph = change_opset(g, remove_dead_code(cancel_transposes(g, imported.graph)), opset)
    model = onnx_writer.write_model(graph, opset, imported.inputs, imported.output_names, imported.metadata)
    if opset < DEFAULT_OPSET:  # older operators also take fewer types
        onnx_writer.check_model(model, f"the model cannot be written at opset {opset}; leave the opset out")
    return Exported(model, imported, graph, list(g.warnings))
