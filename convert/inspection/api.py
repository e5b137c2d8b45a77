"""`inspect_model`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Unpack

from convert import pipeline, progress
from convert.files.naming import within_limits
from convert.files.reading import PathLike, releasing_files
from convert.files.side_files import GRAPH, side_file
from convert.files.staging import staged
from convert.formats.table import FORMATS, Format
from convert.hub.device_review import DeviceReview, DeviceRisk, NeuralEngineEstimate
from convert.hub.outline import Feature, Weights, size_on_disk
from convert.hub.size_names import with_known_shapes
from convert.inspection.dot import write_dot
from convert.inspection.nodes import GraphNode, list_nodes
from convert.options.keywords import Keywords
from convert.options.values import read_options, suited_to_target
from convert.plugins import plugins_loaded
from convert.running.model_file import ModelFile
from registry import ConversionError, ConversionWarning, Refusal, RefusedError


@dataclass(frozen=True)
class TargetSupport:
    """Whether a conversion to `target` succeeds. If not, `error` says why, and `refusals` lists any nodes to blame."""

    target: str
    supported: bool
    error: str | None = None
    refusals: tuple[Refusal, ...] = ()


@dataclass(frozen=True)
class Inspection:
    """What `inspect_model` found. `size` is in bytes, and `nodes` is None unless the graph was asked for.

    `device_risks` are those of a Core ML file, and None for any other file or one whose ops cannot be read.
    `neural_engine` is an estimate for a Core ML file, or else for the package that the model converts to.
    """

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
    device_risks: tuple[DeviceRisk, ...] | None = None
    neural_engine: NeuralEngineEstimate | None = None


@releasing_files
def inspect_model(
    model: PathLike,
    *,
    graph: bool = False,
    dot: PathLike | None = None,
    params: PathLike | None = None,
    **options: Unpack[Keywords],
) -> Inspection:
    """Describe the model at a path, and try converting it to each other format, in memory.

    Each target is tried with those of `options` that are for it.
    `graph` asks for the nodes with their inferred shapes, and `dot` names a Graphviz file to write.
    """
    drawing = side_file(dot, "DOT file", GRAPH)
    progress.announce("reading the model")
    settings = read_options(options)
    file = ModelFile(model, "model", replace(settings, plugins=None), params)
    with plugins_loaded(settings.plugins):
        outline = file.outline
        nodes = list_nodes(file.graph(), file.try_reading()) if graph or drawing else ()
        outputs = _outputs(file)
        review = _review(file)
        targets, estimates = zip(*(_try_target(file, to) for to in _other_formats(file)), strict=True)
    if drawing:
        refused = {refusal.node for target in targets for refusal in target.refusals}
        with staged(drawing) as draft:
            draft.write_text(write_dot(outline.inputs, nodes, outline.outputs, refused), encoding="utf-8")
    return Inspection(
        outline.kind,
        size_on_disk(*file.files),
        outline.min_ios,
        outline.inputs,
        outputs,
        outline.labels,
        outline.metadata,
        outline.weights,
        outline.operators,
        targets,
        nodes if graph else None,
        review.risks if review else None,
        review.neural_engine if review else next(filter(None, estimates), None),
    )


def _outputs(file: ModelFile) -> tuple[Feature, ...]:
    """Returns the outputs, with the shapes that the file leaves open taken from our reader.

    Those do not hold for the file if the reader cuts the model, or adds a batch axis to an input.
    """
    outline = file.outline
    is_cut = file.options.is_given("inputs") or file.options.is_given("outputs")
    if is_cut or not outline.open_outputs or (reading := file.try_reading()) is None:
        return outline.outputs
    ranks = [len(x.shape or ()) for x in outline.inputs]
    if ranks != [len(port.sizes or ()) for port in reading.imported.inputs]:
        return outline.outputs
    return with_known_shapes(outline.outputs, outline.open_outputs, reading.imported)


def _review(file: ModelFile) -> DeviceReview | None:
    if not file.format.device_module:
        return None
    progress.announce("looking for device risks")
    try:
        with within_limits():
            return file.format.review_file(file.source, file.options.function)
    except ConversionError as error:  # the rest of a damaged file is still worth showing
        warnings.warn(f"the device risks are not known: {error}", ConversionWarning, stacklevel=4)
        return None


def _other_formats(file: ModelFile) -> list[Format]:
    """The other kind of Core ML file comes last."""
    others = [to for to in FORMATS if to is not file.format]
    return sorted(others, key=lambda to: to.source_module == file.format.source_module)


def _try_target(file: ModelFile, to: Format) -> tuple[TargetSupport, NeuralEngineEstimate | None]:
    progress.announce(f"trying the target {to.name}")
    try:
        with within_limits():
            exported = pipeline.convert(file.source, to, suited_to_target(file.options, to.name))
    except ConversionError as error:
        refusals = error.refusals if isinstance(error, RefusedError) else ()
        return TargetSupport(to.name, False, str(error), refusals), None
    estimate = None if file.format.device_module else to.estimate_target(exported)  # a Core ML file has its own
    return TargetSupport(to.name, True), estimate
