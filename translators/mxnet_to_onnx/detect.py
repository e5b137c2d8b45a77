"""Non-maximum suppression. MXNet's results have fixed shapes, so ONNX's list of indices becomes a mask."""

import math

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value
from translators.mxnet_to_onnx.arguments import (
    Floats,
    require_rank,
    require_rank_from,
    require_size,
)
from translators.mxnet_to_onnx.boxes import Format, centres_of, corners_of, decoded, grid_of, halves
from translators.mxnet_to_onnx.numbers import as_type

_MOST_CLASS_SLOTS = 1024


def _rows(g: OnnxBuilder, x: Value, order: Value) -> Value:
    """Of [B, N, ...], the rows that [B, K] names."""
    return g.GatherND(x, g.Unsqueeze(order, [2]), batch_dims=1)


def _best(g: OnnxBuilder, scores: Value, count: Size) -> Value:
    """The indices of the highest of [B, N]. Equal scores keep their order."""
    return g.multi("TopK", 2, scores, [count], axis=1)[1]


def _countdown(g: OnnxBuilder, x: Value) -> Value:
    return g.cast(g.dim(x, 1) - g.arange(g.dim(x, 1)), FLOAT)


def _marked_first(g: OnnxBuilder, marks: Value) -> Value:
    """The order of [B, N] that puts the marked entries first, and otherwise changes nothing."""
    countdown = _countdown(g, marks)
    return _best(g, g.Where(marks, countdown, -countdown), g.dim(marks, 1))


def _survivors(g: OnnxBuilder, low: Value, high: Value, threshold: float, members: Value | None = None) -> Value:
    """Which of the boxes [B, K], best first, overlap no surviving one before them by more than `threshold`.

    `members` [B, classes, K] keeps classes apart.
    """
    batch, count, _ = g.dims(low)
    if threshold < 0:
        raise Unsupported(f"the overlap threshold {threshold} is negative")
    # ONNX would turn an inverted box the right way round. In MXNet it overlaps nothing.
    boxes = as_type(g, g.Concat(low, g.Max(low, high), axis=2), FLOAT)
    ranks = g.Where(members, _countdown(g, low), 0) if members else g.Expand(_countdown(g, low), [batch, 1, count])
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
    order = _best(g, g.Where(is_valid, scores, -math.inf), count)
    rows, is_valid = _rows(g, data, order), _rows(g, is_valid, order)
    boxes, members = g.slice(rows, 2, coord_start, coord_start + 4), None
    if id_index >= 0 and not force_suppress:
        members = _class_members(g, g.Where(is_valid, g.cast(g.Gather(rows, id_index, axis=2), INT), 0))
    is_kept = g.And(is_valid, _survivors(g, *corners_of(g, boxes, in_format), overlap_thresh, members))
    if in_format != out_format:  # MXNet takes a box whose first number is negative for an empty row
        changed = g.Concat(*(corners_of if out_format == "corner" else centres_of)(g, boxes, in_format), axis=2)
        boxes = g.Where(g.Less(g.slice(boxes, 2, 0, 1), 0), boxes, changed)
        rows = g.Concat(g.slice(rows, 2, 0, coord_start), boxes, g.slice(rows, 2, coord_start + 4), axis=2)
    kept = _rows(g, g.Where(g.Unsqueeze(is_kept, [2]), rows, -1), _marked_first(g, is_kept))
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
    (batch, classes, total), objects = g.dims(probabilities), g.slice(probabilities, 1, 1)
    scores, ids = g.ReduceMax(objects, [1], keepdims=0), g.ArgMax(objects, axis=1, keepdims=0)
    boxes = decoded(g, g.Reshape(offsets, [batch, total, 4]), anchors, "corner", variances)
    labels = g.stack([g.cast(ids, scores.dtype), scores], 2)
    is_valid = g.And(g.GreaterOrEqual(scores, threshold), g.Greater(scores, -1))
    rows = g.Where(g.Unsqueeze(is_valid, [2]), g.Concat(labels, g.Clip(boxes, 0, 1) if clip else boxes, axis=2), -1)
    unsorted = _rows(g, rows, _marked_first(g, is_valid))
    if not 0 < nms_threshold <= 1:
        return unsorted
    count = g.minimum(total, nms_topk) if nms_topk > 0 else total
    ids, rest = g.split(_rows(g, rows, _best(g, g.Where(is_valid, scores, -math.inf), count)), 2, [1, 5])
    members = (
        None
        if force_suppress
        else g.Equal(g.move_axis(g.Max(ids, 0), 2, 1), g.along(g.arange(classes - 1, ids.dtype), 1, 3))
    )
    below = float(np.nextafter(np.float32(nms_threshold), np.float32(0)))  # an equal overlap suppresses too
    is_kept = _survivors(g, *halves(g, g.slice(rest, 2, 1)), below, members)
    best = g.Concat(g.Where(g.Unsqueeze(is_kept, [2]), ids, -1), rest, axis=2)
    # After the best ones, MXNet leaves the rows as they were before it sorted them, without their classes.
    return g.Concat(best, g.pad(g.slice(g.slice(unsorted, 1, count), 2, 1), {2: (1, 0)}, -1), axis=1)


