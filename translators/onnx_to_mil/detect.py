import numpy as np

from registry import onnx_to_mil
from translators.builders.coreml.common_limits import warn_of_empty_selection
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value

_LOWEST = float(np.finfo(np.float32).min)


@onnx_to_mil("NonMaxSuppression")
def non_max_suppression(
    g: MilBuilder,
    boxes: Value,
    scores: Value,
    most_boxes: int,
    iou: float = 0.0,
    least_score: float = _LOWEST,
    *,
    center_point_box: int,
) -> Value:
    """Core ML's op gives each box one class, so every class of every image becomes a batch entry of its own."""
    warn_of_empty_selection(g, "boxes by score")
    batch, classes, count = scores.static_shape
    if not center_point_box:
        first, second = g.multi("split", x=boxes, split_sizes=[2, 2], axis=2)
        centres = g.mul(x=g.add(x=first, y=second), y=0.5)
        sides = g.abs(x=g.sub(x=second, y=first))
        boxes = g.concat(values=(centres, sides), axis=2, interleave=False)
    boxes = g.reshape(x=g.tile(x=boxes, reps=[1, classes, 1]), shape=[batch * classes, count, 4])
    if g.ios < 17:
        scores = g.reshape(x=scores, shape=[batch * classes, count, 1])
    else:  # the boxes run along the last axis, and the op has no score threshold
        boxes = g.transpose(x=boxes, perm=[0, 2, 1])
        scores = g.reshape(x=scores, shape=[batch * classes, 1, count])
    limit = max(min(most_boxes, count), 1)
    _, kept_scores, indices, *_ = g.multi(
        "non_maximum_suppression",
        boxes=boxes,
        scores=scores,
        iou_threshold=iou,
        score_threshold=least_score if g.ios < 17 else None,
        max_boxes=limit,
        per_class_suppression=False,
    )
    indices = g.reshape(x=indices, shape=[batch, classes, limit])
    kept_scores = g.reshape(x=kept_scores, shape=[batch, classes, limit])
    # The op pads with -1, and keeps the best box even if its score is too low.
    least_index = 0 if most_boxes > 0 else count  # no index reaches `count`
    is_real = g.logical_and(x=g.greater_equal(x=indices, y=least_index), y=g.greater(x=kept_scores, y=least_score))
    places = g.non_zero(x=is_real)
    offsets = g.reduce_sum(x=g.mul(x=places, y=np.array([classes * limit, limit, 1])), axes=[1], keep_dims=True)
    chosen = g.gather(x=g.reshape(x=indices, shape=[-1]), indices=offsets, axis=0)
    return g.concat(values=(g.gather(x=places, indices=[0, 1], axis=1), chosen), axis=1, interleave=False)
