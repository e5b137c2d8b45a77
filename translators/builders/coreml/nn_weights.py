"""A NeuralNetwork layer's weights as an array, from any of their storage forms."""

import math
from typing import Any

import numpy as np

from registry import Array, Invalid

Weights = Any  # a WeightParams message, or None where the layer has none
Message = Any  # any other message of Core ML's schema, or None where it is not set


def read_weights(message: Weights, shape: Any, name: str = "weights", channel_axis: int = 0) -> Array:
    """Float32 of the given shape; None stands for a vector of any length. Scales go along `channel_axis`."""
    count = None if shape is None else math.prod(shape)
    values = _stored_values(message, count) if message is not None else np.zeros(0, np.float32)
    if count not in (None, values.size) or not values.size:
        raise Invalid(f"{name!r} holds {values.size} values, where {count or 'some'} are needed")
    values = values.reshape(-1 if shape is None else shape)
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    return _dequantize(values, message.quantization, name, channel_axis)


def _stored_values(message: Weights, count: int | None) -> Array:
    if message.floatValue:
        return np.array(message.floatValue, np.float32)
    if half := message.float16Value:
        return np.frombuffer(half, "<f2")
    if signed := message.int8RawValue:
        return np.frombuffer(signed, np.int8)
    packed, bits = np.frombuffer(message.rawValue, np.uint8), message.quantization.numberOfBits
    if bits == 8 or not packed.size:
        return packed
    if not 1 <= bits <= 8:
        raise Invalid(f"its weights are quantized to {bits} bits, not 1 to 8")
    held = packed.size * 8 // bits
    if count is not None and -(-count * bits // 8) == packed.size:
        held = count  # the rest of the last byte is padding
    # The values run across byte boundaries, most significant bit first.
    return np.packbits(np.unpackbits(packed, count=held * bits).reshape(held, bits), axis=1)[:, 0] >> (8 - bits)


def _dequantize(codes: Array, quantization: Message, name: str, channel_axis: int) -> Array:
    if quantization.HasField("lookupTableQuantization"):
        table = np.array(quantization.lookupTableQuantization.floatValue, np.float32)
        if table.size != 2**quantization.numberOfBits:
            raise Invalid(f"the table of {name!r} has {table.size} entries for {quantization.numberOfBits} bits")
        return table[codes]
    linear = quantization.linearQuantization
    scale, bias = np.array(linear.scale, np.float32), np.array(linear.bias or [0], np.float32)
    if not {scale.size, bias.size} <= {1, codes.shape[channel_axis]}:
        raise Invalid(
            f"{name!r} has {scale.size} scales and {bias.size} biases for {codes.shape[channel_axis]} channels"
        )
    along = [-1] + [1] * (codes.ndim - 1 - channel_axis)
    return codes * scale.reshape(along) + bias.reshape(along)
