"""The outline of a Core ML model of any kind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from convert.formats.coreml.contents import body_of, description_of, float16_results, min_ios, models_in, program_ops
from convert.formats.coreml.features import channel_names, probabilities_name
from convert.formats.coreml.schema import enum_name
from convert.formats.coreml.weight_counts import count_weights
from convert.hub.model import Imported
from convert.hub.outline import Feature, Outline, count_operators, filled
from convert.hub.size_names import with_known_shapes
from translators.builders.coreml.nn_weights import Message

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
    halves = float16_results(spec)
    return Outline(
        f"Core ML ({_KINDS.get(kind, kind)})",
        *interface(spec, function),
        filled(metadata),
        count_weights(spec),
        count_operators(name for model in models for name in _operators(model)),
        min_ios(spec),
        next(filter(None, map(_labels, reversed(models))), ()),
        bool(halves),
        frozenset(halves),
        open_outputs(spec, function),
    )


def interface(spec: Message, function: str | None = None) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    description = description_of(spec, function)
    inputs = tuple(map(_feature, (*description.input, *description.state)))
    outputs = tuple(map(_feature, description.output))
    roles = {description.predictedFeatureName: "label", probabilities_name(description): "probabilities"}
    if not any(y.name in roles for y in outputs):
        return inputs, outputs
    if any(feature.type.HasField("dictionaryType") for feature in description.output) or _labels(spec):
        return inputs, tuple(replace(y, role=roles.get(y.name, y.role)) for y in outputs)
    return inputs, outputs


def written_interface(spec: Message, model: Imported) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    """Returns a target's interface. `model` is its source, whose graph may know output shapes that it leaves open."""
    inputs, outputs = interface(spec)
    return inputs, with_known_shapes(outputs, open_outputs(spec), model)


def open_outputs(spec: Message, function: str | None = None) -> frozenset[str]:
    """The arrays whose shape the file leaves for Core ML to find."""
    outputs = description_of(spec, function).output
    return frozenset(y.name for y in outputs if y.type.HasField("multiArrayType") and _feature(y).shape is None)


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
        yield from (op.type for op in program_ops(spec) if op.type != "const")
    elif kind.startswith("neuralNetwork"):
        yield from _layers(body_of(spec))
    elif kind and not kind.startswith("pipeline"):
        yield kind


def _labels(spec: Message) -> tuple[str | int, ...]:
    body = body_of(spec)
    if hasattr(body, "stringClassLabels"):
        labels = body.stringClassLabels.vector or getattr(body, "int64ClassLabels", body.stringClassLabels).vector
        if spec.HasField("kNearestNeighborsClassifier"):  # it lists a label for each of its points
            return tuple(dict.fromkeys(labels))
        return tuple(labels)
    ops = list(program_ops(spec))
    for op in ops:
        if op.type == "classify" and "classes" in op.inputs and op.inputs["classes"].arguments:
            argument = op.inputs["classes"].arguments[0]
            constants = {c.outputs[0].name: c.attributes.get("val") for c in ops if c.type == "const" and c.outputs}
            listed = (constants.get(argument.name) or argument.value).immediateValue
            tensors = [item.immediateValue.tensor for item in listed.list.values] or [listed.tensor]
            return tuple(x for t in tensors for x in (*t.strings.values, *t.longInts.values, *t.ints.values))
    return ()
