"""The arguments of `convert_coreml` that onnxmltools' callers pass."""

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper

from convert.interface import InputShapes
from registry import ConversionError

DEFAULT_OPSET = 18  # the first with all that Core ML's layers need; onnxruntime loads it from 1.14 on


def shapes_from_initial_types(
    initial_types: Sequence[tuple[str, Any]] | None, input_shapes: InputShapes | None
) -> InputShapes | None:
    if not initial_types:
        return input_shapes
    if input_shapes:
        raise ConversionError("give either initial_types or input_shapes, not both")
    try:
        return {name: [_size(name, axis, size) for axis, size in enumerate(kind.shape)] for name, kind in initial_types}
    except (AttributeError, TypeError, ValueError) as error:
        raise ConversionError(
            "initial_types must be pairs of an input's name and a tensor type with a shape"
        ) from error


def _size(name: str, axis: int, size: Any) -> Any:
    if size not in (None, "None", -1):
        return size
    return "N" if axis == 0 else f"{name if name.isidentifier() else 'input'}_{axis}"


def at_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    newest = onnx.defs.onnx_opset_version()
    if not isinstance(opset, int) or not 7 <= opset <= newest:
        raise ConversionError(f"target_opset must be a number from 7 to {newest}, not {opset!r}")
    if opset == DEFAULT_OPSET:
        return model
    try:
        result = onnx.version_converter.convert_version(model, opset)
        result.ir_version = max(4, helper.find_min_ir_version_for(result.opset_import))
        onnx.checker.check_model(result, full_check=True)
    except (
        RuntimeError,
        onnx.version_converter.ConvertError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
    ) as error:
        raise ConversionError(
            f"this model cannot be written at opset {opset}; leave target_opset out ({error})"
        ) from error
    return result
