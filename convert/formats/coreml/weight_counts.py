"""Counts the weights of a Core ML model by the type in which they are stored."""

import math
import re
from collections.abc import Iterator, Sequence

from google.protobuf.message import Message as AnyMessage

from convert.formats.coreml.contents import body_of, models_in, program_ops, values_in
from convert.hub.outline import Weights, total_weights
from translators.builders.coreml.mil_types import BY_NUMBER
from translators.builders.coreml.nn_weights import Message


def count_weights(spec: Message) -> tuple[Weights, ...]:
    models = list(models_in(spec))
    tensors = list(_program_weights([op for model in models for op in program_ops(model)]))
    for model in models:
        tensors += _other_weights(model)
    return total_weights(tensors)


def _program_weights(ops: Sequence[Message]) -> Iterator[tuple[str, int, int]]:
    for op in ops:
        if op.type == "constexpr_lut_to_dense" and "lut" in op.attributes:  # before iOS 18, indices are packed bytes
            bits = max(1, (_count(op.attributes["lut"]) - 1).bit_length())
            yield f"{bits}-bit palette", bits, sum(map(_count, op.outputs))
            continue
        for value in values_in(op):
            kind = BY_NUMBER.get(value.type.tensorType.dataType)
            if kind and (width := re.search(r"\d+", kind.name)):
                yield kind.name.replace("fp", "float"), int(width[0]), _count(value)


def _count(value: Message) -> int:
    return math.prod(dim.constant.size for dim in value.type.tensorType.dimensions)


def _other_weights(spec: Message) -> Iterator[tuple[str, int, int]]:
    kind = spec.WhichOneof("Type") or ""
    if kind and kind != "mlProgram" and not kind.startswith("pipeline"):
        yield from _stored(body_of(spec))


def _stored(message: Message) -> Iterator[tuple[str, int, int]]:
    """Every layer and classical model names its weights differently, so they are found by their types."""
    if message.DESCRIPTOR.name == "WeightParams":
        quantization = message.quantization
        bits = quantization.numberOfBits or 8
        name = f"{bits}-bit palette" if quantization.HasField("lookupTableQuantization") else f"uint{bits}"
        yield "float32", 32, len(message.floatValue)
        yield "float16", 16, len(message.float16Value) // 2
        yield "int8", 8, len(message.int8RawValue)
        yield name, bits, len(message.rawValue) * 8 // bits
        return
    for field, value in message.ListFields():
        if isinstance(value, AnyMessage):
            yield from _stored(value)
        elif field.message_type and not field.message_type.GetOptions().map_entry:
            for item in value:
                yield from _stored(item)
        elif field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT) and not isinstance(value, float):
            bits = 64 if field.type == field.TYPE_DOUBLE else 32
            yield f"float{bits}", bits, len(value)
