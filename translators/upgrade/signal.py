from registry import upgrade
from translators.builders.onnx import OnnxBuilder
from translators.graph import Value


@upgrade("DFT-17")
def dft(g: OnnxBuilder, x: Value, length: Value | None = None, *, axis: int, inverse: int, onesided: int) -> Value:
    return g.DFT(x, length, axis, inverse=inverse, onesided=onesided)


@upgrade("HammingWindow-17")
def hamming_window(g: OnnxBuilder, size: Value, *, output_datatype: int, periodic: int) -> Value:
    return g.HammingWindow(size, alpha=25 / 46, beta=21 / 46, output_datatype=output_datatype, periodic=periodic)
