"""The public functions."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from convert.formats import onnx_writer
from convert.formats.coreml_schema import Model
from convert.formats.files import PathLike, read_proto
from convert.formats.mil_writer import ProgramModel
from convert.formats.mlpackage import read_package
from convert.formats.nn_writer import NeuralNetworkModel
from convert.initial_types import shapes_from_initial_types
from convert.interface import InputShapes
from convert.pipeline import coreml_to_onnx, onnx_to_neural_network, onnx_to_program
from convert.program_options import ProgramOptions
from registry import ConversionError, ConversionWarning

_FORMATS = (".onnx", ".mlmodel", ".mlpackage")


@dataclass(frozen=True)
class Conversion:
    """What `convert_file` wrote. `min_ios` is the oldest iOS that runs a Core ML target, and None for ONNX."""

    min_ios: int | None


def convert_file(
    source: PathLike,
    target: PathLike,
    *,
    input_shapes: InputShapes | None = None,
    function: str | None = None,
    precision: str | None = None,
    min_ios: int | None = None,
    keep_float32: Iterable[str] | None = None,
) -> Conversion:
    """Convert the model at `source` and write it to `target`. The extensions say which formats they are.

    `input_shapes` maps input names to sizes. A size is a number, or a name for a dimension that stays dynamic.
    `function` chooses among a package's functions. The other options are those of `convert_onnx`.
    A failure raises ConversionError, and leaves an existing target as it was.
    """
    source, target = _path(source, "source"), _path(target, "target")
    kinds = [path.suffix.lower() for path in (source, target)]
    for path, kind in zip((source, target), kinds, strict=True):
        if kind not in _FORMATS:
            raise ConversionError(
                f"{str(path)!r} is not in a supported format: its name must end in {', '.join(_FORMATS)}"
            )
    if kinds.count(".onnx") != 1:
        both = ".onnx files" if ".onnx" in kinds else "Core ML models; convert to ONNX first"
        raise ConversionError(f"the source and the target are both {both}")
    if not target.parent.is_dir():
        raise ConversionError(f"{str(target)!r} cannot be written: its folder does not exist")
    if kinds[1] == ".onnx":
        _refuse_program_options(precision, min_ios, keep_float32)
        model, notes = coreml_to_onnx(*_coreml_spec(source), input_shapes, function)
        _warn(notes)
        onnx_writer.save_model(model, target)
        return Conversion(None)
    if function is not None:
        raise ConversionError("function chooses among the functions of an ML Program, and the source is ONNX")
    result, notes = _to_coreml(source, kinds[1][1:], input_shapes, precision, min_ios, keep_float32)
    _warn(notes)
    result.save(target)
    return Conversion(result.min_ios)


def convert_coreml(
    model: Any,
    name: str | None = None,
    initial_types: Sequence[tuple[str, Any]] | None = None,
    doc_string: str = "",
    target_opset: int | None = None,
    *,
    input_shapes: InputShapes | None = None,
    function: str | None = None,
) -> onnx.ModelProto:
    """Convert a Core ML model to ONNX. `model` is a Model proto, a coremltools MLModel or a path.

    `name` names the graph, `doc_string` replaces the model's description, and `target_opset` is the opset to write.
    `initial_types` is onnxmltools' way to give `input_shapes`: pairs of a name and an object with a `shape`.
    `function` chooses among a package's functions.
    """
    shapes = shapes_from_initial_types(initial_types, input_shapes)
    result, notes = coreml_to_onnx(*_coreml_spec(model), shapes, function, target_opset)
    if name:
        result.graph.name = str(name)
    if doc_string:
        result.doc_string = str(doc_string)
    _warn(notes)
    return result


def convert_onnx(
    model: onnx.ModelProto | PathLike,
    to: str = "mlmodel",
    *,
    input_shapes: InputShapes | None = None,
    precision: str | None = None,
    min_ios: int | None = None,
    keep_float32: Iterable[str] | None = None,
) -> NeuralNetworkModel | ProgramModel:
    """Convert an ONNX model, given as a proto or a path, to "mlmodel" or "mlpackage". The result has `save(path)`.

    For a package, `precision` is "float16" (the default) or "float32", `min_ios` is the oldest iOS that must run it,
    and `keep_float32` lists operator types or node names that stay in float32.
    """
    result, notes = _to_coreml(model, to, input_shapes, precision, min_ios, keep_float32)
    _warn(notes)
    return result


def _to_coreml(
    model: Any,
    to: str,
    input_shapes: InputShapes | None,
    precision: str | None,
    min_ios: int | None,
    kept: Iterable[str] | None,
) -> tuple[NeuralNetworkModel | ProgramModel, list[str]]:
    if to == "mlpackage":
        options = ProgramOptions(precision, min_ios, kept)
        return onnx_to_program(*_onnx_model(model), input_shapes, options)
    if to != "mlmodel":
        raise ConversionError(f"to={to!r} is not supported, only 'mlmodel' or 'mlpackage'")
    _refuse_program_options(precision, min_ios, kept)
    return onnx_to_neural_network(*_onnx_model(model), input_shapes)


def _refuse_program_options(precision: str | None, min_ios: int | None, kept: Iterable[str] | None) -> None:
    given = {"precision": precision not in (None, "float32"), "min_ios": min_ios is not None, "keep_float32": kept}
    for name in filter(given.get, given):
        raise ConversionError(f"{name} (--{name.replace('_', '-')}) is for .mlpackage targets; others are float32")


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, ConversionWarning, stacklevel=3)


def _path(path: Any, role: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConversionError(f"the {role} must be a path, not {type(path).__name__}")
    return Path(path)


def _onnx_model(model: Any) -> tuple[onnx.ModelProto, Path | None]:
    """The model, and the folder of its external data."""
    if isinstance(model, onnx.ModelProto):
        return model, None
    path = _path(model, "model, unless it is an onnx.ModelProto,")
    return read_proto(path, onnx.ModelProto, "an ONNX model"), path.parent


def _coreml_spec(model: Any) -> tuple[Any, Path | None]:
    """The spec, and the folder that the names of its weight files start from."""
    if hasattr(model, "get_spec"):
        weights = getattr(model, "weights_dir", None)
        return model.get_spec(), Path(weights).parent if weights else None
    if isinstance(model, Model):
        return model, None
    path = _path(model, "model, unless it is a Core ML spec or an MLModel,")
    if path.is_dir() or path.suffix.lower() == ".mlpackage":
        return read_package(path)
    return read_proto(path, Model, "a Core ML model"), path.parent
