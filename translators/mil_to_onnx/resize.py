from typing import Literal

from registry import Invalid, Unsupported, mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Size, Value
from translators.recipes.blobs import on_images
from translators.recipes.sampling import BoxMode, Crop, Sampling, grid, resize_linearly, resize_to, scaled_sizes

Coordinates = Literal["unnormalized", "normalized_minus_one_to_one", "normalized_zero_to_one"]
PaddingMode = Literal["constant", "border", "reflection", "symmetric"]


def _nearest(g: OnnxBuilder, x: Value, sizes: list[Size], centred: bool = False) -> Value:
    """Resizes the last axes. Row i is taken from floor(i * in / out), or with `centred` floor((i + 0.5) * in / out)."""
    half_steps = 1 if centred else 0  # everything is doubled, so that the arithmetic is exact in integers
    for axis, count in enumerate(sizes, x.rank - len(sizes)):
        if count != x.shape[axis]:
            sources = (2 * g.arange(count) + half_steps) * g.dim(x, axis) // (2 * count)
            x = g.Gather(x, sources, axis=axis)
    return x


@mil_to_onnx("upsample_nearest_neighbor")
def upsample_nearest(g: OnnxBuilder, x: Value, scale_factor_height: float = 1, scale_factor_width: float = 1) -> Value:
    factors = [float(scale_factor_height), float(scale_factor_width)]
    if not all(factor.is_integer() for factor in factors):
        return _nearest(g, x, scaled_sizes(g, x, factors))
    how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return on_images(g, x, lambda image: g.Resize(image, None, [1.0, 1.0, *factors], **how))


@mil_to_onnx("resize_nearest_neighbor")
def resize_nearest(g: OnnxBuilder, x: Value, target_size_height: int, target_size_width: int) -> Value:
    """Apple's converter writes this op for TensorFlow's half-pixel resize."""
    return _nearest(g, x, [target_size_height, target_size_width], centred=True)


@mil_to_onnx("upsample_bilinear")
def upsample_bilinear(
    g: OnnxBuilder,
    x: Value,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    align_corners: bool = True,
    half_pixel_centers: bool | None = None,
) -> Value:
    if align_corners and half_pixel_centers:
        raise Invalid("align_corners and half_pixel_centers are both true")
    if align_corners:
        coordinates = "align_corners"
    elif half_pixel_centers is False:
        coordinates = "asymmetric"
    else:
        coordinates = "half_pixel"
    return resize_to(g, x, scaled_sizes(g, x, [scale_factor_height, scale_factor_width]), "linear", coordinates)


@mil_to_onnx("resize_bilinear")
def resize_bilinear(
    g: OnnxBuilder,
    x: Value,
    target_size_height: int = 1,
    target_size_width: int = 1,
    sampling_mode: Sampling = "DEFAULT",
) -> Value:
    return resize_linearly(g, x, [target_size_height, target_size_width], sampling_mode)


@mil_to_onnx("resize")
def resize(
    g: OnnxBuilder,
    x: Value,
    shape: Value,
    resized_dims: int,
    interpolation_mode: Literal["LINEAR", "NEAREST_NEIGHBOR"] = "LINEAR",
    sampling_mode: Sampling = "DEFAULT",
) -> Value:
    sizes: list[Size] = []
    for axis in range(-resized_dims, 0):
        size = g.Gather(shape, axis)
        size = g.Where(g.Equal(size, 0), g.dim(x, axis), size)
        sizes.append(size if size.const is None else int(size.const))
    if interpolation_mode == "LINEAR":
        return resize_linearly(g, x, sizes, sampling_mode)
    if sampling_mode != "DEFAULT":
        raise Unsupported(f"Apple does not say how input sampling_mode={sampling_mode!r} rounds to a nearest neighbour")
    return _nearest(g, x, sizes, centred=True)


@mil_to_onnx("crop_resize")
def crop_resize(
    g: OnnxBuilder,
    x: Value,
    roi: Value | None = None,
    boxes: Value | None = None,
    box_indices: Value | None = None,
    target_height: int = 1,
    target_width: int = 1,
    normalized_coordinates: bool = False,
    spatial_scale: float = 1.0,
    box_coordinate_mode: BoxMode = "CORNERS_HEIGHT_FIRST",
    sampling_mode: Sampling = "DEFAULT",
    pad_value: float = 0.0,
) -> Value:
    """`roi` is the form before iOS 17, and `boxes` the form from then on."""
    crop = Crop(
        [target_height, target_width],
        normalized_coordinates,
        spatial_scale,
        box_coordinate_mode,
        sampling_mode,
        pad_value,
    )
    if boxes is not None:
        return crop.of_boxes(g, x, g.cast(boxes, FLOAT), box_indices or g.arange(g.dim(boxes, 0)))
    if roi is None:
        raise Invalid("it has neither boxes nor roi")
    return crop.of_rois(g, x, roi)


@mil_to_onnx("resample")
def resample(
    g: OnnxBuilder,
    x: Value,
    coordinates: Value,
    sampling_mode: Literal["bilinear", "nearest"],
    padding_mode: PaddingMode,
    padding_value: float,
    coordinates_mode: Coordinates,
    align_corners: bool,
) -> Value:
    """The points are first turned into pixels, and then into the range of -1 to 1 that GridSample takes."""
    sizes = g.cast(g.value([g.dim(x, 3), g.dim(x, 2)]), FLOAT)
    points = g.cast(coordinates, FLOAT)
    if coordinates_mode != "unnormalized":
        unit = (points + 1) / 2 if coordinates_mode == "normalized_minus_one_to_one" else points
        points = unit * (sizes - 1) if align_corners else unit * sizes - 0.5
    if sampling_mode == "nearest":  # ties go away from zero
        points = g.Sign(points) * g.Floor(g.Abs(points) + 0.5)
    # ONNX reflects about the edge pixels' centres if its corners are aligned, and otherwise about their outer sides.
    aligned = padding_mode == "reflection"
    normalized = 2 * points / g.Max(sizes - 1, 1) - 1 if aligned else (2 * points + 1) / sizes - 1
    padding = {"constant": "zeros", "border": "border"}.get(padding_mode, "reflection")
    offset = padding_value if padding_mode == "constant" else 0.0  # GridSample pads only with zeros
    mode = None if sampling_mode == "bilinear" else "nearest"
    return g.GridSample(x - offset, normalized, mode=mode, padding_mode=padding, align_corners=int(aligned)) + offset


@mil_to_onnx("affine")
def affine(
    g: OnnxBuilder,
    x: Value,
    transform_matrix: Value,
    output_height: int,
    output_width: int,
    sampling_mode: Literal["bilinear"],
    padding_mode: Literal["constant"],
    padding_value: float,
    coordinates_mode: Literal["normalized_minus_one_to_one"],
    align_corners: bool,
) -> Value:
    if not align_corners:
        raise Invalid("Core ML does not support input align_corners=False")
    rows, columns = (
        grid(g, g.value(2.0), count, "STRICT_ALIGN_CORNERS") - 1 for count in (output_height, output_width)
    )
    shape = [output_height, output_width]
    places = g.stack([g.Expand(columns, shape), g.Expand(g.along(rows, 0, 2), shape), g.full(shape, 1)], 2)
    points = g.MatMul(places, g.Transpose(g.Reshape(transform_matrix, [-1, 1, 2, 3]), perm=[0, 1, 3, 2]))
    points = g.Expand(points, [g.dim(x, 0), 1, 1, 1])
    return resample(g, x, points, sampling_mode, padding_mode, padding_value, coordinates_mode, align_corners)
