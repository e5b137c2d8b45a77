from onnx import helper

from registry import decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


@decompose("Bernoulli")
def bernoulli(g: OnnxBuilder, x: Value, *, dtype: int | None = None, seed: float | None = None) -> Value:
    """ONNX's function body compares the wrong way round, and gives 1 with the probability 1 - x."""
    hits = g.Less(g.RandomUniformLike(x, seed=seed), x)
    return g.cast(hits, x.dtype if dtype is None else helper.tensor_dtype_to_np_dtype(dtype))
