from typing import Literal

import numpy as np

from registry import Array, upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

Mode = Literal["nearest", "linear", "bilinear"]


def _resize(
    g: OnnxBuilder, x: Value, scales: Value | Array | list[float], mode: Mode, rounding: str = "floor"
) -> Value:
    return g.Resize(
        x,
        None,
        scales,
        mode=mode.removeprefix("bi"),
        coordinate_transformation_mode="asymmetric",
        nearest_mode=rounding,
    )


@upgrade("Upsample-1")
def upsample_image(g: OnnxBuilder, x: Value, *, mode: Mode, height_scale: float, width_scale: float) -> Value:
    return _resize(g, x, [1.0, 1.0, height_scale, width_scale], mode)


@upgrade("Upsample-7")
def upsample_by_attribute(g: OnnxBuilder, x: Value, *, mode: Mode, scales: list[float]) -> Value:
    return _resize(g, x, scales, mode)


@upgrade("Upsample-9", "Upsample-10")
def upsample(g: OnnxBuilder, x: Value, scales: Value, *, mode: Mode) -> Value:
    return _resize(g, x, scales, mode)


@upgrade("Resize-10")
def resize(g: OnnxBuilder, x: Value, scales: Value, *, mode: Mode) -> Value:
    """In nearest mode this version rounds down where it enlarges, and up where it shrinks."""
    if mode != "nearest" or (scales.const is not None and np.all(scales.const >= 1)):
        return _resize(g, x, scales, mode)
    shrunk = _resize(g, x, g.Min(scales, 1), mode, "ceil")
    return _resize(g, shrunk, g.Max(scales, 1), mode)


@upgrade("GridSample-16")
def grid_sample(g: OnnxBuilder, x: Value, grid: Value, *, mode: str, align_corners: int, padding_mode: str) -> Value:
    return g.GridSample(x, grid, mode=mode.removeprefix("bi"), align_corners=align_corners, padding_mode=padding_mode)


@upgrade("RoiAlign-10")
def roi_align(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    batch_indices: Value,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Value:
    return g.RoiAlign(
        x,
        rois,
        batch_indices,
        coordinate_transformation_mode="output_half_pixel",
        mode=mode,
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )
