"""Pooling over regions. A region is a row (image, x1, y1, x2, y2)."""

import math

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value
from translators.mxnet_to_onnx.arguments import Ints, bounded, optional_input, require_rank, require_size
from translators.mxnet_to_onnx.elementwise import round_away
from translators.mxnet_to_onnx.numbers import as_indices


def _parts(g: OnnxBuilder, x: Value, rois: Value) -> tuple[Value, Value, Value]:
    """Each region's image, whether there is such an image as [R, 1, 1, 1], and the corners."""
    require_rank(x, 4)
    require_rank(rois, 2)
    require_size(rois, 1, 5, "a region")
    given = g.cast(g.Gather(rois, 0, axis=1), INT)
    images = as_indices(g, given, g.dim(x, 0))
    return images, g.along(g.Equal(images, given), 0, 4), g.slice(rois, 1, 1)


@mxnet_to_onnx("ROIPooling")
def roi_pooling(g: OnnxBuilder, x: Value, rois: Value, *, pooled_size: Ints, spatial_scale: float) -> Value:
    images, exists, corners = _parts(g, x, rois)
    regions = g.Concat(g.Unsqueeze(g.cast(images, rois.dtype), [1]), corners, axis=1)
    return g.Where(exists, g.MaxRoiPool(x, regions, pooled_shape=list(pooled_size), spatial_scale=spatial_scale), 0)


