"""A NeuralNetwork layer's weights as an array, from any of their storage forms."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from registry import Array, Invalid
from translators.ir.bit_fields import BitFields
from translators.ir.blockwise import Blockwise
from translators.ir.graph import FLOAT
from translators.ir.packed import PackedWeight
from translators.ir.packing import from_codes, on_grid, with_table

Weights = Any  # a WeightParams message, or None where the layer has none
Message = Any  # any other message of Core ML's schema, or None where it is not set


def read_weights(message: Weights, shape: Any, name: str = "weights", channel_axis: int = 0) -> Array:
    """Float32 of the given shape, perhaps still packed. Scales go along `channel_axis`.

    A shape of None stands for a vector of any length.
    """
    count = None if shape is None else math.prod(shape)
    values = _stored_values(message, count) if message is not None else np.zeros(0, np.float32)
    if count not in (None, values.size) or not values.size:
        raise Invalid(f"{name!r} holds {values.size} values, where {count or 'some'} are needed")
    values = values.reshape(-1 if shape is None else shape)
    if values.dtype == FLOAT:
        return values
    is_half = values.dtype.kind == "f"
    weight = from_codes(values, FLOAT) if is_half else _quantized(values, message.quantization, name, channel_axis)
    # A bias or a statistic is small, and layers compute on it.
    return weight.as_read() if weight.ndim > 1 else weight.decoded()


def _stored_values(message: Weights, count: int | None) -> Array:
    if message.floatValue:
        return np.array(message.floatValue, np.float32)
    if half := message.float16Value:
        if len(half) % 2:
            raise Invalid(f"its float16 weights take {len(half)} bytes, an odd number")
        return np.frombuffer(half, "<f2")
    if signed := message.int8RawValue:
        return np.frombuffer(signed, np.int8)
    packed = np.frombuffer(message.rawValue, np.uint8)
    bits = message.quantization.numberOfBits
    if bits == 8 or not packed.size:
        return packed
    if not 1 <= bits <= 8:
        raise Invalid(f"its weights are quantized to {bits} bits, not 1 to 8")
    held = packed.size * 8 // bits
    if count is not None and -(-count * bits // 8) == packed.size:
        held = count  # the rest of the last byte is padding
    # The values run across byte boundaries, most significant bit first.
    return BitFields.of(packed, bits, (held,), order="big")


def _quantized(codes: Array, quantization: Message, name: str, channel_axis: int) -> PackedWeight:
    weight = from_codes(codes, FLOAT)
    if quantization.HasField("lookupTableQuantization"):
        table = np.array(quantization.lookupTableQuantization.floatValue, np.float32)
        if table.size != 2**quantization.numberOfBits:
            raise Invalid(f"the table of {name!r} has {table.size} entries for {quantization.numberOfBits} bits")
        return with_table(weight, table)
    linear = quantization.linearQuantization
    scale = np.array(linear.scale, np.float32)
    bias = np.array(linear.bias or [0], np.float32)
    if not {scale.size, bias.size} <= {1, codes.shape[channel_axis]}:
        raise Invalid(
            f"{name!r} has {scale.size} scales and {bias.size} biases for {codes.shape[channel_axis]} channels"
        )
    along = [-1] + [1] * (codes.ndim - 1 - channel_axis)
    scale, bias = np.broadcast_arrays(scale.reshape(along), bias.reshape(along))
    # A channel of one number has a scale of 0, so it has no zero point. It becomes codes of 1, scaled by that number.
    is_flat = (scale == 0) & (bias != 0)
    if is_flat.any():
        weight = replace(weight, codes=np.where(is_flat, codes.dtype.type(1), codes))
        scale = np.where(is_flat, bias, scale)
        bias = np.where(is_flat, np.float32(0), bias)
    zero = -bias / np.where(scale == 0, np.float32(1), scale)
    if np.array_equal(-np.rint(zero) * scale, bias):  # it was made from whole zero points
        zero = np.rint(zero)
    return on_grid(weight, Blockwise.broadcast(scale, codes.shape), Blockwise.broadcast(zero, codes.shape))
