"""Suppression of overlapping boxes as a loop, for thresholds or sizes that a target's own operator needs fixed."""

import numpy as np

from registry import Unsupported, decompose
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, Value

_LOWEST = float(np.finfo(np.float32).min)


def _corners(g: OnnxBuilder, boxes: Value, is_centred: bool) -> tuple[Value, Value]:
    """The least and the greatest coordinates of each box."""
    first, second = g.split(boxes, 2, [2, 2])
    if is_centred:
        return first - second / 2, first + second / 2
    return g.Min(first, second), g.Max(first, second)


def _area(g: OnnxBuilder, low: Value, high: Value) -> Value:
    height, width = g.split(g.Relu(high - low), -1, [1, 1])
    return g.Squeeze(height * width, [-1])


def _overlaps(g: OnnxBuilder, low: Value, high: Value, chosen: Value) -> Value:
    """The intersection over union, as [image, class, box], with the box that is chosen for that image and class."""
    indices = g.Concat(chosen, chosen, axis=2)
    own_low, own_high = (g.Unsqueeze(g.GatherElements(x, indices, axis=1), [2]) for x in (low, high))
    low, high = g.Unsqueeze(low, [1]), g.Unsqueeze(high, [1])
    shared = _area(g, g.Max(low, own_low), g.Min(high, own_high))
    union = _area(g, low, high) + _area(g, own_low, own_high) - shared
    return shared / g.Where(g.Greater(union, 0), union, 1)


def _any(g: OnnxBuilder, flags: Value, axes: list[int]) -> Value:
    return g.Greater(g.ReduceMax(g.cast(flags, FLOAT), axes), 0)


@decompose("NonMaxSuppression")
def non_max_suppression(
    g: OnnxBuilder,
    boxes: Value,
    scores: Value,
    most_boxes: Value | None = None,
    iou: Value | None = None,
    least_score: Value | None = None,
    *,
    center_point_box: int,
) -> Value:
    """Each round picks the best box that is left, in every class of every image at once. -1 marks that none was."""
    if most_boxes is None or (most_boxes.const is not None and most_boxes.const.item() < 1):
        raise Unsupported("it selects no box, and the target cannot hold an empty tensor")
    g.warn("the model selects boxes by score; selecting none gives an empty tensor, which the target may reject")
    low, high = _corners(g, boxes, bool(center_point_box))
    limit = g.scalar(most_boxes)
    threshold = g.scalar(iou) if iou else 0.0
    positions = g.arange(g.dim(scores, 2))
    ranks = g.Max(scores, _LOWEST)

    def pick(round_number: Value, is_left: Value) -> list[Value]:
        chosen = g.ArgMax(g.Where(is_left, ranks, -np.inf), axis=2)
        is_found = g.And(_any(g, is_left, [2]), g.Less(round_number, limit))
        is_gone = g.Or(g.Equal(positions, chosen), g.Greater(_overlaps(g, low, high, chosen), threshold))
        is_left = g.And(is_left, g.Not(is_gone))
        go_on = g.And(g.scalar(_any(g, is_left, [0, 1, 2])), g.Less(round_number + 1, limit))
        return [go_on, is_left, g.Squeeze(g.Where(is_found, chosen, -1), [2])]

    candidates = g.Greater(scores, g.scalar(least_score)) if least_score else g.full(g.Shape(scores), 1, BOOL)
    _, rounds = flow.collecting_loop(g, None, g.value(True), [candidates], pick)
    picks = g.move_axis(rounds, 0, 2)
    places = g.Transpose(g.NonZero(g.GreaterOrEqual(picks, 0)), perm=[1, 0])
    return g.Concat(g.slice(places, 1, 0, 2), g.Unsqueeze(g.cast(g.GatherND(picks, places), INT), [1]), axis=1)
