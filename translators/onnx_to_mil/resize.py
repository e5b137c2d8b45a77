from typing import Literal

from registry import Array, Unsupported, onnx_to_mil
from translators.analysis.image_scaling import IGNORED_BY_LAYERS, Coordinates, ImageScaling
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value

_SAMPLING = {"asymmetric": "DEFAULT", "align_corners": "STRICT_ALIGN_CORNERS", "half_pixel": "UNALIGN_CORNERS"}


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
    if scaling.factors:
        factors = dict(zip(("scale_factor_height", "scale_factor_width"), scaling.factors, strict=True))
        if mode == "nearest":
            return g.upsample_nearest_neighbor(x=x, **factors)
        if scaling.grid != "asymmetric" or g.ios >= 16:
            centres = scaling.grid == "half_pixel" if g.ios >= 16 else None
            return g.upsample_bilinear(
                x=x, align_corners=scaling.grid == "align_corners", half_pixel_centers=centres, **factors
            )
    if not scaling.sizes:
        raise Unsupported("it needs a fixed size before iOS 16")
    height, width = scaling.sizes
    return g.resize_bilinear(
        x=x, target_size_height=height, target_size_width=width, sampling_mode=_SAMPLING[scaling.grid]
    )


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
    padding = {"zeros": "constant", "border": "border"}.get(
        padding_mode, "reflection" if align_corners else "symmetric"
    )
    return g.resample(
        x=x,
        coordinates=grid,
        sampling_mode=f"bi{mode}",
        padding_mode=padding,
        padding_value=0.0,
        coordinates_mode="normalized_minus_one_to_one",
        align_corners=bool(align_corners),
    )
