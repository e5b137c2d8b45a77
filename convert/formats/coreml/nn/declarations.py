"""What a layer declares, held against Core ML's schema once, as it is read."""

from collections.abc import Iterator
from typing import Any

from registry import Invalid
from translators.builders.coreml.nn_weights import Message

# How many entries a list has, unless it is left empty.
_LENGTHS: dict[str, dict[str, tuple[int, ...]]] = {
    "convolution": dict.fromkeys(("kernelSize", "stride", "dilationFactor", "outputShape"), (2,)),
    "convolution3d": {"outputShape": (3,)},
    "crop": {"offset": (2,)},
    "cropResize": {"targetSize": (2,)},
    "gru": {"activations": (2,)},
    "permute": {"axis": (4,)},
    "pooling": dict.fromkeys(("kernelSize", "stride"), (2,)),
    "resizeBilinear": {"targetSize": (2,)},
    "upsample": dict.fromkeys(("scalingFactor", "fractionalScalingFactor"), (2,)),
}
_JOINS = {"add", "average", "concat", "concatND", "max", "min", "multiply", "stack"}
_SIZE_LIMIT = 2**48
_LIMITS = {"maxLoopIterations": 2**63}  # it may stand for "no end"
_OUTPUT_COUNTS = {"split": "nOutputs", "splitND": "numSplits"}
_POSITIVE = {"lrn": "localSize", "reorganizeData": "blockSize"}
# Weights are checked against their shapes, and a network's layers when they are read.
_CHECKED_ELSEWHERE = {"WeightParams", "NeuralNetwork"}


def layer_problem(kind: str, parameters: Message, layer: Message) -> Invalid | None:
    if kind in _JOINS and not layer.input:
        return Invalid("it has no inputs")
    reason = next(_layer_reasons(kind, parameters, len(layer.output)), None)
    return Invalid(reason) if reason else None


def _layer_reasons(kind: str, parameters: Message, output_count: int) -> Iterator[str]:
    for name, lengths in _LENGTHS.get(kind, {}).items():
        if (length := len(getattr(parameters, name))) not in (0, *lengths):
            yield f"{name} has {length} entries, and needs {' or '.join(map(str, lengths))}"
    if kind == "biDirectionalLSTM" and len(parameters.weightParams) != 2:
        yield "it needs weights for two directions"
    if kind in _OUTPUT_COUNTS and not getattr(parameters, "splitSizes", None):
        count = getattr(parameters, _OUTPUT_COUNTS[kind])
        if count and count != output_count:
            yield f"{_OUTPUT_COUNTS[kind]}={count}, and it has {output_count} outputs"
    if kind in _POSITIVE and not getattr(parameters, _POSITIVE[kind]):
        yield f"{_POSITIVE[kind]} must be positive"
    yield from _field_reasons(parameters, is_nested=False)


def _field_reasons(message: Message, is_nested: bool) -> Iterator[str]:
    """A layer's own enums are left to its translator, whose message lists the choices."""
    for field, value in message.ListFields():
        items: Any = value if hasattr(value, "append") else [value]
        if field.type == field.TYPE_UINT64 and max(items) >= _LIMITS.get(field.name, _SIZE_LIMIT):
            yield f"{field.name}={max(items)} is out of range"
        elif field.enum_type and is_nested and not set(items) <= set(field.enum_type.values_by_number):
            yield f"{field.name}={value} is not in Core ML's schema"
        elif field.message_type and field.message_type.name not in _CHECKED_ELSEWHERE:
            for item in items:
                if hasattr(item, "ListFields"):  # a map has none
                    yield from _field_reasons(item, is_nested=True)
