import math

from registry import mil_to_onnx
from translators.builders.onnx import OnnxBuilder
from translators.graph import Value
from translators.nn_to_onnx import detect as layers


@mil_to_onnx("non_maximum_suppression")
def non_maximum_suppression(
    g: OnnxBuilder,
    boxes: Value,
    scores: Value,
    iou_threshold: float,
    max_boxes: int,
    score_threshold: float | None = None,
    per_class_suppression: bool = False,
) -> list[Value]:
    """From iOS 17 there is no score threshold, and the boxes run along the last axis."""

    def swapped(x: Value) -> Value:
        return g.move_axis(x, 1, 2) if score_threshold is None else x

    kept_boxes, kept_scores, *rest = layers.non_maximum_suppression(
        *(g, swapped(boxes), swapped(scores)),
        iouThreshold=iou_threshold,
        scoreThreshold=-math.inf if score_threshold is None else score_threshold,
        maxBoxes=max_boxes,
        perClassSuppression=per_class_suppression,
    )
    return [swapped(kept_boxes), swapped(kept_scores), *rest]


@mil_to_onnx("classify")
def classify(g: OnnxBuilder, probabilities: Value, classes: Value) -> list[Value]:
    return layers.classify(g, probabilities, classes)
