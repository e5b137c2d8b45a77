"""The inputs, outputs and metadata that a written Core ML model declares."""

from collections.abc import Sequence

from convert.interface import Metadata, Port, shape_flag, show
from registry import ConversionError
from translators.builders.base import Builder
from translators.builders.nn_limits import MAX_RANK
from translators.dims import is_static
from translators.graph import BOOL, DType, Value, is_integer
from translators.nn_weights import Message

_FLOAT_TYPES = {"float16", "bfloat16", "float32", "float64"}


def check_inputs(ports: Sequence[Port]) -> None:
    if not ports:
        raise ConversionError("the model has no inputs, and Core ML needs at least one")
    for port in ports:
        array_type(port.dtype, f"input {port.name!r}")
        if len(port.symbolic_shape()) > MAX_RANK:
            raise ConversionError(
                f"input {port.name!r} has rank {len(port.sizes or ())}, and Core ML allows {MAX_RANK}"
            )
        if port.sizes and 0 in port.sizes:
            raise ConversionError(
                f"input {port.name!r} has the shape {show(port.sizes)}, and Core ML cannot hold an empty tensor; "
                f"if 0 stands for any size, give the shape with {shape_flag(port.name)}"
            )


def array_type(dtype: DType, label: str) -> str:
    if dtype.name in _FLOAT_TYPES:
        return "FLOAT32"
    if is_integer(dtype) or dtype == BOOL:
        return "INT32"
    raise ConversionError(
        f"{label} has the type {'string' if dtype.kind == 'O' else dtype}, which a Core ML array lacks"
    )


def add_metadata(spec: Message, metadata: Metadata) -> None:
    message = spec.description.metadata
    message.shortDescription, message.versionString = metadata.description, metadata.version
    message.author, message.license = metadata.author, metadata.license
    message.userDefined.update(metadata.user)


def add_input(g: Builder, spec: Message, name: str, port: Port, default: tuple[int, ...], largest: int) -> None:
    """A dynamic size may be 1 to `largest`, where -1 means no bound."""
    feature = spec.description.input.add(name=name, shortDescription=port.description)
    _declare(g, feature, "input", port.dtype, default)
    if not is_static(port.sizes or ()):
        for size in port.sizes or ():
            low, high = (size, size) if isinstance(size, int) else (1, largest)
            feature.type.multiArrayType.shapeRange.sizeRanges.add(lowerBound=low, upperBound=high)


def add_output(g: Builder, spec: Message, name: str, result: Value, text: str, with_shape: bool = True) -> None:
    feature = spec.description.output.add(name=name, shortDescription=text)
    _declare(
        g, feature, "output", result.dtype, result.static_shape if with_shape and is_static(result.shape) else None
    )


def _declare(g: Builder, feature: Message, role: str, dtype: DType, shape: tuple[int, ...] | None) -> None:
    array, label = feature.type.multiArrayType, f"{role} {feature.name!r}"
    array.dataType = kind = array_type(dtype, label)
    if kind.lower() != dtype.name:
        exact = f", exact up to {g.largest_integer}" if is_integer(dtype) and dtype.itemsize >= 4 else ""
        g.warn(f"{label} changes from {dtype} to {kind.lower()}{exact}")
    if shape == ():
        g.warn(f"{label} changes from a scalar to the shape [1]")
    if shape is not None:
        array.shape.extend(shape or [1])
