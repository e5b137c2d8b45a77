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
    graph = imported.graph
    if any(node.op.startswith(ML) for node in graph.nodes) or any(y.dtype == STRING for y in graph.outputs):
        from convert.exporters.classic import export_pipeline  # most models need none of this

        return export_pipeline(imported, load, options)
    return export_network(g, imported, load, options)
