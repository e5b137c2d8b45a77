"""The public functions."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from convert.formats import onnx_writer
from convert.formats.coreml_schema import Model
from convert.formats.files import PathLike, read_proto
from convert.formats.nn_writer import NeuralNetworkModel
from convert.initial_types import shapes_from_initial_types
from convert.interface import InputShapes
from convert.pipeline import neural_network_to_onnx, onnx_to_neural_network
from registry import ConversionError, ConversionWarning

_FORMATS = (".onnx", ".mlmodel")


def convert_file(source: PathLike, target: PathLike, *, input_shapes: InputShapes | None = None) -> None:
    """Convert the model at `source` and write it to `target`. The extensions say which formats they are.

    `input_shapes` maps input names to sizes. A size is a number, or a name for a dimension that stays dynamic.
    A failure raises ConversionError, and leaves an existing target as it was.
    """
    source, target = _path(source, "source"), _path(target, "target")
    kinds = [path.suffix.lower() for path in (source, target)]
    for path, kind in zip((source, target), kinds, strict=True):
        if kind not in _FORMATS:
            raise ConversionError(
                f"{str(path)!r} is not in a supported format: its name must end in {' or '.join(_FORMATS)}"
            )
    if kinds[0] == kinds[1]:
        raise ConversionError(f"the source and the target are both {kinds[0]} files, so there is nothing to convert")
    if not target.parent.is_dir():
        raise ConversionError(f"{str(target)!r} cannot be written: its folder does not exist")
    if kinds[1] == ".onnx":
        model, notes = neural_network_to_onnx(_coreml_spec(source), input_shapes)
        _warn(notes)
        onnx_writer.save_model(model, target)
    else:
        network, notes = onnx_to_neural_network(*_onnx_model(source), input_shapes)
        _warn(notes)
        network.save(target)


def convert_coreml(
    model: Any,
    name: str | None = None,
    initial_types: Sequence[tuple[str, Any]] | None = None,
    doc_string: str = "",
    target_opset: int | None = None,
    *,
    input_shapes: InputShapes | None = None,
) -> onnx.ModelProto:
    """Convert a Core ML model to ONNX. `model` is a Model proto, a coremltools MLModel or a path.

    `name` names the graph, `doc_string` replaces the model's description, and `target_opset` is the opset to write.
    `initial_types` is onnxmltools' way to give `input_shapes`: pairs of a name and an object with a `shape`.
    """
    shapes = shapes_from_initial_types(initial_types, input_shapes)
    result, notes = neural_network_to_onnx(_coreml_spec(model), shapes, target_opset)
    if name:
        result.graph.name = str(name)
    if doc_string:
        result.doc_string = str(doc_string)
    _warn(notes)
    return result


def convert_onnx(
    model: onnx.ModelProto | PathLike, to: str = "mlmodel", *, input_shapes: InputShapes | None = None
) -> NeuralNetworkModel:
    """Convert an ONNX model, given as a proto or a path. The result has a `save(path)` method."""
    if to != "mlmodel":
        raise ConversionError(f"to={to!r} is not supported, only 'mlmodel'")
    network, notes = onnx_to_neural_network(*_onnx_model(model), input_shapes)
    _warn(notes)
    return network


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


def _coreml_spec(model: Any) -> Any:
    if hasattr(model, "get_spec"):
        model = model.get_spec()
    if isinstance(model, Model):
        return model
    return read_proto(_path(model, "model, unless it is a Core ML spec or an MLModel,"), Model, "a Core ML model")
