"""A segmenter's scores as a class for each pixel of its image."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from convert.hub.adapt.vision.common import end_with, labels_of, only_image, show_outputs
from convert.hub.model import Imported
from registry import Array, ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value, is_integer
from translators.ir.match import RESHAPES, behind

CLASSES = "semanticPredictions"  # as in the segmenters that Apple publishes
PREVIEW_TYPE = "com.apple.coreml.model.preview.type"
PREVIEW_SETTINGS = "com.apple.coreml.model.preview.params"
PREVIEW = "imageSegmenter"


@dataclass(frozen=True)
class ScoreMap:
    """The output `name` has the classes along `axis`. Without an axis, it already holds a class for each pixel.

    With a `threshold` it has one score, above which a pixel is of the second class.
    """

    name: str
    axis: int | None
    threshold: float | None = None

    def describe(self) -> str:
        if self.threshold is not None:
            return f"the second label wherever {self.name!r} is above {self.threshold:g}"
        return f"those of {self.name!r}" if self.axis is None else f"the best along axis {self.axis} of {self.name!r}"


def find_scores(model: Imported, count: int, channels_last: bool) -> ScoreMap:
    """`channels_last` is the image's layout, which settles the scores' where both fit."""
    outputs = dict(zip(model.output_names, model.graph.outputs, strict=True))
    if model.metadata.user.get("task") == "segment":
        raise ConversionError("the model's metadata says that it masks each object, and --segmenter labels each pixel")
    found = [scores for name, y in outputs.items() if (scores := _as_scores(name, y, count, channels_last))]
    if not found:
        raise ConversionError(
            f"there are {count} labels, and no output ({show_outputs(outputs)}) has that many scores for each pixel"
        )
    if len(found) > 1:
        names = " or ".join(repr(scores.name) for scores in found)
        raise ConversionError(f"the scores may be {names}; keep one with --outputs")
    for name, y in outputs.items():
        if len(y.known_shape or ()) == 3 and y.shape[1] == count and not is_integer(y.dtype):
            raise ConversionError(
                f"{name!r} has a row for each map of {found[0].name!r}, so those may be masks of objects; "
                "if they are of classes, keep them alone with --outputs"
            )
    return found[0]


def _as_scores(name: str, y: Value, count: int, channels_last: bool) -> ScoreMap | None:
    shape = y.known_shape or ()
    if is_integer(y.dtype):
        return ScoreMap(name, None) if len(shape) >= 2 and set(shape[:-2]) <= {1} and 1 not in shape[-2:] else None
    axes = (3, 1) if channels_last else (1, 3)
    if len(shape) != 4:
        return None
    if fitting := [axis for axis in axes if shape[axis] == count > 1]:
        return ScoreMap(name, fitting[0])
    if count != 2 or not (single := [axis for axis in axes if shape[axis] == 1]):
        return None
    maker = behind(y, {*RESHAPES, "Cast", "Resize", "Transpose"})[-1].producer
    if maker is None or maker.op not in ("Conv", "ConvTranspose", "Sigmoid"):
        raise ConversionError(
            f"{name!r} has one score for each pixel, and it cannot be told whether that is a logit or a probability; "
            "end the model at its last convolution or sigmoid with --outputs"
        )
    return ScoreMap(name, single[0], 0.5 if maker.op == "Sigmoid" else 0.0)


def make_segmenter(g: OnnxBuilder, model: Imported, given_labels: Array | None) -> None:
    image, encoding = only_image(g, model, "--segmenter"), model.inputs[0].image
    labels = labels_of(given_labels, model.metadata.user, "--segmenter")
    scores = find_scores(model, len(labels), bool(encoding and encoding.channels_last))
    y = model.graph.outputs[model.output_names.index(scores.name)]
    g.origin = ("output", scores.name)
    end = g.subgraph(lambda: [_classes(g, scores, y, image)])
    model.graph.nodes += end.nodes
    model.summary.append(f"Classes: {scores.describe()}, at the image's size")
    end_with(
        model, {CLASSES: end.outputs[0]}, {CLASSES: "For each pixel, its label's place in the list"}, {scores.name}
    )
    settings = json.dumps({"labels": [str(label) for label in labels]}, ensure_ascii=False)
    model.metadata.user |= {PREVIEW_TYPE: PREVIEW, PREVIEW_SETTINGS: settings}


def _classes(g: OnnxBuilder, scores: ScoreMap, y: Value, image: Value) -> Value:
    """Scores are resized before the best is picked, as their models are evaluated: that gives smooth borders."""
    size = g.dims(image)[2:]

    def at_full_size(planes: Value, **mode: str) -> Value:
        if planes.shape[2:] == image.shape[2:]:
            return planes
        return g.op("Resize", g.cast(planes, FLOAT), None, None, [1, planes.size(1), *size], **mode)

    if scores.axis is None:
        plane = g.unsqueeze(y, range(4 - y.rank))
        y = at_full_size(plane, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    else:
        planes = at_full_size(g.move_axis(y, scores.axis, 1), mode="linear")
        y = g.ArgMax(planes, axis=1) if scores.threshold is None else g.Greater(planes, scores.threshold)
    return g.Reshape(g.cast(y, np.dtype(np.int32)), size)


def preview_labels(metadata: Mapping[str, str]) -> list[str] | None:
    """Those that a Core ML segmenter has for Xcode's preview. None for any other model."""
    if metadata.get(PREVIEW_TYPE) != PREVIEW:
        return None
    try:
        return [str(label) for label in json.loads(metadata.get(PREVIEW_SETTINGS, "{}")).get("labels", [])]
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise ConversionError(f"the metadata entry {PREVIEW_SETTINGS!r} does not hold a list of labels") from error
