from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


@upgrade("DFT-17")
def dft(g: OnnxBuilder, x: Value, length: Value | None = None, *, axis: int, inverse: int, onesided: int) -> Value:
    return g.DFT(x, length, axis, inverse=inverse, onesided=onesided)


@upgrade("DFT-20")
def dft_by_input(
    g: OnnxBuilder, x: Value, length: Value | None = None, axis: Value | None = None, *, inverse: int, onesided: int
) -> Value:
    """Without an axis the builder would take the older default."""
    return g.DFT(x, length, axis or -2, inverse=inverse, onesided=onesided)


@upgrade("HammingWindow-17", "HammingWindow-29")
def hamming_window(
    g: OnnxBuilder, size: Value, *, output_datatype: int, periodic: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Value:
    return g.HammingWindow(size, alpha=alpha, beta=beta, output_datatype=output_datatype, periodic=periodic)