def _proposal_anchors(stride: int, ratios: Floats, scales: Floats) -> np.ndarray:
    anchors = []
    for ratio in np.array(ratios, np.float32):
        width = np.floor(np.sqrt(np.floor(np.float32(stride * stride) / ratio)) + 0.5)
        reaches = [(np.array([width, np.floor(width * ratio + 0.5)]) * scale - 1) / 2 for scale in scales]
        anchors += [np.concatenate([-reach, reach]) + (stride - 1) / 2 for reach in reaches]
    return np.array(anchors, np.float32)


@mxnet_to_onnx(
    "_contrib_Proposal",
    "_contrib_MultiProposal",
    ignore={"output_score": "only says whether other nodes may read the scores"},
)
def proposal(
    g: OnnxBuilder,
    probabilities: Value,
    deltas: Value,
    image_info: Value,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Floats = (4.0, 8.0, 16.0, 32.0),
    ratios: Floats = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    iou_loss: bool = False,
) -> list[Value]:
    """Its boxes include their last pixel. `image_info` has each image's height, width and scale."""
    require_rank(probabilities, 4)
    if not scales or not ratios or min(ratios) <= 0:
        raise Invalid("it needs a scale and a positive ratio")
    shapes, (batch, _, height, width) = _proposal_anchors(feature_stride, ratios, scales), g.dims(probabilities)
    require_size(probabilities, 1, 2 * len(shapes), "its number of anchors")
    grid = grid_of(g, *(g.arange(size, FLOAT) for size in (width, height)))
    anchors = g.Reshape(grid * feature_stride + shapes, [1, -1, 4])
    scores = g.Reshape(g.move_axis(g.slice(probabilities, 1, len(shapes)), 1, 3), [batch, -1, 1])
    deltas = g.Reshape(g.move_axis(deltas, 1, 3), [batch, -1, 4])
    last_pixel, info = [0, 0, 1, 1], g.Unsqueeze(image_info, [1])
    boxes = anchors + deltas if iou_loss else decoded(g, deltas, anchors + last_pixel, "corner", [1] * 4) - last_pixel
    limits = g.Gather(info, [1, 0, 1, 0], axis=2)
    low, high = halves(g, g.Max(g.Min(boxes, limits - 1), 0))

    def in_any_direction(condition: Value) -> Value:
        return g.Greater(g.ReduceMax(g.cast(condition, FLOAT), [2]), 0)

    cells = g.Reshape(g.Expand(grid, [1, 1, len(shapes), 1]), [1, -1, 4])
    is_outside = in_any_direction(g.GreaterOrEqual(cells, g.Floor(limits / feature_stride)))
    least = g.slice(info, 2, 2, 3) * rpn_min_size
    is_small = in_any_direction(g.Less(high - low + 1, least))
    growth, scores = g.Where(is_small, least / 2, 0), g.Where(g.Or(is_small, is_outside), -1, scores)
    count = g.minimum(g.dim(scores, 1), rpn_pre_nms_top_n) if rpn_pre_nms_top_n > 0 else g.dim(scores, 1)
    rows = _rows(g, g.Concat(low - growth, high + growth, scores, axis=2), _best(g, g.Squeeze(scores, [2]), count))
    is_kept = _survivors(g, g.slice(rows, 2, 0, 2), g.slice(rows, 2, 2, 4) + 1, threshold)
    # Where too few survive, they are repeated.
    turns = g.Mod(g.arange(rpn_post_nms_top_n), g.ReduceSum(g.cast(is_kept, INT), [1]))
    boxes, scores = g.split(_rows(g, rows, _rows(g, _marked_first(g, is_kept), turns)), 2, [4, 1])
    images = g.Expand(g.along(g.arange(batch, FLOAT), 0, 3), [1, rpn_post_nms_top_n, 1])
    return [g.Reshape(g.Concat(images, boxes, axis=2), [-1, 5]), g.Reshape(scores, [-1, 1])]
