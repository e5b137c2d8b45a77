import math
from typing import Any

from registry import Unsupported, onnx_to_mxnet
from translators.analysis.windows import AutoPad, Window
from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.graph import FLOAT, Value, is_integer
from translators.onnx_to_mxnet.pad import fixed_padding, padded_for


def _pool(g: MxnetBuilder, kind: str, x: Value, window: Window, ceil_mode: int, count_pads: int = 0) -> Value:
    if window.rank > 3:
        raise Unsupported(f"it has {window.rank} spatial axes, and MXNet has up to 3")
    if max(window.dilations) > 1 or any(a >= size for a, size in zip(window.pads, window.kernel * 2, strict=True)):
        raise Unsupported("it is dilated, or its padding is as large as its kernel")
    settings: dict[str, Any] = {"pool_type": kind, "kernel": window.kernel, "stride": window.strides}
    if ceil_mode and window.auto_pad == "NOTSET":
        # MXNet keeps a last window that starts past the input, which ONNX drops.
        if any(end + step > size for end, step, size in zip(window.after, window.strides, window.kernel, strict=True)):
            raise Unsupported("attribute ceil_mode=1 is not supported with this padding")
        settings["pooling_convention"] = "full"
    sizes = x.shape[2:]
    window = fixed_padding(x, window)
    x = g.cast(x, FLOAT) if is_integer(x.dtype) else x
    if window.before == window.after and not window.same:
        return g.Pooling(
            x, **settings, pad=window.before, count_include_pad=None if kind == "max" else bool(count_pads)
        )

    def pooled(source: Value) -> Value:
        return g.Pooling(padded_for(g, source, sizes, window, -math.inf if kind == "max" else 0), **settings)

    if kind == "max" or count_pads:
        return pooled(x)
    share_inside = pooled(g.ones_like(g.cut(x, 1, 0, 1)))
    return g.broadcast_div(pooled(x), share_inside)


@onnx_to_mxnet("MaxPool", ignore={"storage_order": "only the indices depend on it, and they are not returned"})
def max_pool(
    g: MxnetBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    return _pool(g, "max", x, Window.of(kernel_shape, strides, dilations, pads, auto_pad), ceil_mode)


@onnx_to_mxnet("AveragePool")
def average_pool(
    g: MxnetBuilder,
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
    return _pool(g, "avg", x, Window.of(kernel_shape, strides, dilations, pads, auto_pad), ceil_mode, count_include_pad)


def _register_global(op: str, kind: str) -> None:
    @onnx_to_mxnet(op)
    def global_pool(g: MxnetBuilder, x: Value) -> Value:
        if not 3 <= x.rank <= 5:
            raise Unsupported(f"its input has rank {x.rank}")
        return g.Pooling(x, pool_type=kind, global_pool=True, kernel=[1] * (x.rank - 2))


_register_global("GlobalAveragePool", "avg")
_register_global("GlobalMaxPool", "max")
