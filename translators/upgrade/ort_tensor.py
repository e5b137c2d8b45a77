"""onnxruntime's operators on shapes, windows and places. Most came before ONNX had its own."""

from typing import Literal

import numpy as np

from registry import Invalid, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.analysis.windows import AutoPad
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, INT32, Value


@upgrade(ORT + "ExpandDims")
def expand_dims(g: OnnxBuilder, x: Value, axis: int) -> Value:
    return g.Unsqueeze(x, [axis])


@upgrade(ORT + "GatherND")
def gather_nd(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    return g.GatherND(x, g.cast(indices, INT))


@upgrade(ORT + "Pad")
def pad(g: OnnxBuilder, x: Value, pads: Value, fill: Value | None = None, *, mode: str = "constant") -> Value:
    return g.Pad(x, g.Reshape(pads, [-1]), fill and g.scalar(fill), mode=mode)


@upgrade(ORT + "Range")
def range_(g: OnnxBuilder, start: Value, limit: Value, delta: Value | None = None) -> Value:
    return g.Range(g.scalar(start), g.scalar(limit), 1 if delta is None else g.scalar(delta))


@upgrade(ORT + "Trilu")
def trilu(g: OnnxBuilder, x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    return g.Trilu(x, k and g.scalar(k), upper=upper)


@upgrade(ORT + "Unique")
def unique(g: OnnxBuilder, x: Value) -> list[Value]:
    values, _, inverse, counts = g.multi("Unique", 4, x, sorted=0)
    return [values, inverse, counts]


@upgrade(ORT + "UnfoldTensor")
def unfold(g: OnnxBuilder, x: Value, *, size: int, dim: int = -1, step: int = 1) -> Value:
    axis = x.axis(dim)
    length = g.dim(x, dim)
    if size < 1 or step < 1 or (isinstance(length, int) and size > length):
        raise Invalid(f"size={size} and step={step} do not fit its input {list(x.shape)}")
    places = g.along(g.Range(0, length - size + 1, step), 0, 2) + g.arange(size)
    return g.move_axis(g.Gather(x, places, axis=axis), axis + 1, -1)


@upgrade(ORT + "Inverse")
def inverse(g: OnnxBuilder, x: Value) -> Value:
    """Gauss-Jordan elimination. Each column's pivot is its largest entry among the rows not yet used."""
    size = x.size(-1)
    if x.rank < 2 or x.size(-2) != size:
        raise Invalid(f"its input {list(x.shape)} does not hold square matrices")
    rows = g.along(g.arange(size), 0, 2)
    work = g.Concat(x, g.Expand(g.cast(g.Equal(rows, g.arange(size)), x.dtype), g.Shape(x)), axis=-1)
    for k in range(size):
        column = g.slice(work, -1, k, k + 1)
        is_pivot = g.Equal(rows, g.ArgMax(g.Where(g.Less(rows, k), -1, g.Abs(column)), axis=-2))
        pivot = g.ReduceSum(g.Where(is_pivot, work, 0), [-2])
        pivot /= g.slice(pivot, -1, k, k + 1)
        swapped = g.Where(is_pivot, g.slice(work, -2, k, k + 1), work)
        work = g.Where(g.Equal(rows, k), pivot, swapped - g.slice(swapped, -1, k, k + 1) * pivot)
    return g.slice(work, -1, size, 2 * size)


@upgrade(ORT + "GridSample")
def grid_sample(
    g: OnnxBuilder,
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: str = "zeros",
) -> Value:
    return g.GridSample(x, grid, align_corners=align_corners, mode=mode, padding_mode=padding_mode)


@upgrade(ORT + "CropAndResize")
def crop_and_resize(
    g: OnnxBuilder,
    x: Value,
    boxes: Value,
    batch_indices: Value,
    crop_size: list[int],
    *,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    """Each axis in turn is resampled by a product with weights [boxes, 1, count, size]."""
    require_rank("X", x, 4)
    require_rank("rois", boxes, 2)
    if len(crop_size) != 2 or min(crop_size) < 1:
        raise Invalid(f"crop_size={crop_size} is not two positive numbers")

    def along(axis: int) -> tuple[Value, Value]:
        count = crop_size[axis]
        size = g.dim(x, 2 + axis)
        low, high = (g.unsqueeze(g.slice(boxes, 1, i, i + 1), [2, 3]) for i in (axis, axis + 2))
        last = g.cast(size - 1, FLOAT)
        if count == 1:
            points = (low + high) * 0.5 * last
        else:  # the last point is the box's own edge, whatever the rounding
            steps = g.along(g.arange(count, FLOAT), 0, 2)
            points = g.Where(
                g.Equal(steps, count - 1), high * last, low * last + steps * ((high - low) * last / (count - 1))
            )
        pixels = g.arange(size, FLOAT)
        if mode == "nearest":
            weights = g.cast(g.Equal(g.Floor(points + 0.5), pixels), FLOAT)
        else:
            weights = g.Relu(1 - g.Abs(points - pixels))
        return weights, g.And(g.GreaterOrEqual(points, 0), g.LessOrEqual(points, last))

    rows, row_inside = along(0)
    columns, column_inside = along(1)
    crops = g.MatMul(g.MatMul(rows, g.Gather(x, batch_indices)), g.move_axis(columns, 3, 2))
    return g.Where(g.And(row_inside, g.move_axis(column_inside, 3, 2)), crops, extrapolation_value)


@upgrade(ORT + "ConvTransposeWithDynamicPads")
def conv_transpose(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    pads: list[int] | None = None,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    return g.ConvTranspose(
        x,
        weights,
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        output_padding=output_padding,
        pads=pads if auto_pad == "NOTSET" else None,
        strides=strides,
    )


@upgrade(ORT + "NhwcMaxPool")
def max_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    kernel_shape: list[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    pooled = g.MaxPool(
        g.move_axis(x, -1, 1),
        kernel_shape=kernel_shape,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        dilations=dilations,
        pads=pads,
        strides=strides,
    )
    return g.move_axis(pooled, 1, -1)


@upgrade(ORT + "MatMulInteger16")
def mat_mul_integer(g: OnnxBuilder, a: Value, b: Value) -> Value:
    product = g.MatMul(g.cast(a, INT32), g.cast(b, INT32))
    return g.cast(product, np.dtype(np.uint32)) if a.dtype.kind == b.dtype.kind == "u" else product
