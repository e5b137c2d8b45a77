import numpy as np

from registry import onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value

_LOWEST = float(np.finfo(np.float32).min)


@onnx_to_nn("NonMaxSuppression")
def non_max_suppression(
    g: NeuralNetworkBuilder,
    boxes: Value,
    scores: Value,
    most_boxes: int,
    iou: Value | None = None,
    least_score: Value | None = None,
    *,
    center_point_box: int,
) -> Value:
    """Core ML's layer gives each box one class, so every class of every image becomes a batch entry of its own."""
    g.warn("the model selects boxes by score; selecting none gives an empty tensor, which Core ML may reject")
    batch, classes, count = scores.static_shape
    if not center_point_box:
        first, second = g.multi("splitND", [3, 3], boxes, axis=2, numSplits=2)
        centres = g.affine(g.addBroadcastable(first, second), 0.5)
        boxes = g.concatND(centres, g.unary("ABS", g.subtractBroadcastable(second, first)), axis=2)
    boxes = g.reshapeStatic(g.tile(boxes, reps=[1, classes, 1]), targetShape=[batch * classes, count, 4])
    scores = g.reshapeStatic(scores, targetShape=[batch * classes, count, 1])
    limit, threshold = max(min(most_boxes, count), 1), least_score or _LOWEST
    _, kept_scores, indices, _ = g.multi(
        "NonMaximumSuppression", [3, 3, 2, 1], boxes, scores, iou or 0.0, threshold, maxBoxes=limit
    )
    indices, kept_scores = (
        g.reshapeStatic(x, targetShape=[batch, classes, limit], rank=3) for x in (indices, kept_scores)
    )
    # The layer pads with -1, and keeps the best box even if its score is too low.
    is_real = g.logicalAnd(
        g.greaterEqual(indices, alpha=0.0 if most_boxes > 0 else float(count)), g.greaterThan(kept_scores, threshold)
    )
    places = g.whereNonZero(is_real, rank=2)
    chosen = g.unsqueeze(g.gatherND(indices, places, rank=1), [1])
    return g.concatND(g.gather(places, [0, 1], axis=1), chosen, axis=1)
