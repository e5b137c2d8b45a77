"""Operators that read an image at computed places."""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from registry import Unsupported, decompose
from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Value
from translators.recipes.conv import add_bias
from translators.recipes.resize import cubic_kernel, linear_kernel

Tap = tuple[Value, Value]  # positions along one axis, and their weights


def _taps(g: OnnxBuilder, points: Value, mode: str) -> list[Tap]:
    if mode == "nearest":
        return [(g.Round(points), g.value(1.0))]
    kernel, reach = (cubic_kernel(g, -0.75), 2) if mode == "cubic" else (linear_kernel(g), 1)
    positions = [g.Floor(points) + offset for offset in range(1 - reach, reach + 1)]
    return [(position, kernel(g.Abs(position - points))) for position in positions]


def _terms(g: OnnxBuilder, x: Value, taps: Sequence[Sequence[Tap]]) -> list[Value]:
    """The weighted neighbours, each [N, C, P], of `x` [N, C, ...] at taps [N, 1, P] per axis. Outside is zero."""
    batch, channels, *sizes = g.dims(x)
    flat = g.Reshape(g.cast(x, FLOAT), [batch, channels, g.count(sizes)])
    terms = []
    for corner in itertools.product(*taps):
        index, weight = g.value(0), g.value(1.0)
        for (position, share), size in zip(corner, sizes, strict=True):
            inside = g.Min(g.Max(position, 0), g.cast(size - 1, FLOAT))
            index = index * size + g.cast(inside, INT)
            weight = weight * g.Where(g.Equal(inside, position), share, 0)
        terms.append(g.GatherElements(flat, g.Expand(index, [batch, channels, 1]), axis=2) * weight)
    return terms


def _sample(g: OnnxBuilder, x: Value, taps: Sequence[Sequence[Tap]]) -> Value:
    first, *others = _terms(g, x, taps)
    return sum(others, first)


def _reflect(g: OnnxBuilder, points: Value, size: Value, align_corners: int) -> Value:
    low, span = (0.0, g.Max(size - 1, 1e-6)) if align_corners else (-0.5, size)
    return span - g.Abs(g.Mod(g.Abs(points - low), 2 * span, fmod=1) - span) + low


@decompose("GridSample")
def grid_sample(
    g: OnnxBuilder,
    x: Value,
    grid: Value,
    *,
    align_corners: int,
    mode: Literal["linear", "nearest", "cubic"],
    padding_mode: Literal["zeros", "border", "reflection"],
) -> Value:
    batch, *places, count = g.dims(grid)
    coordinates = g.Reshape(g.cast(grid, FLOAT), [batch, 1, g.count(places), count])

    def bring_inside(points: Value, size: Value) -> Value:
        points = _reflect(g, points, size, align_corners) if padding_mode == "reflection" else points
        return points if padding_mode == "zeros" else g.Min(g.Max(points, 0), size - 1)

    taps = []
    for axis in range(2, x.rank):
        size = g.cast(g.dim(x, axis), FLOAT)
        # The grid lists the last axis first, and runs from -1 to 1.
        unit = (g.Gather(coordinates, x.rank - 1 - axis, axis=3) + 1) / 2
        points = unit * (size - 1) if align_corners else unit * size - 0.5
        if mode == "cubic":
            taps.append([(bring_inside(position, size), weight) for position, weight in _taps(g, points, mode)])
        else:
            taps.append(_taps(g, bring_inside(points, size), mode))
    return g.cast(g.Reshape(_sample(g, x, taps), [batch, g.dim(x, 1), *places]), x.dtype)


