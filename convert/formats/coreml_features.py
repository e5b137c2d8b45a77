"""A Core ML model's declared inputs and metadata."""

import numpy as np

from convert.formats.coreml_schema import enum_name
from convert.interface import Metadata, Port, Sizes
from registry import ConversionError
from translators.graph import FLOAT, DType
from translators.nn_weights import Message

CHANNEL_ORDERS = {"RGB": ("red", "green", "blue"), "BGR": ("blue", "green", "red")}


def is_image(feature: Message) -> bool:
    return feature.type.HasField("imageType")


def channel_names(feature: Message) -> tuple[str, ...]:
    return CHANNEL_ORDERS.get(str(enum_name(feature.type.imageType, "colorSpace")), ("gray",))


def tensor_type(feature: Message) -> DType:
    """Networks compute in float32 whichever float type their arrays declare."""
    if feature.type.HasField("multiArrayType") and "INT" in (
        name := str(enum_name(feature.type.multiArrayType, "dataType"))
    ):
        return np.dtype(name.lower())
    return FLOAT


def read_input(feature: Message) -> Port:
    """An array as declared, or an image as [C, H, W]."""
    if is_image(feature):
        sizes: Sizes | None = (len(channel_names(feature)), *_image_size(feature))
    elif feature.type.HasField("multiArrayType"):
        sizes = _array_sizes(feature) or None
    else:
        kind = feature.type.WhichOneof("Type")
        raise ConversionError(f"input {feature.name!r} has the type {kind}; a neural network takes arrays and images")
    return Port(feature.name, tensor_type(feature), sizes, feature.shortDescription)


def _varying(name: str, shapes: list[list[int]]) -> Sizes:
    """The sizes on which all the shapes agree, and a name for each other dimension."""
    if len({len(shape) for shape in shapes}) > 1:
        return ()
    columns = enumerate(zip(*shapes, strict=True))
    return tuple(sizes[0] if len(set(sizes)) == 1 and sizes[0] > 0 else f"{name}_{axis}" for axis, sizes in columns)


def _bounds(ranges: list[Message]) -> list[list[int]]:
    return [[size.lowerBound for size in ranges], [size.upperBound for size in ranges]]


def _array_sizes(feature: Message) -> Sizes:
    array = feature.type.multiArrayType
    shapes = [list(array.shape), *(list(entry.shape) for entry in array.enumeratedShapes.shapes)]
    shapes += _bounds(array.shapeRange.sizeRanges)
    return _varying(feature.name, [shape for shape in shapes if shape])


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
    """Of a classifier's output. Many converters leave it to be told by its type."""
    named = [f.name for f in description.output if f.name == description.predictedProbabilitiesName]
    return next(iter(named or [f.name for f in description.output if f.type.HasField("dictionaryType")]), None)


def read_metadata(description: Message) -> Metadata:
    found = description.metadata
    return Metadata(
        description=found.shortDescription,
        author=found.author,
        license=found.license,
        version=found.versionString,
        user=dict(sorted(found.userDefined.items())),
        output_descriptions={feature.name: feature.shortDescription for feature in description.output},
    )
