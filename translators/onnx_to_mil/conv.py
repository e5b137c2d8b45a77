from typing import Any, Literal

from registry import Array, Invalid, Unsupported, onnx_to_mil
from translators.analysis.windows import AutoPad, Window
from translators.builders.coreml.mil import MilBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Value


def padding(g: MilBuilder, window: Window) -> dict[str, Any]:
    if window.rank > 3:
        raise Unsupported(f"it has {window.rank} spatial axes, and Core ML has up to 3")
    if window.auto_pad == "SAME_LOWER" and (g.ios < 16 or window.rank == 1):  # it is wrong for 1-D pooling
        raise Unsupported("attribute auto_pad='SAME_LOWER' is not supported")
    if window.same:
        kind = "same" if window.auto_pad == "SAME_UPPER" else "same_lower"
    else:
        kind = "custom" if any(window.pads) else "valid"
    pad = [amount for pair in zip(window.before, window.after, strict=True) for amount in pair]
    return {"strides": window.strides, "pad_type": kind, "pad": pad}


@onnx_to_mil("Conv")
def conv(
    g: MilBuilder,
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
    if w.const is None and (window.rank == 3 or max(window.dilations) > 1 or g.variable_of(w).shape != w.static_shape):
        raise Unsupported("its weights are computed at run time")
    _check_bias(bias, w.size(0))
    return g.conv(x=x, weight=w, bias=bias, dilations=window.dilations, groups=group, **padding(g, window))


@onnx_to_mil("ConvTranspose")
def conv_transpose(
    g: MilBuilder,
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
    if any(output_padding or ()):
        raise Unsupported("attribute output_padding is not supported")
    _check_bias(bias, w.shape[1] * group)
    if window.before != window.after:  # devices have shifted the result
        raise Unsupported("attribute pads differs on the two sides of an axis")
    return g.conv_transpose(
        x=x,
        weight=w,
        bias=bias,
        dilations=window.dilations,
        groups=group,
        output_shape=_output_shape(g.variable_of(x), window, w.shape[1] * group),
        **padding(g, window),
    )


def _output_shape(x: Value, window: Window, channels: int) -> list[int] | None:
    """The argument `output_shape`, which Apple's converter writes wherever the sizes are fixed."""
    if not is_static(x.shape):
        return None
    axes = zip(x.static_shape[2:], window.strides, window.spans, window.before, strict=True)
    return [x.size(0), channels, *((size - 1) * stride + span - 2 * pad for size, stride, span, pad in axes)]


def _check_bias(bias: Array | None, channels: int) -> None:
    if bias is not None and bias.shape != (channels,):
        raise Invalid(f"its bias has the shape {list(bias.shape)}, for {channels} channels")
