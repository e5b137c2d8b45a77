"""The outline of a Core ML model of any kind."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from google.protobuf.message import Message as AnyMessage

from convert.formats.coreml.features import channel_names, probabilities_name
from convert.formats.coreml.package import MODEL_PATH
from convert.formats.coreml.schema import enum_name
from convert.hub.model import Imported
from convert.hub.outline import Feature, Outline, count_operators, filled, total_weights
from convert.hub.size_names import with_known_shapes
from translators.builders.coreml.mil_types import BY_NAME, BY_NUMBER
from translators.builders.coreml.nn_weights import Message

_IOS_BY_VERSION = {1: 11, 2: 11, 3: 12, 4: 13, 5: 14, 6: 15, 7: 16, 8: 17, 9: 18, 10: 26}
_KINDS = {"mlProgram": "ML Program", "neuralNetwork": "NeuralNetwork"}
_SCALARS = {"doubleType": "float64", "int64Type": "int64", "stringType": "string"}
_COLOURS = {"GRAYSCALE": "gray", "GRAYSCALE_FLOAT16": "float16 gray"}
_SHOWN_COLOURS = {"GRAYSCALE": "grey", "GRAYSCALE_FLOAT16": "float16 grey"}


def outline(spec: Message, function: str | None = None) -> Outline:
    kind = spec.WhichOneof("Type") or "empty model"
    found = spec.description.metadata
    metadata = {
        "description": found.shortDescription,
        "author": found.author,
        "license": found.license,
        "version": found.versionString,
        "functions": ", ".join(entry.name for entry in spec.description.functions),
        **dict(sorted(found.userDefined.items())),
    }
    models = list(models_in(spec))
    ops = [op for model in models for op in _program_ops(model)]
    halves = float16_results(spec)
    return Outline(
        f"Core ML ({_KINDS.get(kind, kind)})",
        *interface(spec, function),
        filled(metadata),
        total_weights([*_program_weights(ops), *(entry for model in models for entry in _other_weights(model))]),
        count_operators(name for model in models for name in _operators(model)),
        min_ios(spec),
        next(filter(None, map(_labels, reversed(models))), ()),
        bool(halves),
        frozenset(halves),
        open_outputs(spec, function),
    )


def min_ios(spec: Message) -> int | None:
    return _IOS_BY_VERSION.get(max(model.specificationVersion for model in models_in(spec)))


def holds_a_program(spec: Message) -> bool:
    return any(model.HasField("mlProgram") for model in models_in(spec))


def weight_file_names(spec: Message) -> set[str]:
    """Returns the paths of the weight files, relative to the spec's folder."""
    return {value.blobFileValue.fileName.removeprefix(MODEL_PATH) for value in stored_values(spec)}


def stored_values(spec: Message) -> list[Message]:
    """The constants that are in a weight file."""
    values = (value for model in models_in(spec) for op in _program_ops(model) for value in _values(op))
    return [value for value in values if value.blobFileValue.fileName]


def _values(op: Message) -> list[Message]:
    return [*op.attributes.values(), *(item.value for argument in op.inputs.values() for item in argument.arguments)]


def description_of(spec: Message, function: str | None) -> Message:
    described = {entry.name: entry for entry in spec.description.functions}
    chosen = function or spec.description.defaultFunctionName or next(iter(described), "")
    return described.get(chosen, spec.description)


def interface(spec: Message, function: str | None = None) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    description = description_of(spec, function)
    inputs = tuple(map(_feature, (*description.input, *description.state)))
    outputs = map(_feature, description.output)
    if any(feature.type.HasField("dictionaryType") for feature in description.output) or _labels(spec):
        roles = {description.predictedFeatureName: "label", probabilities_name(description): "probabilities"}
        return inputs, tuple(replace(y, role=roles.get(y.name, y.role)) for y in outputs)
    return inputs, tuple(outputs)


def written_interface(spec: Message, model: Imported) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    """Returns a target's interface. `model` is its source, whose graph may know output shapes that it leaves open."""
    inputs, outputs = interface(spec)
    return inputs, with_known_shapes(outputs, open_outputs(spec), model)


def open_outputs(spec: Message, function: str | None = None) -> frozenset[str]:
    """The arrays whose shape the file leaves for Core ML to find."""
    outputs = description_of(spec, function).output
    return frozenset(y.name for y in outputs if y.type.HasField("multiArrayType") and _feature(y).shape is None)


def float16_results(spec: Message) -> set[str]:
    """The tensors that a program computes and then holds as float16."""
    ops = (op for model in models_in(spec) for op in _program_ops(model) if not op.type.startswith("const"))
    return {y.name for op in ops for y in op.outputs if y.type.tensorType.dataType == BY_NAME["fp16"].number}


def _size(bounds: Message) -> int | str:
    low, high = bounds.lowerBound, bounds.upperBound
    if low == high:
        return low
    return f"{low}:{high}" if high >= 0 else f"{low}:"


def _common(shapes: Sequence[tuple[int, ...]]) -> tuple[int | str, ...] | None:
    if len({len(shape) for shape in shapes}) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else "?" for sizes in zip(*shapes, strict=True)) or None


def _with_default(feature: Feature, shape: tuple[int, ...]) -> Feature:
    """Core ML takes the first of a list where the file gives no default."""
    default = shape if shape and all(shape) else next(iter(feature.allowed_shapes), None)
    return feature if default == feature.shape else replace(feature, default_shape=default)


