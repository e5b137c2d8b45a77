import numpy as np

from registry import onnx_to_mil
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
    g.warn("the model selects boxes by score; selecting none gives an empty tensor, which Core ML may reject")
    batch, classes, count = scores.static_shape
    if not center_point_box:
        first, second = g.multi("split", x=boxes, split_sizes=[2, 2], axis=2)
        parts = g.mul(x=g.add(x=first, y=second), y=0.5), g.abs(x=g.sub(x=second, y=first))
        boxes = g.concat(values=parts, axis=2, interleave=False)
    boxes = g.reshape(x=g.tile(x=boxes, reps=[1, classes, 1]), shape=[batch * classes, count, 4])
    limit, is_old = max(min(most_boxes, count), 1), g.ios < 17
    _, kept_scores, indices, *_ = g.multi(
        "non_maximum_suppression",
        boxes=boxes if is_old else g.transpose(x=boxes, perm=[0, 2, 1]),
        scores=g.reshape(x=scores, shape=[batch * classes, *((count, 1) if is_old else (1, count))]),
        iou_threshold=iou,
        score_threshold=least_score if is_old else None,
        max_boxes=limit,
        per_class_suppression=False,
    )
    indices, kept_scores = (g.reshape(x=x, shape=[batch, classes, limit]) for x in (indices, kept_scores))
    # The op pads with -1, and keeps the best box even if its score is too low.
    is_real = g.logical_and(
        x=g.greater_equal(x=indices, y=0 if most_boxes > 0 else count), y=g.greater(x=kept_scores, y=least_score)
    )
    places = g.non_zero(x=is_real)
    offsets = g.reduce_sum(x=g.mul(x=places, y=np.array([classes * limit, limit, 1])), axes=[1], keep_dims=True)
    chosen = g.gather(x=g.reshape(x=indices, shape=[-1]), indices=offsets, axis=0)
    return g.concat(values=(g.gather(x=places, indices=[0, 1], axis=1), chosen), axis=1, interleave=False)
