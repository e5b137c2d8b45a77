"""A detector's head as the two tables that Core ML's suppression takes."""

from collections.abc import Mapping

from convert.hub.adapt.vision.common import end_with, labels_of, only_image
from convert.hub.adapt.vision.heads import Head, find_head
from convert.hub.model import Imported, Suppression
from registry import Array, ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value

_TEXTS = {
    "raw_confidence": "For each box, a score for each class",
    "raw_coordinates": "For each box, its centre, width and height, from 0 to 1",
}


def head_of(model: Imported, labels: Array, asked: str | None) -> Head:
    if (task := model.metadata.user.get("task", "detect")) in ("classify", "obb", "pose", "segment"):
        raise ConversionError(f"the model's metadata gives its task as {task!r}, and --detector takes only plain boxes")
    outputs = dict(zip(model.output_names, model.graph.outputs, strict=True))
    return find_head(outputs, labels, asked, any(node.op == "GridSample" for node in model.graph.all_nodes()))


def make_detector(g: OnnxBuilder, model: Imported, given_labels: Array | None, asked: str | None) -> None:
    image = only_image(g, model, "--detector")
    labels = labels_of(given_labels, model.metadata.user, "--detector")
    head = head_of(model, labels, asked)
    outputs = dict(zip(model.output_names, model.graph.outputs, strict=True))
    if isinstance(batch := outputs[head.boxes].shape[0], int) and batch != 1:
        raise ConversionError(f"a detector takes one picture at a time, and {head.boxes!r} has a batch of {batch}")
    g.origin = ("output", head.boxes)
    end = g.subgraph(lambda: [_scores(g, head, outputs, len(labels)), _boxes(g, head, outputs, image)])
    model.graph.nodes += end.nodes
    model.summary.append(f"Head: {head.describe()}")
    end_with(model, dict(zip(_TEXTS, end.outputs, strict=True)), _TEXTS, {head.boxes, head.logits})
    model.suppression = Suppression(labels, head.layout.iou_threshold, head.layout.confidence_threshold)


def _rows(g: OnnxBuilder, y: Value, is_transposed: bool = False) -> Value:
    y = g.move_axis(y, 1, 2) if is_transposed else y
    return g.Reshape(g.cast(y, FLOAT), [-1, y.size(2)])


def _scores(g: OnnxBuilder, head: Head, outputs: Mapping[str, Value], count: int) -> Value:
    if head.logits is not None:
        logits = _rows(g, outputs[head.logits])
        return g.Sigmoid(logits) if head.layout.scores == "sigmoid" else g.slice(g.Softmax(logits), 1, 0, count)
    rows = _rows(g, outputs[head.boxes], head.is_transposed)
    if head.layout.scores == "as they are":
        return g.slice(rows, 1, 4)
    score, rest = g.slice(rows, 1, 4, 5), g.slice(rows, 1, 5)
    if head.layout.scores == "times objectness":
        return score * rest
    return score * g.cast(g.Equal(rest, g.arange(count, FLOAT)), FLOAT)


def _boxes(g: OnnxBuilder, head: Head, outputs: Mapping[str, Value], image: Value) -> Value:
    boxes = g.slice(_rows(g, outputs[head.boxes], head.is_transposed), 1, 0, 4)
    if head.layout.has_corners:
        first, last = g.split(boxes, 1, [2, 2])
        boxes = g.Concat((first + last) * 0.5, last - first, axis=1)
    if not head.layout.in_pixels:
        return boxes
    height, width = g.dims(image)[2:]
    return boxes / g.cast(g.value([width, height, width, height]), FLOAT)
