"""What a detector or a segmenter sees in a picture, whether it is Core ML's kind or a raw one that options describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from convert.files.labels import read_labels
from convert.hub.adapt.images import input_image
from convert.hub.adapt.vision.common import labels_of
from convert.hub.adapt.vision.detector import head_of
from convert.hub.adapt.vision.segmenter import ScoreMap, find_scores, preview_labels
from convert.hub.model import CONFIDENCE, COORDINATES
from convert.options.values import as_names
from convert.refusals import raise_problems
from convert.running.model_file import ModelFile
from convert.running.objects import DetectedObject, as_objects, read_boxes, read_scores, suppress
from convert.running.pixels import read_classes
from registry import Array, ConversionError


@dataclass(frozen=True)
class Scene:
    """`classes` has one for each pixel, or is None for a detector."""

    labels: Sequence[str | int]
    objects: tuple[DetectedObject, ...] = ()
    classes: Array | None = None


class RawModel:
    """A model with the options `--detector` or `--segmenter`, as it is before its conversion."""

    def __init__(self, file: ModelFile) -> None:
        options = file.options
        self._model = file.read().imported
        option = "--detector" if options.detector else "--segmenter"
        raise_problems(self._model.graph)
        ports = [x for x in self._model.inputs if x.image or x.name in as_names(options.image, "image")]
        if not ports:
            raise ConversionError(f"{option} needs an image; name the input with --image")
        self._input = ports[0].name
        self._channels_last = (
            not ports[0].image and input_image(options, self._input, ports[0].sizes or ()).channels_last
        )
        given = None if options.labels is None else read_labels(options.labels)
        self.labels = labels_of(given, self._model.metadata.user, option)
        self.head = head_of(self._model, self.labels, options.head) if options.detector else None

    def score_map(self) -> ScoreMap:
        return find_scores(self._model, len(self.labels), self._channels_last)

    def image_size(self, feeds: Mapping[str, Array]) -> tuple[int, ...]:
        shape = feeds[self._input].shape
        return shape[-3:-1] if self._channels_last else shape[-2:]

    def scene(self, feeds: Mapping[str, Array], outputs: Mapping[str, Array]) -> Scene:
        labels, size = self.labels.tolist(), self.image_size(feeds)
        if self.head is None:
            scores = self.score_map()
            return Scene(labels, classes=read_classes(scores, outputs[scores.name], size))
        confidence = read_scores(self.head, len(labels), outputs[self.head.scores])
        boxes = read_boxes(self.head, size, outputs[self.head.boxes])
        kept = suppress(confidence, boxes, self.head.layout.iou_threshold, self.head.layout.confidence_threshold)
        return Scene(labels, as_objects(confidence[kept], boxes[kept], labels))


def is_detector(file: ModelFile) -> bool:
    """Whether the model has the outputs that Vision looks for."""
    return {CONFIDENCE, COORDINATES} <= {feature.name for feature in file.outline.outputs}


def is_segmenter(file: ModelFile) -> bool:
    return preview_labels(file.outline.metadata) is not None


def finished_scene(file: ModelFile, outputs: Mapping[str, Array], labels: Sequence[str | int]) -> Scene | None:
    """None unless the model itself gives objects or a class for each pixel. `labels` replace its own."""
    if CONFIDENCE in outputs and COORDINATES in outputs:
        scores, boxes = outputs[CONFIDENCE], outputs[COORDINATES]
        if scores.ndim == 2 and scores.shape[1] and boxes.shape == (len(scores), 4):
            return Scene(labels, as_objects(scores, boxes, labels))
    if (own := preview_labels(file.outline.metadata)) is not None:
        maps = (y.reshape(y.shape[-2:]) for y in outputs.values() if y.ndim >= 2 and set(y.shape[:-2]) <= {1})
        if (classes := next(maps, None)) is not None:
            return Scene(labels or own, classes=classes.astype(int))
    return None
