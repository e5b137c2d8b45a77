"""A network that scores boxes, as the first stage of the pipeline that Vision takes for an object detector."""

from dataclasses import replace
from typing import Any

from convert.formats.coreml import contents, outline
from convert.formats.coreml.schema import Model
from convert.formats.coreml.source import CoreMLSource
from convert.hub.model import CONFIDENCE, COORDINATES, THRESHOLDS, Exported, Source, Suppression
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message
from translators.ir.dims import is_static
from translators.ir.graph import Value

_FLOAT32_SINCE = 5  # the version of the specification from which the suppression takes other arrays than doubles


def with_suppression(exported: Exported) -> Exported:
    """Returns a detector with its suppression stage added, and any other model as it is."""
    if exported.imported is None or (suppression := exported.imported.suppression) is None:
        return exported
    model: Any = exported.model  # a network or a program, either of which saves the spec that it is left with
    for feature, y in zip(model.spec.description.output, exported.imported.graph.outputs, strict=True):
        _declare_shape(feature.type.multiArrayType, y)
    model.spec = _pipeline(model.spec, suppression)
    model.min_ios = contents.min_ios(model.spec)
    summary = [
        *exported.summary,
        f"Default thresholds: {suppression.iou:g} for IoU, {suppression.confidence:g} for confidence",
    ]
    return replace(exported, interface=outline.interface(model.spec), min_ios=model.min_ios, summary=summary)


def noting_lost_suppression(exported: Exported, source: Source) -> Exported:
    """Adds a warning where the source is a detector for Vision, and the target is not."""
    if not isinstance(source, CoreMLSource):
        return exported
    _, *stages = contents.models_in(source.spec)
    was_a_detector = bool(stages) and stages[-1].HasField("nonMaximumSuppression")
    if not was_a_detector or (exported.imported and exported.imported.suppression):
        return exported
    warning = (
        "the target has no suppression stage, so Vision and Xcode no longer take it for an object detector; "
        "to keep one, convert the detector's original model with --detector"
    )
    return replace(exported, warnings=[*exported.warnings, warning])


def _rows_of(width: int, fewest: int) -> dict[str, Any]:
    return {"sizeRanges": [{"lowerBound": fewest, "upperBound": -1}, {"lowerBound": width, "upperBound": width}]}


def _declare_shape(array: Message, y: Value) -> None:
    """A network's output may go without a shape, but this one is also the next stage's input, which needs one."""
    shape = {"shape": y.shape} if is_static(y.shape) else {"shapeRange": _rows_of(y.size(1), fewest=1)}
    array.CopyFrom(type(array)(dataType="FLOAT32", **shape))


def _pipeline(network: Message, suppression: Suppression) -> Message:
    if network.description.functions:
        raise ConversionError("a detector has one function; choose it with --function")
    spec = Model(specificationVersion=max(network.specificationVersion, _FLOAT32_SINCE))
    description = spec.description
    last = _suppression(network, suppression)
    if taken := [x.name for x in network.description.input if x.name in (CONFIDENCE, COORDINATES, *THRESHOLDS)]:
        raise ConversionError(f"a detector needs the name {taken[0]!r}; give the image another with --rename")
    description.input.extend(network.description.input)
    texts = (
        f"Of two boxes of a class that overlap more, only the better is kept (default: {suppression.iou:g})",
        f"A box with a lower score is dropped (default: {suppression.confidence:g})",
    )
    for name, text in zip(THRESHOLDS, texts, strict=True):
        description.input.add(name=name, shortDescription=text, type={"doubleType": {}, "isOptional": True})
    description.output.extend(last.description.output)
    description.metadata.CopyFrom(network.description.metadata)
    network.description.ClearField("metadata")
    spec.pipeline.models.extend([network, last])
    spec.pipeline.names.extend(["network", "suppression"])
    return spec


def _suppression(network: Message, suppression: Suppression) -> Message:
    """The stage reads the thresholds from the pipeline: the validator lets it declare no optional input."""
    spec = Model(specificationVersion=_FLOAT32_SINCE)
    scores, boxes = network.description.output
    spec.description.input.extend([scores, boxes])
    for name, raw, width in ((CONFIDENCE, scores, len(suppression.labels)), (COORDINATES, boxes, 4)):
        array = {"dataType": "FLOAT32", "shapeRange": _rows_of(width, fewest=0)}
        spec.description.output.add(name=name, shortDescription=raw.shortDescription, type={"multiArrayType": array})
    stage = spec.nonMaximumSuppression
    stage.confidenceInputFeatureName, stage.coordinatesInputFeatureName = scores.name, boxes.name
    stage.confidenceOutputFeatureName, stage.coordinatesOutputFeatureName = CONFIDENCE, COORDINATES
    stage.iouThresholdInputFeatureName, stage.confidenceThresholdInputFeatureName = THRESHOLDS
    stage.iouThreshold, stage.confidenceThreshold = suppression.iou, suppression.confidence
    stage.pickTop.perClass = True
    stage.stringClassLabels.vector.extend(map(str, suppression.labels))  # Vision names an object by text
    return spec
