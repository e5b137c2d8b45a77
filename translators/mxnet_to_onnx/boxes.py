"""The geometry of boxes, whose four numbers lie on the last axis."""

from typing import Literal

import numpy as np

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value
from translators.mxnet_to_onnx.arguments import Floats, require_rank, require_size

Format = Literal["corner", "center"]


def halves(g: OnnxBuilder, boxes: Value) -> tuple[Value, Value]:
    require_size(boxes, -1, 4, "a box")
    first, second = g.split(boxes, boxes.rank - 1, [2, 2])
    return first, second


def corners_of(g: OnnxBuilder, boxes: Value, form: Format) -> tuple[Value, Value]:
    first, second = halves(g, boxes)
    return (first, second) if form == "corner" else (first - second / 2, first + second / 2)


def centres_of(g: OnnxBuilder, boxes: Value, form: Format) -> tuple[Value, Value]:
    """The centres and the sizes."""
    first, second = halves(g, boxes)
    return (first, second) if form == "center" else ((first + second) / 2, second - first)


def decoded(g: OnnxBuilder, offsets: Value, anchors: Value, form: Format, scales: Floats, clip: float = -1) -> Value:
    """The corners of anchors that are moved and grown by `offsets`. A positive `clip` limits the growth's logarithm."""
    centres, sizes = centres_of(g, anchors, form)
    moves, growths = halves(g, offsets * list(scales))
    if clip > 0:
        growths = g.Min(growths, clip)
    centres = moves * sizes + centres
    reach = g.Exp(growths) * sizes / 2
    return g.Concat(centres - reach, centres + reach, axis=-1)


@mxnet_to_onnx("_contrib_box_decode")
def box_decode(
    g: OnnxBuilder,
    offsets: Value,
    anchors: Value,
    *,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: Format = "center",
) -> Value:
    require_rank(anchors, 3)
    return decoded(g, offsets, g.slice(anchors, 0, 0, 1), format, [std0, std1, std2, std3], clip)


@mxnet_to_onnx("_contrib_box_encode")
def box_encode(
    g: OnnxBuilder, samples: Value, matches: Value, anchors: Value, truths: Value, means: Value, deviations: Value
) -> list[Value]:
    matched = g.GatherND(truths, g.Unsqueeze(g.Max(g.cast(matches, INT), 0), [2]), batch_dims=1)
    centres, sizes = centres_of(g, matched, "corner")
    anchor_centres, anchor_sizes = centres_of(g, anchors, "corner")
    offsets = g.Concat((centres - anchor_centres) / anchor_sizes, g.Log(sizes / anchor_sizes), axis=-1)
    is_positive = g.Expand(g.Unsqueeze(g.Greater(samples, 0.5), [2]), [1, 1, 4])
    return [g.Where(is_positive, (offsets - means) / deviations, 0), g.cast(is_positive, anchors.dtype)]


@mxnet_to_onnx("_contrib_box_iou")
def box_iou(g: OnnxBuilder, first: Value, second: Value, *, format: Format = "corner") -> Value:
    def area(sizes: Value) -> Value:
        return g.ReduceProd(g.Relu(sizes), [-1], keepdims=0)

    low, high = corners_of(g, g.Reshape(first, [-1, 1, 4]), format)
    other_low, other_high = corners_of(g, g.Reshape(second, [1, -1, 4]), format)
    shared = area(g.Min(high, other_high) - g.Max(low, other_low))
    union = area(high - low) + area(other_high - other_low) - shared
    ratios = g.Where(g.Greater(shared, 0), shared / union, 0)
    return g.Reshape(ratios, [*g.dims(first)[:-1], *g.dims(second)[:-1]])


def grid_of(g: OnnxBuilder, across: Value, down: Value) -> Value:
    """(x, y, x, y) at each place, as [H, W, 1, 4]."""
    return g.along(across, 1, 4) * [1, 0, 1, 0] + g.along(down, 0, 4) * [0, 1, 0, 1]


@mxnet_to_onnx("_contrib_MultiBoxPrior")
def multibox_prior(
    g: OnnxBuilder,
    x: Value,
    *,
    sizes: Floats = (1.0,),
    ratios: Floats = (1.0,),
    clip: bool = False,
    steps: Floats = (-1.0, -1.0),
    offsets: Floats = (0.5, 0.5),
) -> Value:
    if not sizes or min(ratios, default=0) <= 0 or len(steps) != 2 or len(offsets) != 2:
        raise Invalid("it needs a size, positive ratios, two steps and two offsets")
    counts = [g.dim(x, 2), g.dim(x, 3)]
    height, width = (g.cast(count, x.dtype) for count in counts)
    strides = steps if min(steps) > 0 else (1 / height, 1 / width)
    down, across = ((g.arange(counts[axis], x.dtype) + offsets[axis]) * strides[axis] for axis in (0, 1))
    pairs = [(size, ratios[0] ** 0.5) for size in sizes] + [(sizes[0], ratio**0.5) for ratio in ratios[1:]]
    wide = np.array([[-size * root, 0, size * root, 0] for size, root in pairs], x.dtype) / 2
    tall = np.array([[0, -size / root, 0, size / root] for size, root in pairs], x.dtype) / 2
    boxes = g.Reshape(grid_of(g, across, down) + (wide * (height / width) + tall), [1, -1, 4])
    return g.Clip(boxes, 0, 1) if clip else boxes
