from dataclasses import replace
from operator import sub
from typing import Any, Literal

from registry import Unsupported, onnx_to_mxnet
from translators.analysis.windows import AutoPad, Window
from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.graph import FLOAT, Value, present
from translators.onnx_to_mxnet.pad import fixed_padding, padded_for


def _geometry(window: Window, x: Value) -> dict[str, Any]:
    if window.rank > 3:
        raise Unsupported(f"it has {window.rank} spatial axes, and MXNet has up to 3")
    if window.rank == 3 and x.dtype.itemsize > FLOAT.itemsize:
        raise Unsupported("MXNet runs it over 3 spatial axes only in float32", "export the model in float32")
    return {"kernel": window.kernel, "stride": window.strides, "dilate": window.dilations}


@onnx_to_mxnet("Conv")
def conv(
    g: MxnetBuilder,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape or w.static_shape[2:], strides, dilations, pads, auto_pad)
    if window.rank > 1 and any(part.const is None for part in present([w, bias])):
        raise Unsupported("its weights are computed at run time, and MKL-DNN builds keep those of the first run")
    geometry = _geometry(window, x)
    window = fixed_padding(x, window)
    # The layer pads both ends alike. What one end has beyond that is added first.
    both = list(map(min, window.before, window.after))
    surplus = replace(window, before=list(map(sub, window.before, both)), after=list(map(sub, window.after, both)))
    inputs = present([padded_for(g, x, x.shape[2:], surplus), w, bias])
    return g.Convolution(*inputs, **geometry, pad=both, num_filter=w.size(0), num_group=group, no_bias=bias is None)


@onnx_to_mxnet("ConvTranspose")
def conv_transpose(
    g: MxnetBuilder,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: Literal["NOTSET", "VALID"],
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    """MXNet cuts `pad` from both ends and gives `adj` back at the far one. Any further margin is sliced off."""
    window = Window.of(kernel_shape or w.static_shape[2:], strides, dilations, pads, auto_pad)
    if window.rank == 3 and max(window.dilations) > 1:
        raise Unsupported("attribute dilations is not supported over 3 spatial axes")
    ends = [end - extra for end, extra in zip(window.after, output_padding or [0] * window.rank, strict=True)]
    if any(-end >= stride for end, stride in zip(ends, window.strides, strict=True)):
        raise Unsupported("attribute output_padding is as large as the stride")
    both = [
        min(start, end + stride - 1) for start, end, stride in zip(window.before, ends, window.strides, strict=True)
    ]
    returned = [max(cut - end, 0) for cut, end in zip(both, ends, strict=True)]
    y = g.Deconvolution(
        *present([x, w, bias]),
        **_geometry(window, x),
        pad=both,
        adj=returned,
        num_filter=w.size(1) * group,
        num_group=group,
        no_bias=bias is None,
    )
    for axis, (start, end, cut) in enumerate(zip(window.before, ends, both, strict=True), 2):
        if start > cut or end > cut:
            y = g.cut(y, axis, start - cut, cut - end if end > cut else None)
    return y