@decompose("RoiAlign")
def roi_align(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    batch_indices: Value,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"],
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Value:
    if sampling_ratio <= 0:
        raise Unsupported(
            "attribute sampling_ratio=0 makes the number of samples depend on each box", "set it, usually to 2"
        )
    is_centred = coordinate_transformation_mode == "half_pixel"
    corners = g.cast(rois, FLOAT) * spatial_scale
    if is_centred:
        corners -= 0.5
    left, top, right, bottom = g.split(corners, 1, [1] * 4)
    samples = np.indices((output_height, output_width, sampling_ratio, sampling_ratio)).reshape(4, -1)
    taps = []
    for axis, (start, end, bins) in enumerate(((top, bottom, output_height), (left, right, output_width))):
        extent = end - start if is_centred else g.Max(end - start, 1)
        size = g.cast(g.dim(x, 2 + axis), FLOAT)
        offsets = (samples[axis] + (samples[2 + axis] + 0.5) / sampling_ratio) / bins
        points = g.Unsqueeze(start + extent * offsets.astype(np.float32), [1])
        is_near = g.And(g.GreaterOrEqual(points, -1), g.LessOrEqual(points, size))
        inside = g.Min(g.Max(points, 0), size - 1)
        taps.append([(position, g.Where(is_near, weight, 0)) for position, weight in _taps(g, inside, "linear")])
    images = g.Gather(x, batch_indices)
    values = _sample(g, images, taps) if mode == "avg" else g.Max(*_terms(g, images, taps))
    cells = g.Reshape(values, [*g.dims(images)[:2], output_height, output_width, sampling_ratio**2])
    return g.cast(g.op("ReduceMean" if mode == "avg" else "ReduceMax", cells, [4], keepdims=0), x.dtype)


def _kernel_positions(window: Window, counts: Sequence[int]) -> list[np.ndarray]:
    """For each spatial axis, where in the unpadded input each window's entries lie, as [entries, windows]."""
    entries = np.indices(window.kernel).reshape(window.rank, -1, 1)
    places = np.indices(counts).reshape(window.rank, 1, -1)
    return [
        entries[axis] * window.dilations[axis] + places[axis] * window.strides[axis] - window.before[axis]
        for axis in range(window.rank)
    ]


@decompose("DeformConv")
def deform_conv(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    offset: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    group: int,
    offset_group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape or w.static_shape[2:], strides, dilations, pads)
    batch = g.dim(x, 0)
    counts = [offset.size(axis) for axis in range(2, offset.rank)]
    positions = _kernel_positions(window, counts)
    entries, places = positions[0].shape
    shifts = g.Reshape(g.cast(offset, FLOAT), [batch * offset_group, entries, window.rank, places])
    points = (g.Gather(shifts, axis, axis=2) + positions[axis].astype(np.float32) for axis in range(window.rank))
    taps = [_taps(g, g.Reshape(p, [-1, 1, entries * places]), "linear") for p in points]
    columns = _sample(g, g.Reshape(x, [batch * offset_group, x.size(1) // offset_group, *g.dims(x)[2:]]), taps)
    columns = g.cast(columns, x.dtype)
    if mask is not None:
        columns *= g.Reshape(mask, [-1, 1, entries * places])
    filters = g.Reshape(w, [group, w.size(0) // group, -1])
    y = g.MatMul(filters, g.Reshape(columns, [batch, group, w.size(1) * entries, places]))
    return add_bias(g, g.Reshape(y, [batch, w.size(0), *counts]), bias)


@decompose("Col2Im")
def col2im(
    g: OnnxBuilder,
    x: Value,
    image_shape: list[int],
    block_shape: list[int],
    *,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(block_shape, strides, dilations, pads)
    axes = zip(image_shape, window.before, window.after, window.spans, window.strides, strict=True)
    counts = [(size + before + after - span) // stride + 1 for size, before, after, span, stride in axes]
    positions = _kernel_positions(window, counts)
    inside = np.logical_and.reduce([(p >= 0) & (p < size) for p, size in zip(positions, image_shape, strict=True)])
    batch = g.dim(x, 0)
    channels = x.size(1) // len(inside)
    area = int(np.prod(image_shape))
    # What lands in the padding goes to one spare row.
    targets = np.where(inside, np.ravel_multi_index(positions, image_shape, mode="clip"), area).reshape(-1, 1)
    rows = g.Transpose(g.Reshape(x, [batch * channels, inside.size]))
    image = g.ScatterND(g.full([area + 1, batch * channels], 0, x.dtype), targets, rows, reduction="add")
    return g.Reshape(g.Transpose(g.slice(image, 0, 0, area)), [batch, channels, *image_shape])
