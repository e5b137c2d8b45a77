from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


@upgrade("Gemm-1", "Gemm-6", ignore={"broadcast": "later versions always broadcast"})
def gemm(g: OnnxBuilder, a: Value, b: Value, c: Value, *, alpha: float, beta: float, transA: int, transB: int) -> Value:
    return g.Gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
