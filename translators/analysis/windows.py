"""The geometry of a sliding window, shared by convolution and pooling in every direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from registry import Invalid

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


@dataclass(frozen=True)
class Window:
    """One entry for each spatial axis. `before` and `after` are the explicit padding."""

    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    before: list[int]
    after: list[int]
    auto_pad: AutoPad = "NOTSET"

    @staticmethod
    def of(
        kernel: Any,
        strides: list[int] | None = None,
        dilations: list[int] | None = None,
        pads: list[int] | None = None,
        auto_pad: AutoPad = "NOTSET",
    ) -> "Window":
        """From ONNX's attributes, with their defaults."""
        rank = len(kernel)
        if not pads or auto_pad != "NOTSET":
            pads = [0] * 2 * rank
        ones = [1] * rank
        window = Window(list(kernel), strides or ones, dilations or ones, pads[:rank], pads[rank:], auto_pad)
        if {len(window.strides), len(window.dilations), len(window.after)} != {rank}:
            raise Invalid(f"strides, dilations or padding do not have one entry for each of the kernel's {rank} axes")
        if min(window.kernel + window.strides + window.dilations) < 1:
            raise Invalid("kernel sizes, strides and dilations must be positive")
        return window

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def spans(self) -> list[int]:
        """How far the dilated kernel reaches."""
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    @property
    def same(self) -> bool:
        return self.auto_pad.startswith("SAME")

    @property
    def pads(self) -> list[int]:
        return self.before + self.after

    @property
    def attributes(self) -> dict[str, Any]:
        """As ONNX's attributes."""
        padding = {"auto_pad": self.auto_pad} if self.same else {"pads": self.pads}
        dilated = {"dilations": self.dilations} if max(self.dilations) > 1 else {}
        return {"kernel_shape": self.kernel, "strides": self.strides, **dilated, **padding}

    def may_overhang(self, sizes: Sequence[object]) -> bool:
        """Whether rounding the count of windows up can add one, which then reaches past the padding."""
        axes = zip(sizes, self.spans, self.strides, self.before, self.after, strict=True)
        for size, span, stride, before, after in axes:
            if isinstance(size, int):
                if (size + before + after - span) % stride:
                    return True
            elif stride > 1:
                return True
        return False

    @property
    def starts_inside(self) -> bool:
        """Whether a window that rounding up adds always starts before the padding at the end, at any size."""
        return all(a + stride <= span for a, stride, span in zip(self.after, self.strides, self.spans, strict=True))

    def as_2d(self) -> "Window":
        """A 1-D window with a height of 1; any other as it is."""
        if self.rank != 1:
            return self
        kernel, strides, dilations = [1, *self.kernel], [1, *self.strides], [1, *self.dilations]
        return Window(kernel, strides, dilations, [0, *self.before], [0, *self.after], self.auto_pad)
