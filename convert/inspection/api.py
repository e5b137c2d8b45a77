"""`inspect_model`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Unpack

from convert import pipeline, progress
from convert.formats.files import PathLike
from convert.formats.staging import staged
from convert.inspection.dot import write_dot
from convert.inspection.nodes import GraphNode, list_nodes
from convert.model_file import ModelFile
from convert.options import Keywords, Options
from convert.outline.records import Feature, Weights, size_on_disk
from convert.plugins import plugins_loaded
from convert.side_files import GRAPH, side_file
from convert.sources import within_limits
from registry import ConversionError, Refusal, RefusedError


@dataclass(frozen=True)
class TargetSupport:
    """Whether a conversion to `target` succeeds. If not, `error` says why, and `refusals` lists any nodes to blame."""

    target: str
    supported: bool
    error: str | None = None
    refusals: tuple[Refusal, ...] = ()


@dataclass(frozen=True)
class Inspection:
    """What `inspect_model` found. `size` is in bytes, and `nodes` is None unless the graph was asked for."""

    kind: str
    size: int
    min_ios: int | None
    inputs: tuple[Feature, ...]
    outputs: tuple[Feature, ...]
    labels: tuple[str | int, ...]
    metadata: Mapping[str, str]
    weights: tuple[Weights, ...]
    operators: Mapping[str, int]
    targets: tuple[TargetSupport, ...]
    nodes: tuple[GraphNode, ...] | None


def inspect_model(
    model: PathLike,
    *,
    graph: bool = False,
    dot: PathLike | None = None,
    params: PathLike | None = None,
    **options: Unpack[Keywords],
) -> Inspection:
    """Describe the model at a path, and try converting it to each other format, in memory and with `options`.

    `graph` asks for the nodes with their inferred shapes, and `dot` names a Graphviz file to write.
    """
    drawing = side_file(dot, "DOT file", GRAPH)
    progress.announce("reading the model")
    settings = Options.of(options)
    file = ModelFile(model, "model", replace(settings, plugins=None), params)
    own = ("mlmodel", "mlpackage") if file.format in ("mlmodel", "mlpackage") else (file.format,)
    with plugins_loaded(settings.plugins):
        outline = file.outline
        nodes = list_nodes(file.graph(), file.try_reading()) if graph or drawing else ()
        targets = tuple(_try_target(file, to) for to in pipeline.TARGETS if to not in own)
    if drawing:
        refused = {refusal.node for target in targets for refusal in target.refusals}
        with staged(drawing) as draft:
            draft.write_text(write_dot(outline.inputs, nodes, outline.outputs, refused), encoding="utf-8")
    return Inspection(
        outline.kind,
        size_on_disk(*file.files),
        outline.min_ios,
        outline.inputs,
        outline.outputs,
        outline.labels,
        outline.metadata,
        outline.weights,
        outline.operators,
        targets,
        nodes if graph else None,
    )


def _try_target(file: ModelFile, to: str) -> TargetSupport:
    progress.announce(f"trying the target {to}")
    try:
        with within_limits():
            pipeline.convert(file.source, to, file.options)
    except ConversionError as error:
        return TargetSupport(to, False, str(error), error.refusals if isinstance(error, RefusedError) else ())
    return TargetSupport(to, True)
