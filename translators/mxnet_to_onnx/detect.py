"""Non-maximum suppression. MXNet's results have fixed shapes, so ONNX's list of indices becomes a mask."""

import math

import numpy as np

from registry import Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value
from translators.mxnet_to_onnx.arguments import (
    Floats,
    require_rank,
    require_rank_from,
)
from translators.mxnet_to_onnx.boxes import Format, centres_of, corners_of, decoded, halves
from translators.mxnet_to_onnx.numbers import as_type

_MOST_CLASS_SLOTS = 1024


def rows_of(g: OnnxBuilder, x: Value, order: Value) -> Value:
    """Of [B, N, ...], the rows that [B, K] names."""
    return g.GatherND(x, g.Unsqueeze(order, [2]), batch_dims=1)


def best_first(g: OnnxBuilder, scores: Value, count: Size) -> Value:
    """The indices of the highest of [B, N]. Equal scores keep their order."""
    return g.multi("TopK", 2, scores, [count], axis=1)[1]


def _countdown(g: OnnxBuilder, x: Value) -> Value:
    return g.cast(g.dim(x, 1) - g.arange(g.dim(x, 1)), FLOAT)


def marked_first(g: OnnxBuilder, marks: Value) -> Value:
    """The order of [B, N] that puts the marked entries first, and otherwise changes nothing."""
    countdown = _countdown(g, marks)
    return best_first(g, g.Where(marks, countdown, -countdown), g.dim(marks, 1))


def survivors(g: OnnxBuilder, low: Value, high: Value, threshold: float, members: Value | None = None) -> Value:
    """Which of the boxes [B, K], best first, overlap no surviving one before them by more than `threshold`.

    `members` [B, classes, K] keeps classes apart.
    """
    batch, count, _ = g.dims(low)
    if threshold < 0:
        raise Unsupported(f"the overlap threshold {threshold} is negative")
    # ONNX would turn an inverted box the right way round. In MXNet it overlaps nothing.
    boxes = as_type(g, g.Concat(low, g.Max(low, high), axis=2), FLOAT)
    countdown = _countdown(g, low)  # scores that keep the order, and are 0 outside a box's class
    ranks = g.Where(members, countdown, 0) if members else g.Expand(countdown, [batch, 1, count])
    chosen = g.NonMaxSuppression(boxes, ranks, [count], [min(threshold, 1.0)], [0.5])
    places = g.Gather(chosen, [0, 2], axis=1)
    return g.Greater(g.ScatterND(g.full([batch, count], 0), places, g.full([g.dim(places, 0)], 1)), 0)


def _class_members(g: OnnxBuilder, classes: Value) -> Value:
    """[B, slots, K] for ids [B, K]. Nothing says how many classes there are."""
    count = g.dim(classes, 1)
    if isinstance(count, int) and count <= _MOST_CLASS_SLOTS:  # a class has the slot of its first box
        is_same = g.Equal(g.Unsqueeze(classes, [2]), g.Unsqueeze(classes, [1]))
        slots = g.ArgMax(g.Where(is_same, _countdown(g, classes), 0), axis=2, keepdims=0)
    else:
        slots = classes - g.ReduceMin(classes, keepdims=0)
        count = g.ReduceMax(slots, keepdims=0) + 1
    return g.Equal(g.Unsqueeze(slots, [1]), g.Unsqueeze(g.arange(count), [1]))


@mxnet_to_onnx("_contrib_box_nms")
def box_nms(
    g: OnnxBuilder,
    x: Value,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Format = "corner",
    out_format: Format = "corner",
) -> Value:
    if topk == 0:
        return x
    require_rank_from(x, 2)
    *batch, total, width = g.dims(x)
    data = g.Reshape(x, [g.count(batch), total, width])
    scores = g.Gather(data, score_index, axis=2)
    is_valid = g.Greater(scores, valid_thresh)
    if id_index >= 0:
        is_valid = g.And(is_valid, g.Not(g.Equal(g.Gather(data, id_index, axis=2), background_id)))
    count = total if topk < 0 else g.minimum(total, topk)
    order = best_first(g, g.Where(is_valid, scores, -math.inf), count)
    rows, is_valid = rows_of(g, data, order), rows_of(g, is_valid, order)
    boxes = g.slice(rows, 2, coord_start, coord_start + 4)
    members = None
    if id_index >= 0 and not force_suppress:
        members = _class_members(g, g.Where(is_valid, g.cast(g.Gather(rows, id_index, axis=2), INT), 0))
    is_kept = g.And(is_valid, survivors(g, *corners_of(g, boxes, in_format), overlap_thresh, members))
    if in_format != out_format:  # MXNet takes a box whose first number is negative for an empty row
        in_other_format = corners_of if out_format == "corner" else centres_of
        changed = g.Concat(*in_other_format(g, boxes, in_format), axis=2)
        boxes = g.Where(g.Less(g.slice(boxes, 2, 0, 1), 0), boxes, changed)
        rows = g.Concat(g.slice(rows, 2, 0, coord_start), boxes, g.slice(rows, 2, coord_start + 4), axis=2)
    kept = rows_of(g, g.Where(g.Unsqueeze(is_kept, [2]), rows, -1), marked_first(g, is_kept))
    return g.Reshape(g.pad(kept, {1: (0, total - count)}, -1), g.dims(x))


@mxnet_to_onnx("_contrib_MultiBoxDetection", ignore={"background_id": "MXNet takes class 0 for it regardless"})
def multibox_detection(
    g: OnnxBuilder,
    probabilities: Value,
    offsets: Value,
    anchors: Value,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
    nms_topk: int = -1,
) -> Value:
    require_rank(probabilities, 3)
    batch, classes, total = g.dims(probabilities)
    objects = g.slice(probabilities, 1, 1)  # without the background
    scores, ids = g.ReduceMax(objects, [1], keepdims=0), g.ArgMax(objects, axis=1, keepdims=0)
    boxes = decoded(g, g.Reshape(offsets, [batch, total, 4]), anchors, "corner", variances)
    labels = g.stack([g.cast(ids, scores.dtype), scores], 2)
    is_valid = g.And(g.GreaterOrEqual(scores, threshold), g.Greater(scores, -1))
    if clip:
        boxes = g.Clip(boxes, 0, 1)
    rows = g.Where(g.Unsqueeze(is_valid, [2]), g.Concat(labels, boxes, axis=2), -1)
    unsorted = rows_of(g, rows, marked_first(g, is_valid))
    if not 0 < nms_threshold <= 1:
        return unsorted
    count = g.minimum(total, nms_topk) if nms_topk > 0 else total
    order = best_first(g, g.Where(is_valid, scores, -math.inf), count)
    ids, rest = g.split(rows_of(g, rows, order), 2, [1, 5])
    members = None
    if not force_suppress:
        members = g.Equal(g.move_axis(g.Max(ids, 0), 2, 1), g.along(g.arange(classes - 1, ids.dtype), 1, 3))
    below = float(np.nextafter(np.float32(nms_threshold), np.float32(0)))  # an equal overlap suppresses too
    is_kept = survivors(g, *halves(g, g.slice(rest, 2, 1)), below, members)
    best = g.Concat(g.Where(g.Unsqueeze(is_kept, [2]), ids, -1), rest, axis=2)
    # After the best ones, MXNet leaves the rows as they were before it sorted them, without their classes.
    others = g.slice(g.slice(unsorted, 1, count), 2, 1)
    return g.Concat(best, g.pad(others, {2: (1, 0)}, -1), axis=1)
