"""Operators that read an image at computed places."""

from typing import Literal

import numpy as np

from registry import Invalid, mxnet_to_onnx
from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.mxnet_to_onnx.arguments import TUNING, Ints, bounded, require_rank, require_size
from translators.mxnet_to_onnx.conv import bias_of, window_of
from translators.mxnet_to_onnx.numbers import as_weight
from translators.recipes.conv import add_bias


@mxnet_to_onnx("BilinearSampler", ignore=TUNING)
def bilinear_sampler(g: OnnxBuilder, x: Value, grid: Value) -> Value:
    return g.GridSample(x, g.move_axis(grid, 1, -1), align_corners=1)


@mxnet_to_onnx("GridGenerator")
def grid_generator(
    g: OnnxBuilder, x: Value, *, transform_type: Literal["affine", "warp"], target_shape: Ints = (0, 0)
) -> Value:
    if transform_type == "warp":
        require_rank(x, 4)
        planes = []
        for flow, axis in zip(g.split(x, 1, [1, 1]), (3, 2), strict=True):
            size = g.dim(x, axis)
            pixels = flow + g.along(g.arange(size, x.dtype), axis, 4)
            planes.append(pixels / (g.cast(size - 1, x.dtype) / 2) - 1)
        return g.Concat(*planes, axis=1)
    if len(target_shape) != 2 or min(target_shape) < 2:
        raise Invalid(f"target_shape={list(target_shape)} is not two sizes of 2 or more")
    bounded(target_shape[0] * target_shape[1], "points")
    down, across = np.meshgrid(*(np.linspace(-1, 1, size) for size in target_shape), indexing="ij")
    points = np.stack([across, down, np.ones_like(down)]).reshape(3, -1).astype(x.dtype)
    return g.Reshape(g.MatMul(g.Reshape(x, [-1, 2, 3]), points), [-1, 2, *target_shape])


@mxnet_to_onnx("SpatialTransformer", ignore=TUNING)
def spatial_transformer(
    g: OnnxBuilder,
    x: Value,
    transform: Value,
    *,
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],  # noqa: ARG001 (the annotation refuses any other)
    target_shape: Ints = (0, 0),
) -> Value:
    grid = grid_generator(g, transform, transform_type=transform_type, target_shape=target_shape)
    return bilinear_sampler(g, x, grid)


def _deformed_columns(
    g: OnnxBuilder, x: Value, offset: Value, mask: Value | None, window: Window, groups: int
) -> Value:
    """[N * groups, C / groups, kernel entries, places]. ONNX's DeformConv is too new, and has other edges.

    Without a mask, a point before the first pixel or past the last one's far side reads 0, and no point fades.
    """
    batch, channels, *sizes = g.dims(x)
    entries = np.indices(window.kernel).reshape(2, -1, 1, 1)
    count, places = entries.shape[1], g.dims(offset)[2:]
    shifts = g.Reshape(offset, [batch * groups * count, 2, *places])
    coordinates, inside = [], []
    for axis, size in enumerate(g.cast(size, x.dtype) for size in sizes):
        starts = g.along(g.arange(places[axis], x.dtype) * window.strides[axis], axis, 2)
        usual = starts + (entries[axis] * window.dilations[axis] - window.before[axis]).astype(x.dtype)
        moved = g.Reshape(g.Gather(shifts, axis, axis=1), [batch * groups, count, *places]) + usual
        points = g.Reshape(moved, [batch * groups, count, g.count(places)])
        coordinates.append((points * 2 + 1) / size - 1)
        inside.append(g.And(g.GreaterOrEqual(points, 0), g.Less(points, size)))
    images = g.Reshape(x, [batch * groups, channels // groups, *sizes])
    columns = g.GridSample(images, g.stack(coordinates[::-1], 3), padding_mode="zeros" if mask else "border")
    factors = g.cast(g.And(*inside), x.dtype) if mask is None else mask
    return columns * g.Reshape(factors, [batch * groups, 1, count, g.count(places)])


def _register_deformable(name: str, is_modulated: bool) -> None:
    @mxnet_to_onnx(name, ignore=TUNING)
    def deformable_convolution(
        g: OnnxBuilder,
        x: Value,
        offset: Value,
        *rest: Value,
        kernel: Ints,
        num_filter: int,
        stride: Ints = (),
        dilate: Ints = (),
        pad: Ints = (),
        num_group: int = 1,
        num_deformable_group: int = 1,
        no_bias: bool = False,
        layout: Literal["NCHW"] = "NCHW",  # noqa: ARG001 (the annotation refuses any other)
    ) -> Value:
        require_rank(x, 4)
        needed = ["mask", "weight"] if is_modulated else ["weight"]
        if not no_bias:
            needed.append("bias")
        if len(rest) != len(needed):
            raise Invalid(f"it has {2 + len(rest)} inputs, and needs {2 + len(needed)}")
        given = dict(zip(needed, rest, strict=True))
        mask, weight = given.get("mask"), as_weight(g, given["weight"], x)
        require_size(weight, 0, num_filter, "num_filter")
        if list(kernel) != list(weight.static_shape[2:]):
            raise Invalid(f"kernel={list(kernel)} contradicts its weights {list(weight.shape)}")
        columns = _deformed_columns(g, x, offset, mask, window_of(kernel, stride, dilate, pad), num_deformable_group)
        batch, places = g.dim(x, 0), g.dims(offset)[2:]
        depth = g.count(g.dims(weight)[1:])
        filters = g.Reshape(weight, [num_group, num_filter // num_group, depth])
        y = g.MatMul(filters, g.Reshape(columns, [batch, num_group, depth, g.count(places)]))
        bias = bias_of(g, x, given.get("bias"), no_bias, num_filter)
        return add_bias(g, g.Reshape(y, [batch, num_filter, *places]), bias)


_register_deformable("_contrib_DeformableConvolution", is_modulated=False)
_register_deformable("_contrib_ModulatedDeformableConvolution", is_modulated=True)
