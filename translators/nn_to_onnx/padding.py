"""Core ML's padding messages as windows."""

from registry import Invalid
from translators.analysis.windows import Window
from translators.builders.coreml.nn_weights import Message


def border_pads(amounts: Message) -> list[int]:
    """A BorderAmounts message as [top, left, bottom, right]."""
    edges = list(amounts.borderAmounts) if amounts is not None else []
    if len(edges) not in (0, 2):
        raise Invalid(f"it has {len(edges)} border amounts, not one for the height and one for the width")
    return [edge.startEdgeSize for edge in edges] + [edge.endEdgeSize for edge in edges] or [0] * 4


def window_2d(kernel: list[int], strides: list[int], dilations: list[int], valid: Message, same: Message) -> Window:
    kernel = kernel or [3, 3]
    if len(kernel) != 2:
        raise Invalid(f"its kernel size {kernel} is not a height and a width")
    if same is not None:
        return Window.of(kernel, strides, dilations, auto_pad="SAME_LOWER" if same.asymmetryMode else "SAME_UPPER")
    return Window.of(kernel, strides, dilations, border_pads(valid and valid.paddingAmounts))


def window_3d(kernel: list[int], strides: list[int], dilations: list[int], padding: str, pads: list[int]) -> Window:
    if min(pads) < 0:
        raise Invalid("its padding is negative")
    if padding == "SAME":
        return Window.of(kernel, strides, dilations, auto_pad="SAME_UPPER")
    return Window.of(kernel, strides, dilations, pads if padding == "CUSTOM" else None)