@mxnet_to_onnx("_contrib_ROIAlign")
def roi_align(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    *,
    pooled_size: Ints,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Value:
    images, exists, corners = _parts(g, x, rois)
    height, width = pooled_size
    y = g.RoiAlign(
        x,
        corners,
        images,
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
        output_height=height,
        output_width=width,
        sampling_ratio=max(sample_ratio, 0),
        spatial_scale=spatial_scale,
    )
    if position_sensitive:  # each bin has a channel of its own
        bins = bounded(height * width, "bins")
        own = np.arange(bins).reshape(height, width) * (bins + 1)
        y = g.Gather(g.Reshape(y, [g.dim(y, 0), g.dim(x, 1) // bins, bins * bins]), own, axis=2)
    return g.Where(exists, y, 0)


def _weighted_bins(
    g: OnnxBuilder, x: Value, images: Value, rows: Value, columns: Value, count: int, side: int
) -> Value:
    """Sums over each bin, in its own channels. `rows` is [P, P, R, H] and `columns` [P, P, R, W]; P may broadcast."""
    bins = rows.size(0)
    batch, _, height, width = g.dims(x)
    bounded(bins * bins * count, "bins")
    require_size(x, 1, count * side * side, "output_dim times the square of group_size")
    group = np.arange(bins) * side // bins
    channels = (np.arange(count) * side + group[:, None, None, None]) * side + group[None, :, None, None]
    planes = g.Gather(g.Reshape(g.move_axis(x, 1, 0), [count * side * side, -1]), channels.reshape(bins, bins, count))
    in_image = g.cast(g.Equal(g.Unsqueeze(images, [1]), g.arange(batch)), x.dtype)
    rows = g.Reshape(g.Unsqueeze(in_image, [2]) * g.Unsqueeze(rows, [3]), [0, 0, 0, batch * height, 1])
    weights = g.Reshape(rows * g.Unsqueeze(columns, [3]), [0, 0, 0, batch * height * width])
    return g.Transpose(g.MatMul(weights, g.move_axis(planes, 2, 3)), perm=[2, 3, 0, 1])


def _extents(g: OnnxBuilder, corners: Value, scale: float, shift: float) -> list[tuple[Value, Value]]:
    """The start and the length of each region as [R, 1], down and then across."""
    left, top, right, bottom = g.split(round_away(g, corners), 1, [1] * 4)
    pairs = [(start * scale - shift, (end + 1) * scale - shift) for start, end in ((top, bottom), (left, right))]
    return [(start, g.Max(end - start, 0.1)) for start, end in pairs]


def _shares(g: OnnxBuilder, weights: Value, count: Value) -> Value:
    return weights / g.Max(count, 1)


@mxnet_to_onnx("_contrib_PSROIPooling")
def ps_roi_pooling(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    *,
    spatial_scale: float,
    output_dim: int,
    pooled_size: int,
    group_size: int = 0,
) -> Value:
    images, _, corners = _parts(g, x, rois)
    weights = []
    for axis, (start, length) in enumerate(_extents(g, corners, spatial_scale, 0)):
        bins = g.along(g.arange(pooled_size, x.dtype), axis, 4)
        places = g.arange(g.dim(x, 2 + axis), x.dtype)
        step = length / pooled_size
        first, end = g.Floor(bins * step + start), g.Ceil((bins + 1) * step + start)
        inside = g.cast(g.And(g.GreaterOrEqual(places, first), g.Less(places, end)), x.dtype)
        shares = _shares(g, inside, g.ReduceSum(inside, [-1]))
        weights.append(g.unsqueeze(shares, range(axis)))
    return _weighted_bins(g, x, images, weights[0], weights[1], output_dim, group_size or pooled_size)


@mxnet_to_onnx("_contrib_DeformablePSROIPooling")
def deformable_ps_roi_pooling(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    trans: Value | None = None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Value:
    images, _, corners = _parts(g, x, rois)
    if min(pooled_size, sample_per_part) < 1:
        raise Invalid("pooled_size and sample_per_part must be positive")
    if (trans := optional_input(trans, not no_trans, "trans")) and trans.size(1) != 2:
        raise Unsupported("its regions are moved differently for each class")
    bounded(pooled_size**2, "bins")
    part_count = part_size or pooled_size
    parts = np.floor(np.arange(pooled_size, dtype=np.float32) / pooled_size * part_count).astype(
        INT
    )  # one for each bin
    weights = []
    for axis, (start, length) in enumerate(_extents(g, corners, spatial_scale, 0.5)):
        size, step = g.dim(x, 2 + axis), length / pooled_size
        first = g.unsqueeze(g.along(g.arange(pooled_size, x.dtype), axis, 4) * step + start, range(axis))
        if trans:
            moves = g.Gather(g.Gather(g.slice(trans, 1, 1 - axis, 2 - axis), parts, axis=2), parts, axis=3)
            first = first + g.Transpose(moves, perm=[2, 3, 0, 1]) * trans_std * length
        points = first + g.arange(sample_per_part, x.dtype) * (step / sample_per_part)
        last = g.cast(size - 1, x.dtype)
        counts = g.cast(g.And(g.GreaterOrEqual(points, -0.5), g.LessOrEqual(points, last + 0.5)), x.dtype)
        distances = g.Abs(g.Unsqueeze(g.Min(g.Max(points, 0), last), [4]) - g.arange(size, x.dtype))
        total = g.ReduceSum(g.Relu(1 - distances) * g.Unsqueeze(counts, [4]), [3], keepdims=0)
        weights.append(_shares(g, total, g.ReduceSum(counts, [-1])))
    return _weighted_bins(g, x, images, weights[0], weights[1], output_dim, group_size)


@mxnet_to_onnx("_contrib_RROIAlign")
def rotated_roi_align(
    g: OnnxBuilder, x: Value, rois: Value, *, pooled_size: Ints, spatial_scale: float, sampling_ratio: int = -1
) -> Value:
    """Here a region is (image, x, y, width, height, degrees)."""
    require_rank(x, 4)
    if sampling_ratio <= 0:
        raise Unsupported("the number of its samples depends on each region", "set sampling_ratio, usually to 2")
    images, *geometry, degrees = g.split(g.Unsqueeze(rois, [2]), 1, [1] * 6)
    centre_x, centre_y, width, height = (number * spatial_scale for number in geometry)
    counts = [bounded(size * sampling_ratio, "samples") for size in pooled_size]
    rows, columns = (((np.arange(count) + 0.5) / count - 0.5).astype(x.dtype) for count in counts)
    down, across = g.Max(height, 1) * rows[:, None], g.Max(width, 1) * columns
    angle = degrees * (math.pi / 180)
    cosine, sine = g.Cos(angle), g.Sin(angle)
    points = g.stack([across * cosine + down * sine + centre_x, down * cosine - across * sine + centre_y], 3)
    sizes = g.cast(g.value([g.dim(x, 3), g.dim(x, 2)]), x.dtype)
    is_near = g.ReduceMin(g.cast(g.And(g.GreaterOrEqual(points, -1), g.LessOrEqual(points, sizes)), x.dtype), [3])
    own = g.Gather(x, g.Reshape(g.cast(images, INT), [-1]))
    samples = g.GridSample(own, (points * 2 + 1) / sizes - 1, padding_mode="border") * g.move_axis(is_near, 3, 1)
    return g.AveragePool(samples, kernel_shape=[sampling_ratio] * 2, strides=[sampling_ratio] * 2)
