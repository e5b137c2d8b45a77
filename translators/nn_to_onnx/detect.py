from registry import nn_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.recipes.blobs import as_count
from translators.recipes.detect import suppress


@nn_to_onnx("NonMaximumSuppression")
def non_maximum_suppression(
    g: OnnxBuilder,
    boxes: Value,
    scores: Value,
    iou: Value | None = None,
    least_score: Value | None = None,
    most_boxes: Value | None = None,
    *,
    iouThreshold: float,
    scoreThreshold: float,
    maxBoxes: int,
    perClassSuppression: bool,
) -> list[Value]:
    limit = as_count(g, most_boxes) if most_boxes else maxBoxes
    overlap = iou or g.value([iouThreshold], FLOAT)
    return suppress(g, boxes, scores, overlap, least_score or scoreThreshold, limit, perClassSuppression)
