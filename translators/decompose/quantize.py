"""Quantized operators as float arithmetic that rounds and saturates in the same places."""

from typing import Any

import ml_dtypes
from onnx import TensorProto, helper

from registry import Unsupported, decompose
from translators.analysis.windows import AutoPad
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT32, UINT8, Value, is_integer
from translators.ir.match import made_by


def _spread(g: OnnxBuilder, parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or a zero point as floats that broadcast against `x`."""
    real = g.cast(parameter, FLOAT)
    if block_size:
        return g.Gather(real, g.arange(g.dim(x, axis)) // block_size, axis=axis)
    if real.shape in ((), (1,)):
        return g.scalar(real)
    return g.along(real, axis, x.rank) if real.rank == 1 else real


def _centred(g: OnnxBuilder, x: Value, zero: Value | None, axis: int, block_size: int = 0) -> Value:
    return g.cast(x, FLOAT) - (_spread(g, zero, x, axis, block_size) if zero else 0)


def _are_numbers(*parameters: Value | None) -> bool:
    return all(x is None or (x.const is not None and x.shape in ((), (1,))) for x in parameters)


@decompose("DequantizeLinear")
def dequantize(
    g: OnnxBuilder, x: Value, scale: Value, zero: Value | None = None, *, axis: int, block_size: int, output_dtype: int
) -> Value:
    rows = made_by(x, "Gather")
    if rows and (table := rows.inputs[0]) and table.const is not None and _are_numbers(scale, zero):
        # An embedding, whose table can stay packed.
        real = g.DequantizeLinear(table, scale, zero, output_dtype=output_dtype or None)
        return g.Gather(real, rows.inputs[1], **rows.attributes)
    y = _centred(g, x, zero, axis, block_size) * _spread(g, scale, x, axis, block_size)
    return g.cast(y, helper.tensor_dtype_to_np_dtype(output_dtype) if output_dtype else scale.dtype)


@decompose("QuantizeLinear", ignore={"saturate": "only for 8-bit floats, which are refused"})
def quantize(
    g: OnnxBuilder, x: Value, scale: Value, zero: Value | None = None, *, axis: int, block_size: int, output_dtype: int
) -> Value:
    dtype = zero.dtype if zero else helper.tensor_dtype_to_np_dtype(output_dtype or TensorProto.UINT8)
    if not is_integer(dtype):
        raise Unsupported(f"it rounds to {dtype}", "quantize the model to integers")
    y = g.Round(g.cast(x, FLOAT) / _spread(g, scale, x, axis, block_size))
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    if zero is not None:
        y += _spread(g, zero, x, axis, block_size)
    return g.cast(g.Clip(y, limits.min, limits.max), dtype)


@decompose("DynamicQuantizeLinear")
def dynamic_quantize(g: OnnxBuilder, x: Value) -> list[Value]:
    low = g.Min(g.ReduceMin(x, keepdims=0), 0)
    high = g.Max(g.ReduceMax(x, keepdims=0), 0)
    scale = g.Where(g.Equal(low, high), 1, (high - low) / 255)
    zero = g.cast(g.Round(g.Clip(-low / scale, 0, 255)), UINT8)
    return [g.QuantizeLinear(x, scale, zero), scale, zero]


def _matrix_product(g: OnnxBuilder, a: Value, a_zero: Value | None, b: Value, b_zero: Value | None) -> Value:
    return g.MatMul(_centred(g, a, a_zero, -2), _centred(g, b, b_zero, -1))


@decompose("MatMulInteger")
def mat_mul_integer(
    g: OnnxBuilder, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    return g.cast(_matrix_product(g, a, a_zero, b, b_zero), INT32)


@decompose("QLinearMatMul")
def q_linear_mat_mul(
    g: OnnxBuilder,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
) -> Value:
    total = _matrix_product(g, a, a_zero, b, b_zero)
    factor = _spread(g, a_scale, total, -2) * _spread(g, b_scale, total, -1) / _spread(g, scale, total, -2)
    return g.QuantizeLinear(total * factor, 1.0, g.scalar(zero))


def _convolution(
    g: OnnxBuilder,
    x: Value,
    x_zero: Value | None,
    w: Value,
    w_zero: Value | None,
    bias: Value | None,
    **attributes: Any,
) -> Value:
    return g.Conv(_centred(g, x, x_zero, 1), _centred(g, w, w_zero, 0), bias and g.cast(bias, FLOAT), **attributes)


@decompose("ConvInteger")
def conv_integer(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    geometry = {
        "auto_pad": auto_pad,
        "dilations": dilations,
        "kernel_shape": kernel_shape,
        "pads": pads,
        "strides": strides,
    }
    return g.cast(_convolution(g, x, x_zero, w, w_zero, None, group=group, **geometry), INT32)


@decompose("QLinearConv")
def q_linear_conv(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    scale: Value,
    zero: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    geometry = {
        "auto_pad": auto_pad,
        "dilations": dilations,
        "kernel_shape": kernel_shape,
        "pads": pads,
        "strides": strides,
    }
    total = _convolution(g, x, x_zero, w, w_zero, bias, group=group, **geometry)
    factor = g.scalar(x_scale) * _spread(g, w_scale, total, 1) / g.scalar(scale)
    return g.QuantizeLinear(total * factor, 1.0, g.scalar(zero))


@decompose("Pack", "Unpack", ignore=dict.fromkeys(("axis", "bits", "group_size"), "ONNX's function body reads it"))
def packing(
    _: OnnxBuilder, x: Value, _count: Value | None = None, *, output_type: int = TensorProto.UINT8, radix: int = 0
) -> None:
    """Guards ONNX's function bodies, which need exact integers as wide as a word or a group."""
    if x.dtype != UINT8 or output_type != TensorProto.UINT8 or radix:
        raise Unsupported("its words or groups have more bits than a float32 holds", "pack into uint8, with `bits`")
