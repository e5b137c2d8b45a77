from typing import Literal

import numpy as np

from registry import Array, onnx_to_nn
from translators.analysis.image_scaling import IGNORED_BY_LAYERS, Coordinates, ImageScaling
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value

_LINEAR_MODES = {"asymmetric": "DEFAULT", "align_corners": "ALIGN_CORNERS_TRUE", "half_pixel": "ALIGN_CORNERS_FALSE"}


@onnx_to_nn("Resize", ignore=IGNORED_BY_LAYERS)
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
    scaling = ImageScaling.of(x, scales, sizes, axes, coordinate_transformation_mode, mode, nearest_mode)
    if scaling.sizes and not scaling.factors:
        return _resize_bilinear(g, x, [x.size(-2), x.size(-1)], scaling.sizes, scaling.grid)
    if mode == "nearest":
        return g.upsample(x, scalingFactor=scaling.factors, mode="NN")
    return g.upsample(x, scalingFactor=scaling.factors, mode="BILINEAR", linearUpsampleMode=_LINEAR_MODES[scaling.grid])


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
