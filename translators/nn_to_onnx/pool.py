from typing import Literal

from registry import nn_to_onnx
from translators.analysis.windows import Window
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.nn_to_onnx.padding import window_2d, window_3d
from translators.recipes.blobs import on_images
from translators.recipes.pool import Padding, pool

_REDUCTIONS = {"MAX": "GlobalMaxPool", "AVERAGE": "GlobalAveragePool"}


@nn_to_onnx("pooling")
def pooling(
    g: OnnxBuilder,
    x: Value,
    *,
    type: Literal["MAX", "AVERAGE", "L2"],
    kernelSize: list[int],
    stride: list[int],
    valid: Message,
    same: Message,
    includeLastPixel: Message,
    avgPoolExcludePadding: bool,
    globalPooling: bool,
) -> Value:
    if globalPooling:
        if type == "L2":
            return g.ReduceL2(x, [-2, -1])
        return on_images(g, x, lambda image: g.op(_REDUCTIONS[type], image))
    window = window_2d(kernelSize, stride, [], valid, same)
    if includeLastPixel is not None:
        window = Window.of(window.kernel, stride, pads=list(includeLastPixel.paddingAmounts) * 2)

    def emit(image: Value) -> Value:
        # Unlike ONNX, Core ML keeps a last window that starts past the input, unless there is padding.
        keep_last = () if any(window.pads) else (0, 1)
        padding = Padding.of(g, image, window, ceil_mode=includeLastPixel is not None, keep_last=keep_last)
        if type == "L2":
            return g.Sqrt(pool(g, image * image, window, padding, "SUM"))
        return pool(g, image, window, padding, type, count_pads=not avgPoolExcludePadding)

    return on_images(g, x, emit)


@nn_to_onnx("pooling3d")
def pooling_3d(
    g: OnnxBuilder,
    x: Value,
    *,
    type: Literal["MAX", "AVERAGE"],
    kernelDepth: int,
    kernelHeight: int,
    kernelWidth: int,
    strideDepth: int,
    strideHeight: int,
    strideWidth: int,
    paddingType: Literal["CUSTOM", "VALID", "SAME"],
    customPaddingFront: int,
    customPaddingBack: int,
    customPaddingTop: int,
    customPaddingBottom: int,
    customPaddingLeft: int,
    customPaddingRight: int,
    countExcludePadding: bool,
) -> Value:
    window = window_3d(
        [kernelDepth, kernelHeight, kernelWidth],
        [strideDepth, strideHeight, strideWidth],
        [],
        paddingType,
        [
            customPaddingFront,
            customPaddingTop,
            customPaddingLeft,
            customPaddingBack,
            customPaddingBottom,
            customPaddingRight,
        ],
    )
    return pool(g, x, window, Padding.of(g, x, window), type, count_pads=not countExcludePadding)


@nn_to_onnx("globalPooling3d")
def global_pooling_3d(g: OnnxBuilder, x: Value, *, type: Literal["MAX", "AVERAGE"]) -> Value:
    return g.op(_REDUCTIONS[type], x)
