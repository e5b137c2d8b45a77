import math

from registry import Invalid, nn_to_onnx
from translators.builders.onnx import OnnxBuilder
from translators.dims import is_static, product
from translators.graph import FLOAT, Size, Value
from translators.nn_to_onnx.blobs import as_blob, as_count

_LOWEST = -3e38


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
    batch, count, classes = g.dims(scores)
    limit: Size = as_count(g, most_boxes) if most_boxes else maxBoxes
    best = g.ReduceMax(scores, [2], keepdims=0)  # [batch, box]
    # The best box stays whatever its score, so that no output is empty.
    is_top = g.Equal(g.arange(count), g.ArgMax(best, axis=1))
    eligible = g.unsqueeze(g.Or(g.GreaterOrEqual(best, least_score or scoreThreshold), is_top), [1])
    if perClassSuppression:
        own_class = g.unsqueeze(g.ArgMax(scores, axis=2, keepdims=0), [1])
        eligible = g.And(eligible, g.Equal(own_class, g.along(g.arange(classes), 1, 3)))
    candidates = g.Where(eligible, g.unsqueeze(best, [1]), -math.inf)
    chosen = g.NonMaxSuppression(boxes, candidates, [limit], iou or [iouThreshold], [_LOWEST], center_point_box=1)

    positions = g.Gather(chosen, [0, 2], axis=1)
    survivors = g.ScatterND(g.full([batch, count], -math.inf), positions, g.GatherND(best, positions))
    ranked, order = g.multi("TopK", 2, survivors, [g.minimum(limit, count)])
    kept = g.Greater(ranked, -math.inf)
    spare = {1: (0, g.maximum(limit - count, 0))}

    def pick(x: Value) -> Value:
        rows = g.GatherND(x, g.unsqueeze(order, [2]), batch_dims=1)
        return g.pad(g.Where(g.unsqueeze(kept, [2]), rows, 0), spare)

    indices = g.pad(g.Where(kept, as_blob(g, order), -1), spare, -1)
    return [pick(boxes), pick(scores), indices, g.ReduceSum(g.cast(kept, FLOAT), [1], keepdims=0)]


def classify(g: OnnxBuilder, scores: Value, labels: Value) -> list[Value]:
    """A classifier's label as [N], and its scores as [N, labels]."""
    count, shape = labels.size(0), scores.shape
    tails = [product(shape[axis:]) for axis in range(scores.rank)]
    if count not in tails and is_static(shape[1:] or shape):
        raise Invalid(f"the classifier has {count} labels, and scores of the shape {list(shape)}")
    rows = g.Reshape(scores, [-1, count])
    return [g.Gather(labels, g.ArgMax(rows, axis=1, keepdims=0)), rows]
