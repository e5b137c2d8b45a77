from typing import Literal

from registry import Array, Unsupported, onnx_to_mxnet
from translators.analysis.image_scaling import IGNORED_BY_LAYERS, Coordinates, ImageScaling
from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.graph import FLOAT, Value


@onnx_to_mxnet("Resize", ignore=IGNORED_BY_LAYERS)
def resize(
    g: MxnetBuilder,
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
    is_image = x.rank == 4 and g.type_of(x) == FLOAT
    if mode == "nearest" and scaling.factors:
        height, width = scaling.factors
        if is_image and height == width:
            return g.UpSampling(x, scale=height, sample_type="nearest", num_args=1)
        return g.repeat(g.repeat(x, repeats=height, axis=x.rank - 2), repeats=width, axis=x.rank - 1)
    if not is_image or scaling.grid == "asymmetric":
        raise Unsupported("MXNet has no layer for this way of resizing")
    names = ("height", "width") if scaling.sizes else ("scale_height", "scale_width")
    target = dict(zip(names, scaling.sizes or scaling.factors or (), strict=True))
    return g.op("_contrib_BilinearResize2D", x, gives=FLOAT, align_corners=scaling.grid == "align_corners", **target)
