import math

from registry import mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.recipes.classify import classify
from translators.recipes.detect import suppress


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

    least_score = -math.inf if score_threshold is None else score_threshold
    overlap = g.value([iou_threshold], FLOAT)
    kept_boxes, kept_scores, *rest = suppress(
        g, swapped(boxes), swapped(scores), overlap, least_score, max_boxes, per_class_suppression
    )
    return [swapped(kept_boxes), swapped(kept_scores), *rest]


@mil_to_onnx("classify")
def classify_(g: OnnxBuilder, probabilities: Value, classes: Value) -> list[Value]:
    return classify(g, probabilities, classes)
