"""Core ML's padding messages as windows."""

from registry import Invalid
from translators.analysis.windows import Window
from translators.builders.coreml.nn_weights import Message


def border_pads(amounts: Message) -> list[int]:
    """A BorderAmounts message as [top, left, bottom, right]."""
    edges = list(amounts.borderAmounts) if amounts is not None else []
    if not edges:
        return [0, 0, 0, 0]
    if len(edges) != 2:
        raise Invalid(f"it has {len(edges)} border amounts, not one for the height and one for the width")
    height, width = edges
    return [height.startEdgeSize, width.startEdgeSize, height.endEdgeSize, width.endEdgeSize]


def window_2d(kernel: list[int], strides: list[int], dilations: list[int], valid: Message, same: Message) -> Window:
    kernel = kernel or [3, 3]
    if len(kernel) != 2:
        raise Invalid(f"its kernel size {kernel} is not a height and a width")
    if same is not None:
        return Window.of(kernel, strides, dilations, auto_pad="SAME_LOWER" if same.asymmetryMode else "SAME_UPPER")
    amounts = None if valid is None else valid.paddingAmounts
    return Window.of(kernel, strides, dilations, border_pads(amounts))


def window_3d(kernel: list[int], strides: list[int], dilations: list[int], padding: str, pads: list[int]) -> Window:
    if min(pads) < 0:
        raise Invalid("its padding is negative")
    if padding == "SAME":
        return Window.of(kernel, strides, dilations, auto_pad="SAME_UPPER")
    return Window.of(kernel, strides, dilations, pads if padding == "CUSTOM" else None)
