from typing import Literal

from registry import Array, mil_to_onnx
from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.recipes.conv import convolve, deconvolve

PadType = Literal["valid", "same", "same_lower", "custom"]


def window_of(
    kernel: list[int], strides: list[int] | None, dilations: list[int] | None, pad_type: PadType, pad: list[int] | None
) -> Window:
    if pad_type.startswith("same"):
        return Window.of(kernel, strides, dilations, auto_pad="SAME_UPPER" if pad_type == "same" else "SAME_LOWER")
    if pad_type == "custom" and pad:
        before, after = pad[::2], pad[1::2]
        return Window.of(kernel, strides, dilations, before + after)
    return Window.of(kernel, strides, dilations)


def _kernel(weight: Value) -> list[int]:
    return [weight.size(axis) for axis in range(2, weight.rank)]


@mil_to_onnx("conv")
def conv(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    strides: list[int] | None = None,
    pad_type: PadType = "valid",
    pad: list[int] | None = None,
    dilations: list[int] | None = None,
    groups: int = 1,
) -> Value:
    return convolve(g, x, weight, bias, window_of(_kernel(weight), strides, dilations, pad_type, pad), groups)


@mil_to_onnx("conv_quantized", ignore={"nbits": "the weight has one code in each element"})
def conv_quantized(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    quantization_type: Literal["linear"],  # noqa: ARG001
    quant_scale: Array,
    quant_bias: Array,
    bias: Value | None = None,
    strides: list[int] | None = None,
    pad_type: PadType = "valid",
    pad: list[int] | None = None,
    dilations: list[int] | None = None,
    groups: int = 1,
) -> Value:
    scale, offset = (g.along(g.constant(array.ravel()), 0, weight.rank) for array in (quant_scale, quant_bias))
    return conv(g, x, g.cast(weight, FLOAT) * scale + offset, bias, strides, pad_type, pad, dilations, groups)


@mil_to_onnx("conv_transpose")
def conv_transpose(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    pad: list[int] | None = None,
    output_shape: list[int] | None = None,
    pad_type: PadType = "valid",
    strides: list[int] | None = None,
    dilations: list[int] | None = None,
    groups: int = 1,
) -> Value:
    window = window_of(_kernel(weight), strides, dilations, pad_type, pad)
    return deconvolve(g, x, weight, bias, window, groups, (output_shape or [])[2:])