def _feature(feature: Message) -> Feature:
    kind = feature.type.WhichOneof("Type") or "unknown"
    if kind == "imageType":
        return _image_feature(feature)
    if kind in ("multiArrayType", "stateType"):
        return _array_feature(feature, is_state=kind == "stateType")
    type_name = _SCALARS.get(kind, kind.removesuffix("Type"))
    return Feature(feature.name, type_name, None, description=feature.shortDescription)


def _image_feature(feature: Message) -> Feature:
    image = feature.type.imageType
    front = (1, len(channel_names(feature)))
    space = str(enum_name(image, "colorSpace"))
    allowed = tuple((*front, size.height, size.width) for size in image.enumeratedSizes.sizes)
    sizes: tuple[int | str, ...] = (image.height or "?", image.width or "?")
    if image.HasField("imageSizeRange"):
        sizes = (_size(image.imageSizeRange.heightRange), _size(image.imageSizeRange.widthRange))
    found = Feature(
        feature.name,
        f"{_SHOWN_COLOURS.get(space, space)} image",
        _common(allowed) or (*front, *sizes),
        allowed,
        feature.shortDescription,
        "image",
        color=_COLOURS.get(space, space.lower()),
    )
    return _with_default(found, (*front, image.height, image.width))


def _array_feature(feature: Message, is_state: bool) -> Feature:
    array = feature.type.stateType.arrayType if is_state else feature.type.multiArrayType
    type_name = str(enum_name(array, "dataType")).lower().replace("double", "float64")
    allowed = tuple(tuple(entry.shape) for entry in array.enumeratedShapes.shapes)
    shape = tuple(map(_size, array.shapeRange.sizeRanges)) or _common(allowed or [tuple(array.shape)])
    if is_state:
        return Feature(feature.name, f"{type_name} state", shape, allowed, feature.shortDescription, "state")
    return _with_default(Feature(feature.name, type_name, shape, allowed, feature.shortDescription), tuple(array.shape))


def _body(spec: Message) -> Message:
    return getattr(spec, kind) if (kind := spec.WhichOneof("Type")) else None


def models_in(spec: Message) -> Iterator[Message]:
    """The model itself, and the stages of a pipeline at any depth."""
    yield spec
    if (spec.WhichOneof("Type") or "").startswith("pipeline"):
        body = _body(spec)
        for stage in (body.pipeline if hasattr(body, "pipeline") else body).models:
            yield from models_in(stage)


def block_ops(block: Message) -> Iterator[Message]:
    for op in block.operations:
        yield op
        for inner in op.blocks:
            yield from block_ops(inner)


def _program_ops(spec: Message) -> Iterator[Message]:
    for function in spec.mlProgram.functions.values():
        for block in function.block_specializations.values():
            yield from block_ops(block)


def _layers(network: Message) -> Iterator[str]:
    for layer in network.layers:
        kind = layer.WhichOneof("layer") or "unknown layer"
        yield f"{kind}.{layer.activation.WhichOneof('NonlinearityType')}" if kind == "activation" else kind
        branch, loop = layer.branch, layer.loop
        for inner in (branch.ifBranch, branch.elseBranch, loop.conditionNetwork, loop.bodyNetwork):
            yield from _layers(inner)


def _operators(spec: Message) -> Iterator[str]:
    kind = spec.WhichOneof("Type") or ""
    if kind == "mlProgram":
        yield from (op.type for op in _program_ops(spec) if op.type != "const")
    elif kind.startswith("neuralNetwork"):
        yield from _layers(_body(spec))
    elif kind and not kind.startswith("pipeline"):
        yield kind


def _labels(spec: Message) -> tuple[str | int, ...]:
    body = _body(spec)
    if hasattr(body, "stringClassLabels"):
        labels = body.stringClassLabels.vector or getattr(body, "int64ClassLabels", body.stringClassLabels).vector
        if spec.HasField("kNearestNeighborsClassifier"):  # it lists a label for each of its points
            return tuple(dict.fromkeys(labels))
        return tuple(labels)
    ops = list(_program_ops(spec))
    constants = {op.outputs[0].name: op.attributes.get("val") for op in ops if op.type == "const" and op.outputs}
    for op in ops:
        if op.type == "classify" and "classes" in op.inputs and op.inputs["classes"].arguments:
            argument = op.inputs["classes"].arguments[0]
            listed = (constants.get(argument.name) or argument.value).immediateValue
            tensors = [item.immediateValue.tensor for item in listed.list.values] or [listed.tensor]
            return tuple(x for t in tensors for x in (*t.strings.values, *t.longInts.values, *t.ints.values))
    return ()


def _count(value: Message) -> int:
    return math.prod(dim.constant.size for dim in value.type.tensorType.dimensions)


def _program_weights(ops: Sequence[Message]) -> Iterator[tuple[str, int, int]]:
    for op in ops:
        if op.type == "constexpr_lut_to_dense" and "lut" in op.attributes:  # before iOS 18, indices are packed bytes
            bits = max(1, (_count(op.attributes["lut"]) - 1).bit_length())
            yield f"{bits}-bit palette", bits, sum(map(_count, op.outputs))
            continue
        for value in _values(op):
            kind = BY_NUMBER.get(value.type.tensorType.dataType)
            if kind and (width := re.search(r"\d+", kind.name)):
                yield kind.name.replace("fp", "float"), int(width[0]), _count(value)


def _other_weights(spec: Message) -> Iterator[tuple[str, int, int]]:
    kind = spec.WhichOneof("Type") or ""
    if kind and kind != "mlProgram" and not kind.startswith("pipeline"):
        yield from _stored(_body(spec))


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
