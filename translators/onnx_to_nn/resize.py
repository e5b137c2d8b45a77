from typing import Literal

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
    added = range(4 - x.rank)  # Apple's converter resizes at rank 4 or more
    image = g.unsqueeze(x, added)
    if mode == "nearest":
        y = g.upsample(image, scalingFactor=scaling.factors, mode="NN")
    elif scaling.factors:
        grid = _LINEAR_MODES[scaling.grid]
        y = g.upsample(image, scalingFactor=scaling.factors, mode="BILINEAR", linearUpsampleMode=grid)
    elif scaling.grid == "half_pixel":
        ratios = scaling.ratios(x)
        y = g.upsample(image, fractionalScalingFactor=ratios, mode="BILINEAR", linearUpsampleMode="ALIGN_CORNERS_FALSE")
    else:
        method = "UPSAMPLE_MODE" if scaling.grid == "asymmetric" else "STRICT_ALIGN_ENDPOINTS_MODE"
        y = g.resizeBilinear(image, targetSize=scaling.sizes, mode={"samplingMethod": method})
    return g.squeeze(y, added)
