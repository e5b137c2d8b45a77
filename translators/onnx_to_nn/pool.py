from dataclasses import replace
from typing import Any, Literal

from registry import Unsupported, onnx_to_nn
from translators.analysis.windows import AutoPad, Window
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value
from translators.onnx_to_nn.padding import borders, padding_2d, padding_3d, per_axis


def _rounding_up(window: Window) -> dict[str, Any]:
    """Without padding Core ML keeps a last window that starts past the input, and ONNX drops it."""
    may_start_outside = any(stride > size for stride, size in zip(window.strides, window.kernel, strict=True))
    if window.before != window.after or (may_start_outside and not any(window.pads)):
        raise Unsupported("attribute ceil_mode=1 is not supported with this padding")
    return {"includeLastPixel": {"paddingAmounts": window.before}}


def _padded_beforehand(g: NeuralNetworkBuilder, image: Value, window: Window) -> tuple[Value, Window]:
    """Pads the image itself. A device that counts the padding may count the last window's overhang too."""
    if not any(window.pads):
        return image, window
    if not window.starts_inside:
        raise Unsupported("attribute ceil_mode=1 is not supported with this padding")
    padded = g.padding(image, paddingAmounts=borders(window.before, window.after), constant={"value": 0.0})
    return padded, replace(window, before=[0, 0], after=[0, 0])


def _pool(g: NeuralNetworkBuilder, kind: str, x: Value, window: Window, ceil_mode: int, count_pads: int = 0) -> Value:
    rounds_up = ceil_mode and window.auto_pad == "NOTSET"
    if max(window.dilations) > 1:
        raise Unsupported("attribute dilations is not supported")
    if any(amount >= size for amount, size in zip(window.pads, window.kernel * 2, strict=True)):
        raise Unsupported("attribute pads is as large as the kernel")
    if window.rank > 3 or (window.rank == 3 and (rounds_up or window.same or kind == "L2")):
        raise Unsupported(f"this pooling is not supported over {window.rank} spatial axes")
    if window.rank == 3:
        geometry = per_axis(kernel=window.kernel, stride=window.strides)
        return g.pooling3d(x, type=kind, countExcludePadding=not count_pads, **geometry, **padding_3d(window))
    height = [2] if window.rank == 1 else []
    window = window.as_2d()
    image = g.unsqueeze(x, height)
    if rounds_up and count_pads and window.may_overhang([1] * len(height) + list(x.shape[2:])):
        image, window = _padded_beforehand(g, image, window)
        count_pads = 0
    y = g.pooling(
        image,
        type=kind,
        kernelSize=window.kernel,
        stride=window.strides,
        avgPoolExcludePadding=not count_pads,
        **(_rounding_up(window) if rounds_up else padding_2d(window)),
    )
    return g.squeeze(y, height)


@onnx_to_nn("MaxPool", ignore={"storage_order": "only the indices depend on it, and they are not returned"})
def max_pool(
    g: NeuralNetworkBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    return _pool(g, "MAX", x, Window.of(kernel_shape, strides, dilations, pads, auto_pad), ceil_mode)


@onnx_to_nn("AveragePool")
def average_pool(
    g: NeuralNetworkBuilder,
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
    return _pool(g, "AVERAGE", x, window, ceil_mode, count_include_pad)


@onnx_to_nn("LpPool")
def lp_pool(
    g: NeuralNetworkBuilder,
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
    return _pool(g, f"L{p}", x, Window.of(kernel_shape, strides, dilations, pads, auto_pad), ceil_mode)


def _register_global(op: str, kind: str) -> None:
    @onnx_to_nn(op)
    def global_pool(g: NeuralNetworkBuilder, x: Value) -> Value:
        if x.rank != 4:
            raise Unsupported("its input is not an image")
        return g.pooling(x, type=kind, globalPooling=True, valid={})


_register_global("GlobalAveragePool", "AVERAGE")
_register_global("GlobalMaxPool", "MAX")
