"""The inputs, outputs and metadata that a written Core ML model declares."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from convert.formats.coreml.schema import enum_name
from convert.hub.interface import Metadata, Port, shape_flag, show
from registry import ConversionError
from translators.builders.base import Builder
from translators.builders.coreml.nn_limits import MAX_RANK
from translators.builders.coreml.nn_weights import Message
from translators.ir.dims import is_static
from translators.ir.graph import BOOL, DType, Value, is_integer

SEVERAL_LISTS_SINCE = 18
_MOST_LISTED_SHAPES = 128
_ARRAY_TYPES = {"float16": "FLOAT16", "float64": "DOUBLE"}
_FLOAT_TYPES = {"float16", "bfloat16", "float32", "float64"}


def check_inputs(ports: Sequence[Port]) -> None:
    if not ports:
        raise ConversionError("the model has no inputs, and Core ML needs at least one")
    for port in ports:
        array_type(port.dtype, f"input {port.name!r}")
        rank = len(port.symbolic_shape())
        if rank > MAX_RANK:
            raise ConversionError(f"input {port.name!r} has rank {rank}, and Core ML allows {MAX_RANK}")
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


def _range(port: Port, axis: int, size: int | str, largest: int) -> dict[str, int]:
    low, high = (size, size) if isinstance(size, int) else port.bounds.get(axis, (1, None))
    return {"lowerBound": low, "upperBound": high or largest}


def is_unbounded(port: Port) -> bool:
    dynamic = [axis for axis, size in enumerate(port.sizes or ()) if isinstance(size, str)]
    return not port.listed and any(port.bounds.get(axis, (1, None))[1] is None for axis in dynamic)


class Interface:
    """Declares ports in a model's or a function's `description`. `float_types` are those that its arrays may have."""

    def __init__(self, g: Builder, description: Message, float_types: Container[DType] = ()) -> None:
        self._g, self._description, self._float_types = g, description, float_types

    def add_input(self, name: str, port: Port, default: tuple[int, ...], largest: int) -> None:
        """A dynamic size without bounds of its own may be 1 to `largest`, where -1 means no bound."""
        feature = self._description.input.add(name=name, shortDescription=port.description)
        if port.image:
            self._declare_image(feature, "input", port, default)
        else:
            self._declare_array(feature, "input", port, port.dtype, default)
        _declare_limits(feature, port, largest)
        if port.default is not None:
            feature.type.isOptional = True
            array = feature.type.multiArrayType
            kind = str(enum_name(array, "dataType"))
            field = {"DOUBLE": "doubleDefaultValue", "INT32": "intDefaultValue"}.get(kind, "floatDefaultValue")
            setattr(array, field, int(port.default) if kind == "INT32" else port.default)

    def add_state(self, name: str, port: Port, dtype: DType) -> None:
        if port.sizes is None or not is_static(port.sizes):
            raise ConversionError(f"state {name!r} has no fixed shape, and Core ML needs one")
        array = {"dataType": dtype.name.upper(), "shape": port.sizes}
        self._description.state.add(
            name=name, shortDescription=port.description, type={"stateType": {"arrayType": array}}
        )

    def add_output(self, name: str, port: Port, y: Value, with_shape: bool = True) -> None:
        """`y` is the hub's value. Without `with_shape` an array's shape is left for Core ML to find."""
        feature = self._description.output.add(name=name, shortDescription=port.description)
        if port.labels is not None:
            self._declare_prediction(feature, port.role, "string" if port.labels.dtype == object else "int64")
            return
        is_fixed = is_static(y.shape[2:] if port.image else y.shape)
        limits = replace(port, sizes=Port.of(name, y).sizes)
        if port.image:
            shape = [size if isinstance(size, int) else 1 for size in y.shape]
            self._declare_image(feature, "output", port, shape if is_fixed else port.default_shape or shape)
            if not is_fixed and not port.bounds:  # as Apple's converter declares it
                limits = replace(limits, sizes=(*shape[:2], "", ""))
        elif is_fixed or not port.default_shape:
            self._declare_array(feature, "output", port, y.dtype, y.static_shape if is_fixed and with_shape else None)
            return
        else:
            self._declare_array(feature, "output", port, y.dtype, port.default_shape)
        if not is_fixed:
            _declare_limits(feature, limits, -1)

    def _declare_prediction(self, feature: Message, role: str, kind: str) -> None:
        if role == "label":
            self._description.predictedFeatureName = feature.name
            getattr(feature.type, f"{kind}Type").SetInParent()
        else:
            self._description.predictedProbabilitiesName = feature.name
            getattr(feature.type.dictionaryType, f"{kind}KeyType").SetInParent()

    def _declare_image(self, feature: Message, side: str, port: Port, shape: Sequence[int]) -> None:
        assert port.image
        label = f"{side} {feature.name!r}"
        if len(shape) != 4:
            raise ConversionError(f"{label} is declared as an image, and has the shape {list(shape)}")
        if shape[0] != 1:
            raise ConversionError(f"{label} has a batch of {shape[0]}, and a Core ML image is one picture")
        declared = feature.type.imageType
        declared.colorSpace = "GRAYSCALE" if port.image.color == "gray" else port.image.color.upper()
        declared.height, declared.width = shape[2:]
        if port.stored_type is not None:
            if port.stored_type not in self._float_types:
                raise ConversionError(f"{label} is a float16 image, which needs a .mlpackage for iOS 16 or later")
            declared.colorSpace = "GRAYSCALE_FLOAT16"

    def _declare_array(
        self, feature: Message, side: str, port: Port, dtype: DType, shape: tuple[int, ...] | None
    ) -> None:
        array = feature.type.multiArrayType
        label = f"{side} {feature.name!r}"
        own = dtype if port.stored_type is None or is_integer(dtype) or dtype == BOOL else port.stored_type
        if port.stored_type is not None and own in self._float_types:
            array.dataType = _ARRAY_TYPES[own.name]
        else:
            array.dataType = kind = array_type(own, label)
            if kind.lower() != own.name:
                exact = f", exact up to {self._g.largest_integer}" if is_integer(own) and own.itemsize >= 4 else ""
                self._g.warn(f"{label} changes from {own} to {kind.lower()}{exact}")
        if shape == ():
            self._g.warn(f"{label} changes from a scalar to the shape [1]")
        if shape is not None:
            if max(shape, default=1) > np.iinfo(np.int64).max:
                raise ConversionError(f"{label} would have the shape {list(shape)}, which Core ML cannot declare")
            array.shape.extend(shape or [1])


def _declare_limits(feature: Message, port: Port, largest: int) -> None:
    sizes = port.sizes or ()
    ranges = [] if port.listed or is_static(sizes) else [_range(port, *pair, largest) for pair in enumerate(sizes)]
    if port.image:
        image = feature.type.imageType
        for *_, height, width in port.listed:
            image.enumeratedSizes.sizes.add(height=height, width=width)
        if ranges:
            image.imageSizeRange.MergeFrom(type(image.imageSizeRange)(heightRange=ranges[2], widthRange=ranges[3]))
        return
    for shape in port.listed:
        feature.type.multiArrayType.enumeratedShapes.shapes.add(shape=shape)
    for bounds in ranges:
        feature.type.multiArrayType.shapeRange.sizeRanges.add(**bounds)
