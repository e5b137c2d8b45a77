from typing import Literal

from registry import Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import on_images
from translators.recipes.sampling import BoxMode, Crop, Sampling, resize_linearly, resize_to, scaled_sizes

_LINEAR_MODES = {"DEFAULT": "asymmetric", "ALIGN_CORNERS_TRUE": "align_corners", "ALIGN_CORNERS_FALSE": "half_pixel"}
# These two lists are in the order of the schema's numbers: of SamplingMode.Method, and of BoxCoordinatesMode.
_METHODS: list[Sampling] = ["STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "DEFAULT", "OFFSET_CORNERS"]
_BOX_MODES: list[BoxMode] = [
    "CORNERS_HEIGHT_FIRST",
    "CORNERS_WIDTH_FIRST",
    "CENTER_SIZE_HEIGHT_FIRST",
    "CENTER_SIZE_WIDTH_FIRST",
]


@nn_to_onnx("upsample")
def upsample(
    g: OnnxBuilder,
    x: Value,
    *,
    scalingFactor: list[int],
    fractionalScalingFactor: list[float],
    mode: Literal["NN", "BILINEAR"],
    linearUpsampleMode: Literal["DEFAULT", "ALIGN_CORNERS_TRUE", "ALIGN_CORNERS_FALSE"],
) -> Value:
    coordinates = _LINEAR_MODES[linearUpsampleMode]
    if mode == "NN" and (fractionalScalingFactor or coordinates != "asymmetric"):
        raise Invalid("nearest-neighbour upsampling takes whole factors and the default grid only")
    if fractionalScalingFactor:
        return resize_to(g, x, scaled_sizes(g, x, fractionalScalingFactor), "linear", coordinates)
    height, width = scalingFactor or (1, 1)
    settings = {"mode": "nearest", "nearest_mode": "floor"} if mode == "NN" else {"mode": "linear"}
    scales = [1.0, 1.0, height, width]
    return on_images(
        g, x, lambda image: g.Resize(image, None, scales, coordinate_transformation_mode=coordinates, **settings)
    )


def _method(mode: Message) -> Sampling:
    return _METHODS[0 if mode is None else mode.samplingMethod]


@nn_to_onnx("resizeBilinear")
def resize_bilinear(g: OnnxBuilder, x: Value, *, targetSize: list[int], mode: Message) -> Value:
    return resize_linearly(g, x, list(targetSize or (1, 1)), _method(mode))


@nn_to_onnx("cropResize")
def crop_resize(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    *,
    targetSize: list[int],
    normalizedCoordinates: bool,
    mode: Message,
    boxIndicesMode: Message,
    spatialScale: float,
) -> Value:
    box_mode = _BOX_MODES[0 if boxIndicesMode is None else boxIndicesMode.boxMode]
    crop = Crop(targetSize or [1, 1], normalizedCoordinates, spatialScale or 1.0, box_mode, _method(mode))
    return crop.of_rois(g, g.squeeze(x, [0]), rois)
