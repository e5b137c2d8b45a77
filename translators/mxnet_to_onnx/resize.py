from functools import reduce
from typing import Literal

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value
from translators.mxnet_to_onnx.arguments import COUNT, TUNING, optional_input, require_rank
from translators.mxnet_to_onnx.conv import deconvolution
from translators.mxnet_to_onnx.numbers import as_real, as_type


def resized(g: OnnxBuilder, x: Value, sizes: list[Size], **attributes: str | float) -> Value:
    return g.Resize(x, None, None, [*g.dims(x)[:2], *sizes], **attributes)


@mxnet_to_onnx("UpSampling", ignore={**COUNT, **TUNING})
def upsampling(
    g: OnnxBuilder,
    first: Value,
    *others: Value,
    scale: int,
    sample_type: Literal["nearest", "bilinear"],
    num_filter: int = 0,
    multi_input_mode: Literal["concat", "sum"] = "concat",
) -> Value:
    require_rank(first, 4)
    if sample_type == "bilinear":
        if len(others) != 1:
            raise Invalid(f"bilinear sampling takes its data and a weight, and it has {1 + len(others)} inputs")
        (weight,) = others
        kernel, stride, pad = [2 * scale - scale % 2] * 2, [scale] * 2, [scale // 2] * 2
        count = num_filter or weight.size(0)
        return deconvolution(g, first, weight, kernel=kernel, stride=stride, pad=pad, num_filter=count, num_group=count)
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    y = g.Resize(as_real(g, first), None, [1.0, 1.0, float(scale), float(scale)], **nearest)
    parts = [y, *(resized(g, as_real(g, x), g.dims(y)[2:], **nearest) for x in others)]
    return as_type(g, reduce(g.Add, parts) if multi_input_mode == "sum" else g.Concat(*parts, axis=1), first.dtype)


def _scaled(g: OnnxBuilder, size: Size, scale: float | None) -> Size:
    """Truncated from a product in float32, as MXNet has it."""
    if scale is None:
        raise Invalid("it needs both scale_height and scale_width")
    return g.cast(g.cast(size, FLOAT) * scale, INT)


@mxnet_to_onnx("_contrib_BilinearResize2D")
def bilinear_resize(
    g: OnnxBuilder,
    x: Value,
    like: Value | None = None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] = "size",
    align_corners: bool = True,
) -> Value:
    require_rank(x, 4)

    def target(axis: int, fixed: int, scale: float | None) -> Size:
        size = g.dim(x, axis)
        if model := optional_input(like, mode == "like", "like"):
            return g.dim(model, axis)
        if mode == "size":
            return fixed if scale_height is None else _scaled(g, size, scale)
        odd = size - size // 2 * 2
        if mode == "odd_scale":
            return _scaled(g, size - odd, scale) + odd
        change = odd if "even" in mode else 1 - odd
        return size + change if mode.endswith("up") else size - change

    sizes = [target(2, height, scale_height), target(3, width, scale_width)]
    coordinates = "align_corners" if align_corners else "pytorch_half_pixel"
    return resized(g, x, sizes, mode="linear", coordinate_transformation_mode=coordinates)
