"""To a `.mlmodel` file."""

from pathlib import Path

from convert.formats.coreml.carried import carry
from convert.formats.coreml.detector import noting_lost_suppression, with_suppression
from convert.formats.coreml.nn.target import export_network
from convert.formats.coreml.prediction import give_scores_for_label, scores_behind
from convert.hub.model import Exported, Imported, Load
from convert.options.declared import Options
from translators.analysis.schema import ML
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import STRING


def target_files(path: Path) -> list[Path]:
    return [path]


def export(load: Load, options: Options) -> Exported:
    if carried := carry(load.source, options, as_package=False):
        return carried
    return noting_lost_suppression(_converted(load, options), load.source)


def _converted(load: Load, options: Options) -> Exported:
    g = OnnxBuilder()
    imported = load(g)
    if _needs_stages(imported):
        from convert.formats.coreml.classic.target import export_pipeline  # most models need none of this

        return export_pipeline(imported, load, options)
    give_scores_for_label(imported)
    return with_suppression(export_network(g, imported, options))


def _needs_stages(model: Imported) -> bool:
    """A network's only text is its own label. A detector has its own two stages."""
    if model.suppression:
        return False
    for port, y in zip(model.outputs, model.graph.outputs, strict=True):
        if y.dtype == STRING and y.known_shape is not None and not (port.role == "label" and scores_behind(y)):
            return True
    return any(node.op.startswith(ML) for node in model.graph.nodes)
