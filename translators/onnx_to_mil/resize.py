from collections.abc import Sequence
from typing import Any, Literal

from registry import Array, Unsupported, onnx_to_mil
from translators.analysis.image_scaling import IGNORED_BY_LAYERS, Coordinates, ImageScaling
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value


@onnx_to_mil("Resize", ignore=IGNORED_BY_LAYERS)
def resize(
    g: MilBuilder,
    x: Value,
    _roi: Value | None = None,  # only tf_crop_and_resize reads it
    scales: Array | None = None,
    sizes: Value | None = None,
    *,
    axes: list[int] | None = None,
    coordinate_transformation_mode: Coordinates,
    mode: Literal["nearest", "linear"],
    nearest_mode: str,
) -> Value:
    scaling = ImageScaling.of(x, scales, sizes, axes, coordinate_transformation_mode, mode, nearest_mode)
    added = range(4 - x.rank)  # Apple's converter resizes at rank 4 or more
    image = g.unsqueeze(x, added)
    if mode == "nearest":
        y = g.upsample_nearest_neighbor(x=image, **_by_axis(scaling.factors))
    elif scaling.factors and (scaling.grid != "asymmetric" or g.ios >= 16):
        y = g.upsample_bilinear(x=image, **_by_axis(scaling.factors), **_grid(g, scaling.grid))
    elif scaling.grid == "half_pixel":  # Apple expects `resize_bilinear` to crash on this grid
        y = g.upsample_bilinear(x=image, **_by_axis(scaling.ratios(x)), **_grid(g, scaling.grid))
    elif scaling.sizes:
        height, width = scaling.sizes
        sampling = "DEFAULT" if scaling.grid == "asymmetric" else "STRICT_ALIGN_CORNERS"
        y = g.resize_bilinear(x=image, target_size_height=height, target_size_width=width, sampling_mode=sampling)
    else:
        raise Unsupported("it needs a fixed size before iOS 16")
    return g.squeeze(y, added)


def _by_axis(factors: Sequence[float] | None) -> dict[str, Any]:
    return dict(zip(("scale_factor_height", "scale_factor_width"), factors or (), strict=True))


def _grid(g: MilBuilder, grid: str) -> dict[str, Any]:
    arguments = {"align_corners": grid == "align_corners"}
    if g.ios >= 16:
        arguments["half_pixel_centers"] = grid == "half_pixel"
    return arguments


@onnx_to_mil("GridSample")
def grid_sample(
    g: MilBuilder,
    x: Value,
    grid: Value,
    *,
    align_corners: int,
    mode: Literal["linear"],
    padding_mode: Literal["zeros", "border", "reflection"],
) -> Value:
    if x.rank != 4 or x.dtype.kind != "f" or g.variable_of(grid).shape[-1] != 2 or g.ios < 16:
        raise Unsupported("it does not sample a float image")
    reflection = "reflection" if align_corners else "symmetric"
    padding = {"zeros": "constant", "border": "border", "reflection": reflection}[padding_mode]
    return g.resample(
        x=x,
        coordinates=grid,
        sampling_mode=f"bi{mode}",
        padding_mode=padding,
        padding_value=0.0,
        coordinates_mode="normalized_minus_one_to_one",
        align_corners=bool(align_corners),
    )
