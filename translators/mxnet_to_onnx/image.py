"""Gluon's image transforms. They take [H, W, C] or [N, H, W, C], except that `normalize` follows `to_tensor`."""

from typing import Literal

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Size, Value
from translators.mxnet_to_onnx.arguments import Floats, Ints, require_rank
from translators.mxnet_to_onnx.numbers import as_real, as_type, is_real
from translators.mxnet_to_onnx.resize import resized
from translators.mxnet_to_onnx.slicing import window


@mxnet_to_onnx("_image_to_tensor")
def to_tensor(g: OnnxBuilder, x: Value) -> Value:
    require_rank(x, 3, 4)
    return g.move_axis(as_type(g, x, FLOAT), -1, -3) / 255


@mxnet_to_onnx("_image_normalize")
def normalize(g: OnnxBuilder, x: Value, *, mean: Floats = (0.0,), std: Floats = (1.0,)) -> Value:
    require_rank(x, 3, 4)
    real = as_real(g, x)

    def per_channel(numbers: Floats) -> Value:
        distinct = numbers[:1] if len(set(numbers)) == 1 else numbers
        return g.along(g.value(distinct, real.dtype), 0, 3)

    return as_type(g, (real - per_channel(mean)) / per_channel(std), x.dtype)


@mxnet_to_onnx("_image_crop")
def crop(g: OnnxBuilder, image: Value, *, x: int, y: int, width: int, height: int) -> Value:
    require_rank(image, 3, 4)
    return window(g, image, {-3: (y, height), -2: (x, width)})


@mxnet_to_onnx("_image_flip_left_right")
def flip_left_right(g: OnnxBuilder, x: Value) -> Value:
    require_rank(x, 3)
    return g.flip(x, 1)


@mxnet_to_onnx("_image_flip_top_bottom")
def flip_top_bottom(g: OnnxBuilder, x: Value) -> Value:
    require_rank(x, 3)
    return g.flip(x, 0)


@mxnet_to_onnx("_image_resize")
def resize(g: OnnxBuilder, x: Value, *, size: Ints, keep_ratio: bool = False, interp: Literal[0, 1, 2] = 1) -> Value:
    """`size` is the width first. `interp` is OpenCV's code: nearest, linear or cubic."""
    require_rank(x, 3, 4)
    if len(size) not in (1, 2):
        raise Invalid(f"size={list(size)} does not have one or two entries")
    if interp and not is_real(x):
        raise Unsupported("OpenCV interpolates integers in fixed point", "cast the image to float32 before it")
    height, width = g.dims(x)[-3:-1]
    sizes: list[Size] = [size[-1], size[0]]
    if keep_ratio and len(size) == 1:
        sizes = [side * size[0] // g.minimum(height, width) for side in (height, width)]
    if interp == 0:
        rows = g.Gather(x, g.arange(sizes[0]) * height // sizes[0], axis=x.rank - 3)
        return g.Gather(rows, g.arange(sizes[1]) * width // sizes[1], axis=x.rank - 2)
    planes = g.move_axis(g.unsqueeze(x, range(4 - x.rank)), 3, 1)
    y = resized(g, planes, sizes, mode="linear" if interp == 1 else "cubic")
    return g.squeeze(g.move_axis(y, 1, 3), range(4 - x.rank))
