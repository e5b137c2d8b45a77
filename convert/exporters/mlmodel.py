"""To a `.mlmodel` file."""

from convert.exporters.nn import export_network
from convert.hub import Exported, Load
from convert.options import Options
from translators.builders.onnx import OnnxBuilder
from translators.graph import STRING
from translators.onnx_schema import ML


def export(load: Load, options: Options) -> Exported:
    g = OnnxBuilder()
    imported = load(g)
    gives_text = any(y.dtype == STRING and y.known_shape is not None for y in imported.graph.outputs)
    if gives_text or any(node.op.startswith(ML) for node in imported.graph.nodes):
        from convert.exporters.classic import export_pipeline  # most models need none of this

        return export_pipeline(imported, load, options)
    return export_network(g, imported, load, options)
