"""Core ML's suppression of overlapping boxes."""

import math

from translators.analysis.operands import require_rank
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Size, Value
from translators.recipes.blobs import as_blob

_LOWEST = -3e38


def suppress(
    g: OnnxBuilder, boxes: Value, scores: Value, iou: Value, least_score: Value | float, limit: Size, per_class: bool
) -> list[Value]:
    """The boxes, scores and indices that are kept, each padded to `limit`, and then their number."""
    require_rank("boxes", boxes, 3)
    require_rank("scores", scores, 3)
    batch, count, classes = g.dims(scores)
    best = g.ReduceMax(scores, [2], keepdims=0)  # [batch, box]
    # The best box stays whatever its score, so that no output is empty.
    is_top = g.Equal(g.arange(count), g.ArgMax(best, axis=1))
    eligible = g.unsqueeze(g.Or(g.GreaterOrEqual(best, least_score), is_top), [1])
    if per_class:
        own_class = g.unsqueeze(g.ArgMax(scores, axis=2, keepdims=0), [1])
        eligible = g.And(eligible, g.Equal(own_class, g.along(g.arange(classes), 1, 3)))
    candidates = g.Where(eligible, g.unsqueeze(best, [1]), -math.inf)
    chosen = g.NonMaxSuppression(boxes, candidates, [limit], iou, [_LOWEST], center_point_box=1)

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
