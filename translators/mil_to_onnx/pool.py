from registry import mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.mil_to_onnx.conv import PadType, window_of
from translators.recipes.pool import Padding, pool


def _register(name: str) -> None:
    @mil_to_onnx(f"{name}_pool")
    def pooling(
        g: OnnxBuilder,
        x: Value,
        kernel_sizes: list[int],
        pad_type: PadType,
        strides: list[int] | None = None,
        pad: list[int] | None = None,
        ceil_mode: bool = False,
        exclude_padding_from_average: bool = False,
    ) -> Value:
        window = window_of(kernel_sizes, strides, None, pad_type, pad)
        unpadded = [axis for axis in range(window.rank) if window.before[axis] + window.after[axis] == 0]
        padding = Padding.of(g, x, window, ceil_mode, keep_last=unpadded)
        if name == "l2":
            return g.Sqrt(pool(g, x * x, window, padding, "SUM"))
        if name == "max":
            return pool(g, x, window, padding, "MAX")
        if any(padding.overhang) and not exclude_padding_from_average:
            g.warn(
                f"node {g.origin[1]!r} divides a last window that reaches past the edge by the whole kernel, "
                "as devices do; if the model came from PyTorch or ONNX, the original differs there"
            )
        # The last window may reach past the padding. Unlike ONNX, a device counts that part as padding too.
        padding = Padding(padding.before, padding.ends, [0] * window.rank)
        return pool(g, x, window, padding, "AVERAGE", count_pads=not exclude_padding_from_average)


for _name in ("avg", "l2", "max"):
    _register(_name)
