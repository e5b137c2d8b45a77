import math
from typing import Literal

from registry import Unsupported, onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.sizes import arange, spread
from translators.ir.graph import FLOAT, Value


@onnx_to_mxnet("NonMaxSuppression")
def non_max_suppression(
    g: MxnetBuilder,
    boxes: Value,
    scores: Value,
    most_boxes: int,
    iou: float = 0.0,
    least_score: float = -math.inf,
    *,
    center_point_box: int,
) -> Value:
    """Each class of each image is a list of its own. A row carries its three indices through MXNet's operator."""
    if most_boxes <= 0:
        raise Unsupported("it selects no box, and MXNet has no empty tensors")
    first, second = g.cut(boxes, 2, 0, 2), g.cut(boxes, 2, 2)
    if center_point_box:
        half = g.scalar_op("mul", second, 0.5)
        first, second = g.broadcast_sub(first, half), g.broadcast_add(first, half)
    corners = g.concat([g.broadcast_minimum(first, second), g.broadcast_maximum(first, second)], 2)
    column = g.unsqueeze(scores, [3])
    places = []
    for axis, dim in enumerate(scores.shape):
        steps = g.Reshape(g.cast(arange(g, dim), FLOAT), shape=[-1 if other == axis else 1 for other in range(4)])
        places.append(g.broadcast_like(steps, column))
    rows = g.concat([*places, column, spread(g, g.unsqueeze(corners, [1]), {1: scores.shape[1]})], 3)
    # Survivors come first, by score, and the other rows are all -1.
    kept = g.op("_contrib_box_nms", rows, overlap_thresh=iou, valid_thresh=least_score, score_index=3, coord_start=4)
    best = g.Reshape(g.slice(kept, begin=[0] * 4, end=[None, None, min(most_boxes, 2**31 - 1), 3]), shape=[-1, 3])
    is_survivor = g.Reshape(g.scalar_op("plus", g.cut(best, 1, 0, 1), 1), shape=[-1])
    return g.op("_contrib_boolean_mask", best, is_survivor)


@onnx_to_mxnet("RoiAlign")
def roi_align(
    g: MxnetBuilder,
    x: Value,
    rois: Value,
    batch_indices: Value,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"],
    mode: Literal["avg"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Value:
    del mode  # the only one that MXNet has
    if not 0 <= spatial_scale <= 1:
        rois, spatial_scale = g.scalar_op("mul", rois, spatial_scale), 1.0
    return g.op(
        "_contrib_ROIAlign",
        x,
        g.concat([g.unsqueeze(g.cast(batch_indices, g.type_of(x)), [1]), rois], 1),
        pooled_size=[output_height, output_width],
        spatial_scale=spatial_scale,
        sample_ratio=sampling_ratio or -1,
        aligned=coordinate_transformation_mode == "half_pixel",
    )
