"""The inputs and outputs of Core ML's two kinds of network."""

from convert.formats.coreml_features import is_image, tensor_type
from convert.formats.coreml_schema import enum_name
from registry import ConversionError, UnknownShape
from translators.builders.onnx import OnnxBuilder
from translators.graph import Value
from translators.nn_weights import Message


def warn_of_interface(g: OnnxBuilder, description: Message) -> None:
    for feature in description.input:
        if feature.type.isOptional:
            array = feature.type.multiArrayType
            default = getattr(array, field) if (field := array.WhichOneof("defaultOptionalValue")) else 0
            g.warn(f"the optional input {feature.name!r} is required in ONNX; fill it with {default} to leave it out")
    for name in sorted({f.name for f in description.input} & {f.name for f in description.output}):
        g.warn(f"output {name!r} gets a number after its name: in ONNX it cannot share the name of an input")


def require_rank(feature: Message, y: Value) -> Value:
    if y.known_shape is None:
        raise ConversionError(
            f"the rank of output {feature.name!r} is not known before run time; {UnknownShape.remedy}"
        )
    return y


def finish_output(g: OnnxBuilder, feature: Message, y: Value) -> Value:
    """In the range and type that the feature declares."""
    g.origin = ("output", feature.name)
    if y.guessed:
        return y
    require_rank(feature, y)
    if is_image(feature) and enum_name(feature.type.imageType, "colorSpace") != "GRAYSCALE_FLOAT16":
        return g.Clip(g.cast(y, tensor_type(feature)), 0, 255)
    is_label = feature.type.WhichOneof("Type") in ("int64Type", "stringType")
    return y if is_label else g.cast(y, tensor_type(feature))
