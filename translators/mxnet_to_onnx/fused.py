"""Layers that MXNet has fused for oneDNN (MKL-DNN), each with a subgraph of what it replaced.

One that computes in 8 bits follows MXNet's own arithmetic, since a deep network magnifies a sum that rounds the other
way. The weights stay int8, behind a DequantizeLinear.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DOUBLE, FLOAT, INT8, UINT8, Body, Graph, Node, Value, padded, present
from translators.mxnet_to_onnx import ranges
from translators.mxnet_to_onnx.aliases import canonical
from translators.mxnet_to_onnx.ranges import Quantized

_PARTS = dict.fromkeys(
    ("with_bn", "with_act", "with_relu", "with_postsum_act", "with_postsum_relu", "with_eltwise"),
    "its subgraph says the same",
)
_MOST_BIAS_STEPS = 2.0**30
# Integers are summed as multiples of this. A power of 2 loses nothing, and keeps the sums within float16's range.
_UNIT = np.float32(2**-7)
# MXNet gives uint8 after these.
_UNSIGNED_AFTER_CONVOLUTION = {"relu", "clip"}
_UNSIGNED_AFTER_PRODUCT = {"relu", "leaky", "sigmoid", "softrelu", "clip", "square", "sqrt", "exp", "abs"}


class _Parameters(NamedTuple):
    weight: Value  # int8
    weight_scale: Value  # steps to the unit, for each output channel or for all
    bias: Value | None  # whole steps of the sum, as floats


def _subgraph_nodes(g: OnnxBuilder) -> list[Node[str]]:
    assert g.node is not None
    body: Graph[str] = g.node.attributes["body"]
    if not body.nodes:
        raise Invalid("its subgraph is empty")
    return body.nodes


def _kind(node: Node[str]) -> str:
    """The name of the operator, or of its activation."""
    op = canonical(node.op)
    if op not in ("Activation", "LeakyReLU"):
        return op
    kind: str = node.attributes.get("act_type", "leaky")
    return "relu" if kind == "leaky" and node.attributes.get("slope") == 0 else kind


def _rounded(g: OnnxBuilder, weight: Value, bias: Value | None, input_scale: Value, per_channel: bool) -> _Parameters:
    """Float parameters, as MXNet rounds them when it loads the model."""
    axes = list(range(1 if per_channel else 0, weight.rank))
    scale = ranges.steps_per_unit(g, INT8, g.ReduceMax(g.Abs(weight), axes, keepdims=0))
    if per_channel and bias is not None:
        scale = g.Min(scale, _MOST_BIAS_STEPS / g.Abs(bias) / input_scale)
    steps = weight * (g.along(scale, 0, weight.rank) if per_channel else scale)
    bias_steps = None if bias is None else g.Round(bias * (scale * input_scale))
    return _Parameters(ranges.saturated(g, steps, INT8), scale, bias_steps)


def _rounded_by_group(g: OnnxBuilder, weight: Value, scales: Value, groups: int) -> Value:
    """A fault of MXNet's: it rounds all of group k with the scale of channel k, and then divides by each one's own."""
    g.warn(f"MXNet scales the weights of the grouped int8 convolution {g.origin[1]!r} wrongly, and so does this model")
    group_of_channel = np.arange(weight.size(0)) // (weight.size(0) // groups)
    return ranges.saturated(g, weight * g.along(g.Gather(scales, group_of_channel), 0, weight.rank), INT8)


def _convolution_and_norm(
    g: OnnxBuilder, body: Body, operands: Sequence[Value]
) -> tuple[Node[Value], Value, Value | None]:
    """The subgraph's Conv node, and its weights and bias with any batch normalization folded into them."""
    layer = g.subgraph(lambda: body(*(g.cast(x, FLOAT) for x in operands)))
    if problem := next((node.problem for node in layer.nodes if node.problem), None):
        raise problem
    nodes = {node.op: node for node in layer.nodes}
    if "Conv" not in nodes or "Transpose" in nodes:
        raise Unsupported("its subgraph is not a convolution with the channels first")
    _, weight, bias = padded(nodes["Conv"].inputs, 3)
    if norm := nodes.get("BatchNormalization"):
        _, gamma, beta, mean, variance = present(norm.inputs)
        deviation = g.Sqrt(g.cast(variance, DOUBLE) + norm.attributes["epsilon"])
        factor = g.cast(g.cast(gamma, DOUBLE) / deviation, FLOAT)
        weight = weight * g.along(factor, 0, weight.rank)
        bias = beta - factor * mean if bias is None else beta + factor * (bias - mean)
    if weight.const is None:
        raise Unsupported("its weights are computed at run time")
    return nodes["Conv"], weight, bias


def _after_convolution(g: OnnxBuilder, y: Value, addend: Value | None) -> Value:
    """The rest of the subgraph. It works on steps of the output, so only an activation that scales is right."""
    for node in _subgraph_nodes(g):
        kind = _kind(node)
        if kind == "relu" or (kind == "clip" and addend is None):  # the end of the range does the clipping
            y = g.Relu(y)
        elif kind == "leaky":
            y = g.LeakyRelu(y, alpha=node.attributes.get("slope", 0.25))
        elif kind == "elemwise_add" and addend is not None:
            y = y + addend
        elif kind not in ("Convolution", "BatchNorm"):
            raise Unsupported(f"it has {kind} in 8-bit integers", "convert the model that it was quantized from")
    return y


