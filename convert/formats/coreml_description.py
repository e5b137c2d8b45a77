"""The inputs, outputs and metadata that a written Core ML model declares."""

from collections.abc import Sequence

from convert.hub import Imported
from convert.interface import Image, Metadata, Port, shape_flag, show
from registry import ConversionError
from translators.builders.base import Builder
from translators.builders.nn_limits import MAX_RANK
from translators.dims import is_static
from translators.graph import BOOL, DType, Value, is_integer
from translators.nn_weights import Message

SEVERAL_LISTS_SINCE = 18
_MOST_LISTED_SHAPES = 128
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


def check_lists(ports: Sequence[Port], ios: int) -> None:
    listed = [port for port in ports if port.listed]
    if not listed:
        return
    if len(listed[0].listed) > _MOST_LISTED_SHAPES:
        raise ConversionError(f"Core ML lists at most {_MOST_LISTED_SHAPES} shapes; give {listed[0].name!r} ranges")
    if ranged := [port.name for port in ports if not port.listed and not is_static(port.sizes or ())]:
        raise ConversionError(
            f"beside the list of shapes of {listed[0].name!r}, Core ML allows no range; "
            f"pin {ranged[0]!r} or list its shapes"
        )
    if len(listed) > 1 and ios < SEVERAL_LISTS_SINCE:
        raise ConversionError(
            f"lists of shapes for several inputs need a .mlpackage for iOS {SEVERAL_LISTS_SINCE}; or else give ranges"
        )


def array_type(dtype: DType, label: str) -> str:
    if dtype.name in _FLOAT_TYPES:
        return "FLOAT32"
    if is_integer(dtype) or dtype == BOOL:
        return "INT32"
    if dtype.names or dtype.kind == "O":
        kind = "dictionary" if dtype.names else "string"
        raise ConversionError(f"{label} has the type {kind}, which only a classical model in a .mlmodel can hold")
    raise ConversionError(f"{label} has the type {dtype}, which a Core ML array lacks")


def add_metadata(spec: Message, metadata: Metadata) -> None:
    message = spec.description.metadata
    message.shortDescription, message.versionString = metadata.description, metadata.version
    message.author, message.license = metadata.author, metadata.license
    message.userDefined.update(metadata.user)


def add_input(g: Builder, spec: Message, name: str, port: Port, default: tuple[int, ...], largest: int) -> None:
    """A dynamic size without bounds of its own may be 1 to `largest`, where -1 means no bound."""
    feature = spec.description.input.add(name=name, shortDescription=port.description)
    ranges = [_range(port, axis, size, largest) for axis, size in enumerate(port.sizes or ())]
    is_ranged = not port.listed and not is_static(port.sizes or ())
    if port.image:
        image = _declare_image(feature, "input", port.image, default)
        for *_, height, width in port.listed:
            image.enumeratedSizes.sizes.add(height=height, width=width)
        if is_ranged:
            image.imageSizeRange.MergeFrom(type(image.imageSizeRange)(heightRange=ranges[2], widthRange=ranges[3]))
        return
    _declare(g, feature, "input", port.dtype, default)
    for shape in port.listed:
        feature.type.multiArrayType.enumeratedShapes.shapes.add(shape=shape)
    for bounds in ranges if is_ranged else ():
        feature.type.multiArrayType.shapeRange.sizeRanges.add(**bounds)


def _range(port: Port, axis: int, size: int | str, largest: int) -> dict[str, int]:
    low, high = (size, size) if isinstance(size, int) else port.bounds.get(axis, (1, None))
    return {"lowerBound": low, "upperBound": high or largest}


def is_unbounded(port: Port) -> bool:
    dynamic = [axis for axis, size in enumerate(port.sizes or ()) if isinstance(size, str)]
    return not port.listed and any(port.bounds.get(axis, (1, None))[1] is None for axis in dynamic)


def add_output(g: Builder, spec: Message, name: str, result: Value, text: str, with_shape: bool = True) -> None:
    feature = spec.description.output.add(name=name, shortDescription=text)
    _declare(
        g, feature, "output", result.dtype, result.static_shape if with_shape and is_static(result.shape) else None
    )


def add_model_output(
    g: Builder, spec: Message, model: Imported, position: int, names: Sequence[str], with_shape: bool = True
) -> None:
    """An array, an image, or a classifier's two outputs. `names` are the target's, the label's first."""
    name, result = model.output_names[position], model.graph.outputs[position]
    text = model.metadata.output_descriptions.get(name, "")
    if model.classifier and name == model.classifier.probabilities:
        kind, described = "string" if model.classifier.labels.dtype == object else "int64", spec.description
        described.predictedFeatureName, described.predictedProbabilitiesName = names
        described.output.add(name=names[0], type={f"{kind}Type": {}})
        described.output.add(name=names[1], shortDescription=text, type={"dictionaryType": {f"{kind}KeyType": {}}})
    elif name in model.image_outputs:
        feature, is_fixed = (
            spec.description.output.add(name=names[0], shortDescription=text),
            is_static(result.shape[2:]),
        )
        shape = [size if isinstance(size, int) else 1 for size in result.shape]
        image = _declare_image(feature, "output", model.image_outputs[name], shape)
        for sizes in () if is_fixed else (image.imageSizeRange.heightRange, image.imageSizeRange.widthRange):
            sizes.lowerBound, sizes.upperBound = 1, -1  # as Apple's converter declares it
    else:
        add_output(g, spec, names[0], result, text, with_shape)


def _declare_image(feature: Message, role: str, image: Image, shape: Sequence[int]) -> Message:
    if shape[0] != 1:
        raise ConversionError(f"{role} {feature.name!r} has a batch of {shape[0]}, and a Core ML image is one picture")
    declared = feature.type.imageType
    declared.colorSpace = "GRAYSCALE" if image.color == "gray" else image.color.upper()
    declared.height, declared.width = shape[2:]
    return declared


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
