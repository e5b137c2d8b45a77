"""The region proposals of Faster R-CNN."""

import numpy as np

from registry import Array, Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Value
from translators.mxnet_to_onnx.arguments import Floats, require_rank, require_size
from translators.mxnet_to_onnx.boxes import decoded, grid_of, halves
from translators.mxnet_to_onnx.detect import best_first, marked_first, rows_of, survivors

_LAST_PIXEL = [0, 0, 1, 1]


def _proposal_anchors(stride: int, ratios: Floats, scales: Floats) -> Array:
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
    shapes = _proposal_anchors(feature_stride, ratios, scales)
    batch, _, height, width = g.dims(probabilities)
    require_size(probabilities, 1, 2 * len(shapes), "its number of anchors")
    grid = grid_of(g, *(g.arange(size, FLOAT) for size in (width, height)))
    anchors = g.Reshape(grid * feature_stride + shapes, [1, -1, 4])
    scores = g.Reshape(g.move_axis(g.slice(probabilities, 1, len(shapes)), 1, 3), [batch, -1, 1])
    deltas = g.Reshape(g.move_axis(deltas, 1, 3), [batch, -1, 4])
    if iou_loss:
        boxes = anchors + deltas
    else:
        whole_anchors = anchors + _LAST_PIXEL
        boxes = decoded(g, deltas, whole_anchors, "corner", [1] * 4) - _LAST_PIXEL
    info = g.Unsqueeze(image_info, [1])
    limits = g.Gather(info, [1, 0, 1, 0], axis=2)
    low, high = halves(g, g.Max(g.Min(boxes, limits - 1), 0))

    def in_any_direction(condition: Value) -> Value:
        return g.Greater(g.ReduceMax(g.cast(condition, FLOAT), [2]), 0)

    cells = g.Reshape(g.Expand(grid, [1, 1, len(shapes), 1]), [1, -1, 4])
    is_outside = in_any_direction(g.GreaterOrEqual(cells, g.Floor(limits / feature_stride)))
    least = g.slice(info, 2, 2, 3) * rpn_min_size
    is_small = in_any_direction(g.Less(high - low + 1, least))
    growth = g.Where(is_small, least / 2, 0)
    scores = g.Where(g.Or(is_small, is_outside), -1, scores)
    count = g.minimum(g.dim(scores, 1), rpn_pre_nms_top_n) if rpn_pre_nms_top_n > 0 else g.dim(scores, 1)
    rows = rows_of(
        g, g.Concat(low - growth, high + growth, scores, axis=2), best_first(g, g.Squeeze(scores, [2]), count)
    )
    is_kept = survivors(g, g.slice(rows, 2, 0, 2), g.slice(rows, 2, 2, 4) + 1, threshold)
    # Where too few survive, they are repeated.
    turns = g.Mod(g.arange(rpn_post_nms_top_n), g.ReduceSum(g.cast(is_kept, INT), [1]))
    boxes, scores = g.split(rows_of(g, rows, rows_of(g, marked_first(g, is_kept), turns)), 2, [4, 1])
    images = g.Expand(g.along(g.arange(batch, FLOAT), 0, 3), [1, rpn_post_nms_top_n, 1])
    return [g.Reshape(g.Concat(images, boxes, axis=2), [-1, 5]), g.Reshape(scores, [-1, 1])]
