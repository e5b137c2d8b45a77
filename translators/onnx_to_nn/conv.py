from typing import Any, Literal

from registry import Array, Unsupported, onnx_to_nn
from translators.analysis.windows import AutoPad, Window
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Value
from translators.onnx_to_nn.padding import padding_2d, padding_3d, per_axis


def _emit(
    g: NeuralNetworkBuilder, x: Value, w: Value, bias: Array | None, window: Window, group: int, **transposed: Any
) -> Value:
    """`transposed` holds the further parameters of a deconvolution."""
    if transposed:  # the weights are [inputs, outputs / group, ...]
        inputs = kernel_channels = w.size(0)
        outputs = w.size(1) * group
    else:  # they are [outputs, inputs / group, ...]
        outputs = w.size(0)
        kernel_channels = w.size(1)
        inputs = kernel_channels * group
    shared = {
        "outputChannels": outputs,
        "nGroups": group,
        "weights": w.const,
        "hasBias": bias is not None,
        "bias": bias,
    }
    if window.rank > 3:
        raise Unsupported(f"it has {window.rank} spatial axes, and Core ML has up to 3")
    if w.const is None and (bias is not None or window.rank == 3 or max(window.dilations) > 1 or group > 1):
        raise Unsupported("its weights are computed at run time")
    if window.rank == 3:
        if window.same:
            raise Unsupported(f"attribute auto_pad={window.auto_pad!r} is not supported in three dimensions")
        geometry = per_axis(kernel=window.kernel, stride=window.strides, dilation=window.dilations)
        return g.convolution3d(x, inputChannels=inputs, **shared, **geometry, **padding_3d(window), **transposed)
    height = [2] if window.rank == 1 else []
    window = window.as_2d()
    operands = [x, w] if w.const is None else [x]
    y = g.convolution(
        *(g.unsqueeze(operand, height) for operand in operands),
        kernelChannels=kernel_channels,
        kernelSize=window.kernel,
        stride=window.strides,
        dilationFactor=window.dilations,
        **shared,
        **padding_2d(window),
        **transposed,
    )
    return g.squeeze(y, height)


@onnx_to_nn("Conv")
def conv(
    g: NeuralNetworkBuilder,
    x: Value,
    w: Value,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape or w.static_shape[2:], strides, dilations, pads, auto_pad)
    return _emit(g, x, w, bias, window, group)


@onnx_to_nn("ConvTranspose")
def conv_transpose(
    g: NeuralNetworkBuilder,
    x: Value,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: Literal["NOTSET", "VALID"],
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape or w.shape[2:], strides, dilations, pads, auto_pad)
    if max(window.dilations) > 1 or any(output_padding or ()):  # the schema says that a deconvolution ignores dilation
        raise Unsupported("attributes dilations and output_padding are not supported")
    if window.before != window.after:  # Apple's converter crops instead
        raise Unsupported("attribute pads differs on the two sides of an axis")
    sizes = None
    if is_static(x.shape[2:]):  # as Apple's converter does
        axes = zip(range(2, x.rank), window.strides, window.kernel, window.before, strict=True)
        sizes = [(x.size(axis) - 1) * stride + size - 2 * pad for axis, stride, size, pad in axes]
        if window.rank == 1:
            sizes = [1, *sizes]
    return _emit(g, x, g.constant(w), bias, window, group, isDeconvolution=True, outputShape=sizes)
