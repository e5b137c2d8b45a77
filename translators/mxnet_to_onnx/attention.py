"""Attention on interleaved projections: [time, batch, heads * parts * width], where the parts are Q, K and V."""

from registry import mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.mxnet_to_onnx.arguments import require_positive, require_rank
from translators.mxnet_to_onnx.linear import swapped


def _part(g: OnnxBuilder, x: Value, heads: int, index: int, parts: int) -> Value:
    """As [batch * heads, time, width]."""
    require_rank(x, 3)
    require_positive(heads=heads)
    time, batch, features = g.dims(x)
    split = g.Reshape(x, [time, batch * heads, parts, features // (heads * parts)])
    return g.move_axis(g.Gather(split, index, axis=2), 0, 1)


@mxnet_to_onnx("_contrib_div_sqrt_dim")
def div_sqrt_dim(g: OnnxBuilder, x: Value) -> Value:
    return x / g.Sqrt(g.cast(g.dim(x, -1), x.dtype))


def _scores(g: OnnxBuilder, queries: Value, keys: Value) -> Value:
    return g.MatMul(div_sqrt_dim(g, queries), swapped(g, keys))


def _attend(g: OnnxBuilder, x: Value, attention: Value, heads: int, parts: int) -> Value:
    y = g.move_axis(g.MatMul(attention, _part(g, x, heads, parts - 1, parts)), 1, 0)
    return g.Reshape(y, [g.dim(y, 0), g.dim(x, 1), g.dim(x, 2) // parts])


@mxnet_to_onnx("_contrib_interleaved_matmul_selfatt_qk")
def self_attention_scores(g: OnnxBuilder, x: Value, *, heads: int) -> Value:
    return _scores(g, _part(g, x, heads, 0, 3), _part(g, x, heads, 1, 3))


@mxnet_to_onnx("_contrib_interleaved_matmul_selfatt_valatt")
def self_attention_values(g: OnnxBuilder, x: Value, attention: Value, *, heads: int) -> Value:
    return _attend(g, x, attention, heads, 3)


@mxnet_to_onnx("_contrib_interleaved_matmul_encdec_qk")
def cross_attention_scores(g: OnnxBuilder, queries: Value, keys_values: Value, *, heads: int) -> Value:
    return _scores(g, _part(g, queries, heads, 0, 1), _part(g, keys_values, heads, 0, 2))


@mxnet_to_onnx("_contrib_interleaved_matmul_encdec_valatt")
def cross_attention_values(g: OnnxBuilder, keys_values: Value, attention: Value, *, heads: int) -> Value:
    return _attend(g, keys_values, attention, heads, 2)
