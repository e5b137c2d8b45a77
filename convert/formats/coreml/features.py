"""A Core ML model's declared inputs and metadata."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from convert.formats.coreml.schema import enum_name
from convert.hub.interface import Image, Metadata, Port, Sizes
from registry import Array, ConversionError
from translators.builders.coreml.nn_weights import Message
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, DType

CHANNEL_ORDERS = {"RGB": ("red", "green", "blue"), "BGR": ("blue", "green", "red")}
_STORED_FLOATS: dict[str | int, DType] = {"DOUBLE": np.dtype(np.float64), "FLOAT16": np.dtype(np.float16)}


def is_image(feature: Message) -> bool:
    return feature.type.HasField("imageType")


def channel_names(feature: Message) -> tuple[str, ...]:
    return CHANNEL_ORDERS.get(str(enum_name(feature.type.imageType, "colorSpace")), ("gray",))


def tensor_type(feature: Message) -> DType:
    """Networks compute in float32 whichever float type their arrays declare."""
    if not feature.type.HasField("multiArrayType"):
        return FLOAT
    declared = str(enum_name(feature.type.multiArrayType, "dataType"))
    return np.dtype(declared.lower()) if "INT" in declared else FLOAT


def read_input(feature: Message) -> Port:
    """An array as declared, or an image as [C, H, W]."""
    if not is_image(feature) and not feature.type.HasField("multiArrayType"):
        kind = feature.type.WhichOneof("Type")
        raise ConversionError(f"input {feature.name!r} has the type {kind}; a neural network takes arrays and images")
    return _image_port(feature) if is_image(feature) else _array_port(feature, feature.type.multiArrayType)


def read_state(feature: Message) -> Port:
    return replace(_array_port(feature, feature.type.stateType.arrayType), role="state")


def read_output(feature: Message, description: Message, labels: Array | None) -> Port:
    """An image is [1, C, H, W]. `labels` are the model's, if it is a classifier."""
    if labels is not None and description.predictedFeatureName in [y.name for y in description.output]:
        if feature.name == description.predictedFeatureName:
            return Port(feature.name, labels.dtype, None, feature.shortDescription, role="label", labels=labels)
        if feature.name == probabilities_name(description):
            return Port(feature.name, FLOAT, None, feature.shortDescription, role="probabilities", labels=labels)
    port = _image_port(feature).batched(1) if is_image(feature) else _array_port(feature, feature.type.multiArrayType)
    if port.sizes is None:
        return port
    return replace(port, sizes=tuple(size if isinstance(size, int) else "" for size in port.sizes))


def optional_value(feature: Message) -> float | None:
    """What Core ML fills an optional array with when it is left out."""
    array = feature.type.multiArrayType
    if not feature.type.isOptional or not feature.type.HasField("multiArrayType"):
        return None
    return getattr(array, field) if (field := array.WhichOneof("defaultOptionalValue")) else 0


def _array_port(feature: Message, array: Message) -> Port:
    listed = [list(entry.shape) for entry in array.enumeratedShapes.shapes]
    shapes = [list(array.shape), *listed, *_bounds(array.shapeRange.sizeRanges)]
    sizes = _varying(feature.name, [shape for shape in shapes if shape])
    stored = _STORED_FLOATS.get(enum_name(array, "dataType"))
    port = Port(feature.name, tensor_type(feature), sizes or None, feature.shortDescription, stored_type=stored)
    return _with_limits(port, list(array.shape), listed, dict(enumerate(array.shapeRange.sizeRanges)))


def _image_port(feature: Message) -> Port:
    image = feature.type.imageType
    count = len(channel_names(feature))
    space = str(enum_name(image, "colorSpace"))
    port = Port(
        feature.name,
        FLOAT,
        (count, *_image_size(feature)),
        feature.shortDescription,
        stored_type=np.dtype(np.float16) if space == "GRAYSCALE_FLOAT16" else None,
        role="image",
        image=Image(space.lower() if count == 3 else "gray", False, (1.0,) * count, (0.0,) * count),
    )
    ranges = image.imageSizeRange
    return _with_limits(
        port,
        [count, image.height, image.width],
        [[count, size.height, size.width] for size in image.enumeratedSizes.sizes],
        {1: ranges.heightRange, 2: ranges.widthRange} if image.HasField("imageSizeRange") else {},
    )


def _with_limits(port: Port, default: list[int], listed: list[list[int]], ranges: Mapping[int, Message]) -> Port:
    """Core ML takes the default shape even where the list leaves it out, and the list's first where there is none."""
    sizes = port.sizes or ()
    if is_static(sizes):
        return port
    has_default = len(default) == len(sizes) and all(default)
    shapes = list(map(tuple, listed))
    if shapes and has_default and tuple(default) not in shapes:
        shapes.insert(0, tuple(default))
    bounds = {
        axis: (ends.lowerBound, ends.upperBound if ends.upperBound >= 0 else None)
        for axis, ends in ranges.items()
        if isinstance(sizes[axis], str)
    }
    first = tuple(default) if has_default else next(iter(shapes), None)
    return replace(port, bounds=bounds, listed=tuple(shapes), default_shape=first)


def _varying(name: str, shapes: list[list[int]]) -> Sizes:
    """The sizes on which all the shapes agree, and a name for each other dimension."""
    if len({len(shape) for shape in shapes}) > 1:
        return ()
    columns = enumerate(zip(*shapes, strict=True))
    return tuple(sizes[0] if len(set(sizes)) == 1 and sizes[0] > 0 else f"{name}_{axis}" for axis, sizes in columns)


def _bounds(ranges: list[Message]) -> list[list[int]]:
    return [[size.lowerBound for size in ranges], [size.upperBound for size in ranges]]


def _image_size(feature: Message) -> Sizes:
    image = feature.type.imageType
    shapes = [[size.height, size.width] for size in (image, *image.enumeratedSizes.sizes)]
    if image.HasField("imageSizeRange"):
        shapes += _bounds([image.imageSizeRange.heightRange, image.imageSizeRange.widthRange])
    height, width = _varying(feature.name, shapes)
    return tuple(
        size if isinstance(size, int) else f"{feature.name}_{axis}"
        for axis, size in (("height", height), ("width", width))
    )


def probabilities_name(description: Message) -> str | None:
    """Returns the name of a classifier's probabilities. Many converters do not declare it, so the type decides."""
    if any(feature.name == description.predictedProbabilitiesName for feature in description.output):
        return description.predictedProbabilitiesName
    return next((feature.name for feature in description.output if feature.type.HasField("dictionaryType")), None)


def read_metadata(description: Message) -> Metadata:
    found = description.metadata
    return Metadata(
        description=found.shortDescription,
        author=found.author,
        license=found.license,
        version=found.versionString,
        user=dict(sorted(found.userDefined.items())),
    )
