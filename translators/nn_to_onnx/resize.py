from typing import Literal

from registry import Invalid, Unsupported, nn_to_onnx
from translators.builders.onnx import OnnxBuilder
from translators.decompose.resize import interpolate
from translators.graph import FLOAT, INT, Size, Value
from translators.nn_to_onnx.blobs import as_index, on_images
from translators.nn_weights import Message

_STRICT_ALIGN, _ALIGN, _UPSAMPLE, _ROI_ALIGN = range(4)  # SamplingMode.Method
_LINEAR_MODES = {"DEFAULT": "asymmetric", "ALIGN_CORNERS_TRUE": "align_corners", "ALIGN_CORNERS_FALSE": "half_pixel"}


def _resize_to(g: OnnxBuilder, x: Value, sizes: list[Size], coordinates: str) -> Value:
    def emit(image: Value) -> Value:
        full = [*g.dims(image)[:2], *sizes]
        return g.Resize(image, None, None, full, mode="linear", coordinate_transformation_mode=coordinates)

    return on_images(g, x, emit)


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
        pairs = zip((-2, -1), fractionalScalingFactor, strict=True)
        sizes = [g.cast(g.cast(g.dim(x, axis), FLOAT) * factor, INT) for axis, factor in pairs]
        return _resize_to(g, x, list(sizes), coordinates)
    height, width = scalingFactor or (1, 1)
    settings = {"mode": "nearest", "nearest_mode": "floor"} if mode == "NN" else {"mode": "linear"}
    scales = [1.0, 1.0, height, width]
    return on_images(
        g, x, lambda image: g.Resize(image, None, scales, coordinate_transformation_mode=coordinates, **settings)
    )


def _method(mode: Message) -> int:
    method = _STRICT_ALIGN if mode is None else mode.samplingMethod
    if method > _ROI_ALIGN:
        raise Unsupported(f"sampling method {method} is not supported")
    return method


def _grid(g: OnnxBuilder, extent: Value, count: int, method: int) -> Value:
    """`count` sampling points along the last axis, within an interval from 0 to `extent`."""
    steps = g.arange(count, FLOAT)
    if method == _UPSAMPLE:
        return g.Min(steps * (extent + 1) / count, extent)
    if method == _ROI_ALIGN:
        return g.Min((steps + 0.5) * g.Max(extent, 1) / count, extent)
    if count == 1:
        return (steps + (0.5 if method == _ALIGN else 0.0)) * extent
    return steps * extent / (count - 1)


@nn_to_onnx("resizeBilinear")
def resize_bilinear(g: OnnxBuilder, x: Value, *, targetSize: list[int], mode: Message) -> Value:
    (height, width), method = targetSize or (1, 1), _method(mode)
    if method in (_STRICT_ALIGN, _UPSAMPLE) or (method == _ALIGN and 1 not in (height, width)):
        return _resize_to(g, x, [height, width], "asymmetric" if method == _UPSAMPLE else "align_corners")
    for axis, count in ((-2, height), (-1, width)):
        x = interpolate(g, x, x.axis(axis), _grid(g, g.cast(g.dim(x, axis) - 1, FLOAT), count, method))
    return x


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
    box_mode = 0 if boxIndicesMode is None else boxIndicesMode.boxMode
    is_centred, is_width_first = box_mode >= 2, box_mode % 2
    columns = g.split(g.Flatten(rois, axis=1), 1, [1] * rois.size(2))  # each is [boxes, 1]
    if len(columns) not in (4, 5):
        raise Invalid(f"a box has {len(columns)} numbers, not 4 or 5")
    images, (height, width) = g.squeeze(x, [0]), targetSize or (1, 1)
    points = []
    for axis, count in enumerate((height, width)):
        size = g.cast(g.dim(x, axis - 2), FLOAT)
        scale = (size - 1 if normalizedCoordinates else 1.0) * (spatialScale or 1.0)
        start, other = (column * scale for column in columns[-4:][axis ^ is_width_first :: 2])
        start, extent = (start - other / 2, other) if is_centred else (start, other - start)
        pixels = start + _grid(g, extent, count, _method(mode))
        points.append((2 * pixels + 1) / size - 1)
    boxes = g.dim(rois, 0)
    shape = [boxes, height, width]
    grid = g.stack([g.Expand(g.Unsqueeze(points[1], [1]), shape), g.Expand(g.Unsqueeze(points[0], [2]), shape)], 3)
    if len(columns) == 5:
        chosen = g.Gather(images, as_index(g, g.squeeze(columns[0], [1])))
        return g.unsqueeze(g.GridSample(chosen, grid), [1])
    # Every box is cut from every image, so the images are sampled together, with all the boxes one under another.
    batch, channels = g.dims(images)[:2]
    grid = g.Expand(g.Reshape(grid, [1, boxes * height, width, 2]), [batch, 1, 1, 1])
    return g.move_axis(g.Reshape(g.GridSample(images, grid), [batch, channels, boxes, height, width]), 2, 0)
