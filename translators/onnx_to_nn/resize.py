from fractions import Fraction
from typing import Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_nn
from translators.analysis.elements import elements_of
from translators.builders.nn import NeuralNetworkBuilder
from translators.dims import is_static, quotient
from translators.graph import Value, is_integer

Coordinates = Literal["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]


def _factors(x: Value, axes: list[int], scales: Array | None, sizes: Value | None) -> list[Fraction]:
    """The scale of each axis, which must be the same in every run."""
    factors = [Fraction(1)] * x.rank
    targets = elements_of(sizes) if sizes else None
    for i, axis in enumerate(axes):
        dim, target = x.shape[axis], None if targets is None else targets[i]
        if scales is not None:
            factors[axis] = Fraction(float(scales[i]))
        elif isinstance(dim, int) and isinstance(target, int):
            factors[axis] = Fraction(target, dim)
        elif target is not None and isinstance(whole := quotient(target, dim), int):
            factors[axis] = Fraction(whole)
        else:
            raise Unsupported("its scale is computed at run time")
    return factors


@onnx_to_nn(
    "Resize",
    ignore={
        "cubic_coeff_a": "only for cubic mode",
        "extrapolation_value": "only for tf_crop_and_resize",
        "exclude_outside": "nearest and linear modes give the edge's value either way",
    },
)
def resize(
    g: NeuralNetworkBuilder,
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
    *others, height, width = [Fraction(1), *_factors(x, axes or list(range(x.rank)), scales, sizes)]
    if set(others) != {1} or x.rank < 3 or (mode == "linear" and is_integer(x.dtype)):
        raise Unsupported("it does not resize the height and width of an image")
    grid = "half_pixel" if "half_pixel" in coordinate_transformation_mode else coordinate_transformation_mode
    linear_mode = {"asymmetric": "DEFAULT", "align_corners": "ALIGN_CORNERS_TRUE", "half_pixel": "ALIGN_CORNERS_FALSE"}[
        grid
    ]
    if height.denominator == width.denominator == 1:
        whole = [int(height), int(width)]
        if mode == "linear":
            return g.upsample(x, scalingFactor=whole, mode="BILINEAR", linearUpsampleMode=linear_mode)
        if (grid, nearest_mode.split("_")[0]) in (
            ("asymmetric", "floor"),
            ("half_pixel", "round"),
        ):  # these repeat rows
            return g.upsample(x, scalingFactor=whole, mode="NN")
    elif mode == "linear" and is_static(x.shape[-2:]):
        # Core ML spaces its samples by the ratio of the sizes, so that must be the scale exactly.
        inputs, outputs = [x.size(-2), x.size(-1)], [height * x.size(-2), width * x.size(-1)]
        if all(size.denominator == 1 and size > 1 for size in outputs):
            return _resize_bilinear(g, x, inputs, [int(size) for size in outputs], grid)
    raise Unsupported("Core ML has no layer for this way of resizing")


def _resize_bilinear(g: NeuralNetworkBuilder, x: Value, inputs: list[int], outputs: list[int], grid: str) -> Value:
    if grid != "half_pixel":
        method = "UPSAMPLE_MODE" if grid == "asymmetric" else "STRICT_ALIGN_ENDPOINTS_MODE"
        return g.resizeBilinear(x, targetSize=outputs, mode={"samplingMethod": method})
    # The layer rounds the size down, so a ratio that float32 cannot hold is nudged up.
    ratios = [np.float32(after / before) for before, after in zip(inputs, outputs, strict=True)]
    factors = [
        float(r if float(r) * before >= after else np.nextafter(r, np.inf))
        for r, before, after in zip(ratios, inputs, outputs, strict=True)
    ]
    return g.upsample(x, fractionalScalingFactor=factors, mode="BILINEAR", linearUpsampleMode="ALIGN_CORNERS_FALSE")
