"""The stages of a carried pipeline that hold a device risk, each converted again in its place."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from convert.formats.coreml import contents, outline, target
from convert.formats.coreml.device.reading import stages_of
from convert.formats.coreml.device.risks import find_risks
from convert.formats.coreml.device.warnings import warning_of
from convert.formats.coreml.mil import target as program_target
from convert.formats.coreml.mil.writer import ProgramModel
from convert.formats.coreml.package import MODEL_PATH
from convert.formats.coreml.source import CoreMLSource
from convert.hub.adapt.loader import Loader
from convert.options.declared import Options
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message


@dataclass
class Mending:
    """`programs` are the new ones, by the names that their weight files must have."""

    stages: int = 0
    programs: dict[str, ProgramModel] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def mend(pipeline: Message, path: Path | None) -> Mending:
    """Changes `pipeline` itself. A stage that cannot be replaced stays, with a warning for each of its risks."""
    done = Mending()
    sources = [CoreMLSource(model, path) for model in contents.models_in(pipeline)]
    for number, source in enumerate(sources):
        if not (source.is_network or source.is_program):
            continue
        risks = [risk for stage in stages_of(source, None) for risk in find_risks(stage)]
        if not any(risk.is_mendable for risk in risks):
            done.warnings += map(warning_of, risks)
            continue
        try:
            _replace(source, pipeline, f"weights/mended-{number}.bin", done)
        except ConversionError as error:
            done.warnings += [warning_of(risk, f"its stage stays as it is, since {error}") for risk in risks]
    return done


def _replace(source: CoreMLSource, pipeline: Message, weight_file: str, done: Mending) -> None:
    old, options = source.spec, Options()
    if old.isUpdatable:
        raise ConversionError("it is updatable, which a conversion would lose")
    export = program_target.export if source.is_program else target.export
    exported = export(Loader(source, options, True), options)
    model: Any = exported.model
    _check_fit(old, model.spec, pipeline)
    if isinstance(model, ProgramModel):
        for value in contents.stored_values(model.spec):
            value.blobFileValue.fileName = MODEL_PATH + weight_file
        done.programs[weight_file] = model
    # The next stage declares these outputs too, and may need a shape that we would leave open.
    for new, declared in zip(model.spec.description.output, old.description.output, strict=True):
        new.CopyFrom(declared)
    for container in _containers(pipeline, old):
        container.specificationVersion = max(container.specificationVersion, model.spec.specificationVersion)
        for new, declared in zip(model.spec.description.input, old.description.input, strict=True):
            for feature in _equal_to(declared, container.description.input):
                feature.type.CopyFrom(new.type)
    old.CopyFrom(model.spec)
    done.stages += 1
    done.warnings += exported.warnings


def _containers(pipeline: Message, stage: Message) -> list[Message]:
    around = (model for model in contents.models_in(pipeline) if model is not stage)
    return [model for model in around if any(inner is stage for inner in contents.models_in(model))]


def _equal_to(declared: Message, features: Iterable[Message]) -> list[Message]:
    return [feature for feature in features if (feature.name, feature.type) == (declared.name, declared.type)]


def _check_fit(old: Message, new: Message, pipeline: Message) -> None:
    """The other stages must find the same features. Only the pipeline's own inputs may get other bounds."""
    old_inputs, old_outputs = outline.interface(old)
    new_inputs, new_outputs = outline.interface(new)
    if [(x.name, x.type) for x in old_inputs + old_outputs] != [(x.name, x.type) for x in new_inputs + new_outputs]:
        raise ConversionError("its inputs or outputs would change their names or types")
    network = getattr(old, old.WhichOneof("Type"))
    # Under a network's old shape mapping, which is the enum's 0, an output that declares no shape has five axes.
    has_five_axes = getattr(network, "arrayInputShapeMapping", None) == 0
    for before, after in zip(old_outputs, new_outputs, strict=True):
        if before.shape != after.shape and (has_five_axes or None not in (before.shape, after.shape)):
            raise ConversionError(f"its output {before.name!r} would change its shape")
    for before, after in zip(old.description.input, new.description.input, strict=True):
        if before.type != after.type and not _equal_to(before, pipeline.description.input):
            raise ConversionError(f"its input {before.name!r} would no longer be what the stage before it gives")