@mxnet_to_onnx("_sg_mkldnn_conv", ignore=_PARTS)
def fused_convolution(
    g: OnnxBuilder,
    *inputs: Value,
    body: Body,
    quantized: bool = False,
    with_sum: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Sequence[Value]:
    """The inputs are the data, the parameters and any addend. In 8 bits, the ranges of data and addend follow."""
    if not quantized:
        return body(*inputs)
    range_count = 4 if with_sum else 2
    if len(inputs) < 2 + range_count:
        raise Invalid(f"it has only {len(inputs)} inputs")
    operands, ends = inputs[:-range_count], inputs[-range_count:]
    x = Quantized(operands[0], *ends[:2])
    input_scale = ranges.scale_of(g, x)
    output_range = ranges.calibrated(g, min_calib_range, max_calib_range)
    conv, weight, bias = _convolution_and_norm(g, body, operands)
    parameters = _rounded(g, weight, bias, input_scale, per_channel=output_range is not None)
    if output_range and 1 < (groups := conv.attributes["group"]) < weight.size(0):
        parameters = parameters._replace(weight=_rounded_by_group(g, weight, parameters.weight_scale, groups))
    sums = g.Conv(
        g.DequantizeLinear(x.data, np.array(_UNIT)),
        g.DequantizeLinear(parameters.weight, np.array(_UNIT)),
        parameters.bias and parameters.bias * _UNIT**2,
        **conv.attributes,
    )
    if output_range is None:
        if with_sum:
            raise Unsupported("it has no calibrated range for its sum", "quantize the model with calibration")
        y = _after_convolution(g, sums / _UNIT**2, None)
        return ranges.as_sums(g, y, input_scale * parameters.weight_scale, x.data.dtype)

    dtype = UINT8 if _kind(_subgraph_nodes(g)[-1]) in _UNSIGNED_AFTER_CONVOLUTION else INT8
    output_scale = ranges.scale_for(g, dtype, *output_range)
    y = sums * g.along(output_scale / input_scale / parameters.weight_scale / _UNIT**2, 1, sums.rank)
    if not with_sum:
        return Quantized(ranges.saturated(g, _after_convolution(g, y, None), dtype), *output_range)
    addend = Quantized(operands[-1], *ends[2:])
    y = _after_convolution(g, y, ranges.rescaled(g, addend, output_scale))
    # MXNet writes over the addend, so it saturates in the addend's type, and then reads those bytes as the result's.
    return Quantized(g.cast(ranges.saturated(g, y, addend.data.dtype), dtype), *output_range)


def _stored(g: OnnxBuilder, parameters: Sequence[Value], ends: Sequence[Value], input_scale: Value) -> _Parameters:
    """Parameters that the file has in 8 bits already."""
    scale = ranges.scale_of(g, Quantized(parameters[0], *ends[:2]))
    if len(parameters) == 1:
        return _Parameters(parameters[0], scale, None)
    bias = ranges.rescaled(g, Quantized(parameters[1], *ends[2:]), input_scale * scale)
    return _Parameters(parameters[0], scale, g.Round(bias))


@mxnet_to_onnx("_sg_mkldnn_fully_connected", ignore=_PARTS)
def fused_fully_connected(
    g: OnnxBuilder,
    *inputs: Value,
    body: Body,
    quantized: bool = False,
    channel_wise_quantize: bool = False,
    enable_float_output: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Sequence[Value]:
    """The inputs are the data, the weights and any bias; then the range of each of those that is in 8 bits."""
    if not quantized:
        return body(*inputs)
    if len(inputs) not in ((4, 5) if channel_wise_quantize else (6, 9)):
        raise Invalid(f"it has {len(inputs)} inputs")
    count = len(inputs) - 2 if channel_wise_quantize else len(inputs) // 3
    x = Quantized(inputs[0], *inputs[count : count + 2])
    input_scale = ranges.scale_of(g, x)
    if channel_wise_quantize:
        weight, bias = padded(inputs[1:count], 2)
        parameters = _rounded(g, weight, bias, input_scale, per_channel=True)
    else:
        parameters = _stored(g, inputs[1:count], inputs[count + 2 :], input_scale)
    sum_scale = input_scale * parameters.weight_scale
    operands = [ranges.decoded(g, x), g.DequantizeLinear(parameters.weight, 1 / parameters.weight_scale, axis=0)]
    if parameters.bias is not None:
        operands.append(parameters.bias / sum_scale)
    (y,) = body(*operands)
    if enable_float_output:
        return [y]
    last = _kind(_subgraph_nodes(g)[-1])
    if output_range := ranges.calibrated(g, min_calib_range, max_calib_range):
        return ranges.encoded(g, y, UINT8 if last in _UNSIGNED_AFTER_PRODUCT else INT8, *output_range)
    if channel_wise_quantize or last not in ("FullyConnected", "relu"):
        raise Unsupported("it has no calibrated range for its result", "quantize the model with calibration")
    return ranges.as_sums(g, y * sum_scale, sum_scale, x.data.dtype)
