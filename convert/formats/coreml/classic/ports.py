"""How the features of classical models and pipelines are laid out as ONNX tensors."""

import math
from dataclasses import replace

from convert.formats.coreml.features import is_image, read_input
from convert.hub.interface import Port, Sizes
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, INT, STRING, DType, Value, dictionary_of

BATCH = "N"
_SCALARS: dict[str, DType] = {"doubleType": FLOAT, "int64Type": INT, "stringType": STRING}


def declared_port(feature: Message) -> Port:
    """Returns the port for one sample of a feature. A number becomes a vector of length 1."""
    kind = feature.type.WhichOneof("Type")
    name, text = feature.name, feature.shortDescription
    if kind in _SCALARS:
        return Port(name, _SCALARS[kind], (1,), text)
    if kind == "dictionaryType":
        key_type = STRING if feature.type.dictionaryType.HasField("stringKeyType") else INT
        return Port(name, dictionary_of(key_type), (), text)
    if kind == "sequenceType":
        item_type = STRING if feature.type.sequenceType.HasField("stringType") else INT
        return Port(name, item_type, (f"{name}_length",), text)
    if kind == "multiArrayType" or is_image(feature):
        return read_input(feature)
    raise ConversionError(f"input {name!r} has the type {kind}, which only an ML Program can take")


def batched_port(feature: Message) -> Port:
    port = declared_port(feature)
    if port.sizes is None or feature.type.WhichOneof("Type") in ("dictionaryType", "sequenceType"):
        return port
    return port.batched(BATCH)


def pinned(port: Port, given: Sizes | None, takes_batch: bool) -> Port:
    """Returns the port at the given sizes. They may leave out the batch, or the axis that makes a number a vector."""
    sizes = port.sizes
    if sizes and sizes[0] == BATCH:
        sizes = (BATCH if takes_batch else 1, *sizes[1:])
        if given is not None and len(given) == len(sizes) - 1:
            sizes = sizes[:1] if sizes[1:] == (1,) else sizes[1:]
    return replace(port, sizes=sizes).pinned(given)


def as_rows(g: OnnxBuilder, x: Value, feature: Message) -> Value:
    """Returns `x` with one row for each sample, as a classical model takes it."""
    if feature is None or feature.type.WhichOneof("Type") in ("dictionaryType", "sequenceType") or x.dtype.names:
        return x
    sizes = declared_port(feature).sizes
    if sizes is None or not is_static(sizes):
        has_batch = x.rank > len(sizes or (1,))
        return g.Flatten(x, axis=1 if has_batch else 0)
    width = math.prod(map(int, sizes))
    return x if x.known_shape is not None and x.shape[1:] == (width,) else g.Reshape(x, [-1, width])


def as_matrix(g: OnnxBuilder, x: Value, feature: Message) -> Value:
    """Returns `x` in the shape that a detector declares. The network before it may give another shape."""
    sizes = None if feature is None else declared_port(feature).sizes
    return g.Reshape(x, sizes) if sizes and is_static(sizes) else x


def as_port(g: OnnxBuilder, x: Value, port: Port) -> Value:
    """Returns `x` in the type and rank of a network's input."""
    x = g.cast(x, port.dtype)
    if port.sizes is None or (x.rank == len(port.sizes) and not x.guessed):
        return x
    sizes = [size if isinstance(size, int) else -1 for size in port.sizes]
    if sizes.count(-1) <= 1:
        return g.Reshape(x, sizes)
    return g.unsqueeze(g.squeeze(x, range(x.rank - len(sizes))), range(len(sizes) - x.rank))


def as_declared(g: OnnxBuilder, y: Value, feature: Message) -> Value:
    """A classical model's result, in the type of its output. Core ML takes only whole numbers for an integer."""
    if feature is None or y.dtype.kind != "f" or not feature.type.HasField("int64Type"):
        return y
    return g.cast(y + g.Where(g.Less(y, 0), g.value(-0.25), 0.25), INT)  # the margin is for rounding before it
