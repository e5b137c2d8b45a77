"""onnxmltools' way to give input shapes, which `convert_coreml` takes too."""

from collections.abc import Sequence
from typing import Any

from convert.hub.interface import InputShapes
from registry import ConversionError


def shapes_from_initial_types(
    initial_types: Sequence[tuple[str, Any]] | None, input_shapes: InputShapes | None
) -> InputShapes | None:
    if not initial_types:
        return input_shapes
    if input_shapes:
        raise ConversionError("give either initial_types or input_shapes, not both")
    try:
        tensors = {name: kind for name, kind in initial_types if not hasattr(kind, "key_type")}  # not dictionaries
        return {name: [_size(name, *pair) for pair in enumerate(kind.shape)] for name, kind in tensors.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise ConversionError(
            "initial_types must be pairs of an input's name and a tensor type with a shape"
        ) from error


def _size(name: str, axis: int, size: Any) -> Any:
    if size not in (None, "None", -1):
        return size
    return "N" if axis == 0 else f"{name if name.isidentifier() else 'input'}_{axis}"
