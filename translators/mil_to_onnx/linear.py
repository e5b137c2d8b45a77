import math

from registry import mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, Value
from translators.recipes.einsum import by_products


@mil_to_onnx("linear")
def linear(g: OnnxBuilder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    weight = g.cast(weight, x.dtype)
    if bias is not None:
        bias = g.cast(bias, x.dtype)
        if bias.const is not None and not bias.const.any():  # a layer without a bias is written with zeros
            bias = None
    if x.rank == 2 and x.dtype == FLOAT:
        return g.Gemm(x, weight, bias, transB=1)
    y = g.MatMul(x, g.Transpose(weight))
    return y if bias is None else y + bias


@mil_to_onnx("matmul")
def matmul(g: OnnxBuilder, x: Value, y: Value, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    if x.dtype != y.dtype:
        x, y = g.cast(x, FLOAT), g.cast(y, FLOAT)
    if transpose_x and x.rank > 1:
        x = g.move_axis(x, -1, -2)
    if transpose_y and y.rank > 1:
        y = g.move_axis(y, -1, -2)
    return g.MatMul(x, y)


@mil_to_onnx("einsum")
def einsum(g: OnnxBuilder, values: tuple[Value, ...], equation: str) -> Value:
    return by_products(g, values, equation)


@mil_to_onnx("scaled_dot_product_attention")
def attention(g: OnnxBuilder, query: Value, key: Value, value: Value, attn_mask: Value | None = None) -> Value:
    scores = g.MatMul(query, g.move_axis(key, -1, -2)) / g.Sqrt(g.cast(g.dim(query, -1), FLOAT))
    if attn_mask is not None:
        scores = g.Where(attn_mask, scores, -math.inf) if attn_mask.dtype == BOOL else scores + attn_mask
    return g.MatMul(g.Softmax(scores, axis=-1), value)
