from dataclasses import replace
from typing import Any, Literal

from registry import Unsupported, onnx_to_mil
from translators.analysis.windows import AutoPad, Window
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value
from translators.onnx_to_mil.conv import padding


def _geometry(g: MilBuilder, window: Window, ceil_mode: int) -> dict[str, Any]:
    rounds_up = bool(ceil_mode) and window.auto_pad == "NOTSET"
    if any(amount >= size for amount, size in zip(window.pads, window.kernel * 2, strict=True)):
        raise Unsupported("attribute pads is as large as the kernel")
    # Without padding Core ML keeps a last window that starts past the input, and ONNX drops it.
    axes = zip(window.strides, window.kernel, window.before, strict=True)
    may_start_outside = any(stride > size and not pad for stride, size, pad in axes)
    if rounds_up and (window.rank > 2 or window.before != window.after or may_start_outside):
        raise Unsupported("attribute ceil_mode=1 is not supported with this window")
    if max(window.dilations) > 1:
        raise Unsupported("attribute dilations is not supported")
    return {"kernel_sizes": window.kernel, "ceil_mode": rounds_up, **padding(g, window)}


@onnx_to_mil("MaxPool", ignore={"storage_order": "only the indices depend on it, and they are not returned"})
def max_pool(
    g: MilBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    return g.max_pool(x=x, **_geometry(g, Window.of(kernel_shape, strides, dilations, pads, auto_pad), ceil_mode))


@onnx_to_mil("AveragePool")
def average_pool(
    g: MilBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    count_include_pad: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    overhangs = bool(ceil_mode) and auto_pad == "NOTSET" and window.may_overhang(x.shape[2:])
    geometry = _geometry(g, window, overhangs)
    if not (overhangs and count_include_pad):
        return g.avg_pool(x=x, exclude_padding_from_average=not count_include_pad, **geometry)
    # A device would count the overhang along with the padding, so the padding becomes part of the input.
    if any(window.pads):
        if not window.starts_inside:
            raise Unsupported("attribute ceil_mode=1 is not supported with this padding")
        x = g.pad(x=x, pad=geometry["pad"], mode="constant", constant_val=0.0)
    unpadded = replace(window, before=[0] * window.rank, after=[0] * window.rank)
    return g.avg_pool(x=x, exclude_padding_from_average=True, **_geometry(g, unpadded, ceil_mode))


@onnx_to_mil("LpPool")
def lp_pool(
    g: MilBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    p: Literal[2],
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    if len(kernel_shape) > 2:
        raise Unsupported("it has more than two spatial axes")
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    return g.op(f"l{p}_pool", x=x, **_geometry(g, window, ceil_mode))
