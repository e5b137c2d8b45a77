import numpy as np

from registry import onnx_to_nn
from translators.builders.coreml.common_limits import warn_of_empty_selection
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
    warn_of_empty_selection(g, "boxes by score")
    batch, classes, count = scores.static_shape
    if not center_point_box:
        first, second = g.multi("splitND", [3, 3], boxes, axis=2, numSplits=2)
        centres = g.affine(g.addBroadcastable(first, second), 0.5)
        boxes = g.concatND(centres, g.unary("ABS", g.subtractBroadcastable(second, first)), axis=2)
    boxes = g.reshapeStatic(g.tile(boxes, reps=[1, classes, 1]), targetShape=[batch * classes, count, 4])
    scores = g.reshapeStatic(scores, targetShape=[batch * classes, count, 1])
    limit = max(min(most_boxes, count), 1)
    threshold = least_score or _LOWEST
    _, kept_scores, indices, _ = g.multi(
        "NonMaximumSuppression", [3, 3, 2, 1], boxes, scores, iou or 0.0, threshold, maxBoxes=limit
    )
    indices = g.reshapeStatic(indices, targetShape=[batch, classes, limit], rank=3)
    kept_scores = g.reshapeStatic(kept_scores, targetShape=[batch, classes, limit], rank=3)
    # The layer pads with -1, and keeps the best box even if its score is too low.
    least_index = 0.0 if most_boxes > 0 else float(count)  # no index reaches `count`
    is_real = g.logicalAnd(g.greaterEqual(indices, alpha=least_index), g.greaterThan(kept_scores, threshold))
    places = g.whereNonZero(is_real, rank=2)
    chosen = g.unsqueeze(g.gatherND(indices, places, rank=1), [1])
    return g.concatND(g.gather(places, [0, 1], axis=1), chosen, axis=1)
