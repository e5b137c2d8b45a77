"""To a `.mlmodel` file."""

from convert.exporters.nn import export_network
from convert.hub import Exported, Load
from convert.options import Options
from translators.builders.onnx import OnnxBuilder


def export(load: Load, options: Options) -> Exported:
    g = OnnxBuilder()
    return export_network(g, load(g), load, options)
