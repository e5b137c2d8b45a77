from typing import Literal

from registry import Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Message, Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.nn_to_onnx.padding import window_2d, window_3d
from translators.recipes.blobs import on_images
from translators.recipes.conv import convolve, deconvolve


@nn_to_onnx("convolution")
def convolution(
    g: OnnxBuilder,
    x: Value,
    kernel: Value | None = None,
    *,
    outputChannels: int,
    kernelChannels: int,
    nGroups: int,
    kernelSize: list[int],
    stride: list[int],
    dilationFactor: list[int],
    valid: Message,
    same: Message,
    isDeconvolution: bool,
    hasBias: bool,
    weights: Weights,
    bias: Weights,
    outputShape: list[int],
) -> Value:
    window = window_2d(kernelSize, stride, dilationFactor, valid, same)
    groups = nGroups or 1
    b = read_weights(bias, [outputChannels], "bias") if hasBias else None
    if not isDeconvolution:
        w = kernel or g.constant(read_weights(weights, [outputChannels, kernelChannels, *window.kernel]))
        return on_images(g, x, lambda image: convolve(g, image, w, b, window, groups))
    if kernel is not None:
        raise Invalid("a deconvolution cannot take its weights as an input")
    w = g.constant(read_weights(weights, [kernelChannels, outputChannels // groups, *window.kernel], channel_axis=1))
    return on_images(g, x, lambda image: deconvolve(g, image, w, b, window, groups, outputShape))


@nn_to_onnx("convolution3d")
def convolution_3d(
    g: OnnxBuilder,
    x: Value,
    *,
    outputChannels: int,
    inputChannels: int,
    nGroups: int,
    kernelDepth: int,
    kernelHeight: int,
    kernelWidth: int,
    strideDepth: int,
    strideHeight: int,
    strideWidth: int,
    dilationDepth: int,
    dilationHeight: int,
    dilationWidth: int,
    hasBias: bool,
    weights: Weights,
    bias: Weights,
    paddingType: Literal["CUSTOM", "VALID", "SAME"],
    customPaddingFront: int,
    customPaddingBack: int,
    customPaddingTop: int,
    customPaddingBottom: int,
    customPaddingLeft: int,
    customPaddingRight: int,
    isDeconvolution: bool,
    outputShape: list[int],
) -> Value:
    window = window_3d(
        [kernelDepth, kernelHeight, kernelWidth],
        [strideDepth, strideHeight, strideWidth],
        [dilationDepth, dilationHeight, dilationWidth],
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
    groups = nGroups or 1
    b = read_weights(bias, [outputChannels], "bias") if hasBias else None
    if isDeconvolution:  # the schema's comment has the first two axes swapped; Apple's converter writes this order
        w = g.constant(read_weights(weights, [inputChannels, outputChannels // groups, *window.kernel]))
        return deconvolve(g, x, w, b, window, groups, outputShape)
    w = g.constant(read_weights(weights, [outputChannels, inputChannels // groups, *window.kernel]))
    return convolve(g, x, w, b, window, groups)
