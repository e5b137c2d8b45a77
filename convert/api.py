"""The public functions that convert."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import onnx

from convert import pipeline, sources
from convert.formats import onnx_writer
from convert.formats.files import PathLike
from convert.hub import Exported, Source
from convert.initial_types import shapes_from_initial_types
from convert.options import Keywords, Options
from registry import ConversionError, ConversionWarning


@dataclass(frozen=True)
class Conversion:
    """What `convert_file` wrote. `min_ios` is the oldest iOS that runs a Core ML target, and None for others."""

    min_ios: int | None


def convert_file(
    source: PathLike, target: PathLike, *, params: PathLike | None = None, **options: Unpack[Keywords]
) -> Conversion:
    """Convert the model at `source` and write it to `target`. The extensions say which formats they are.

    `params` names an MXNet source's weights, where they are not the highest epoch beside it.
    A failure raises ConversionError, and leaves an existing target as it was.
    """
    source, target = sources.as_path(source, "source"), sources.as_path(target, "target")
    sources.format_of(source)
    to = sources.format_of(target)
    if not target.parent.is_dir():
        raise ConversionError(f"{str(target)!r} cannot be written: its folder does not exist")
    exported = _convert(sources.open_file(source, params), to, options)
    if to == "onnx":
        onnx_writer.save_model(exported.model, target)
    else:
        exported.model.save(target)
    return Conversion(exported.min_ios)


def convert_coreml(
    model: Any,
    name: str | None = None,
    initial_types: Sequence[tuple[str, Any]] | None = None,
    doc_string: str = "",
    target_opset: int | None = None,
    **options: Unpack[Keywords],
) -> onnx.ModelProto:
    """Convert a Core ML model to ONNX. `model` is a Model proto, a coremltools MLModel or a path.

    The named arguments are onnxmltools'. `name` names the graph, and `doc_string` replaces the model's description.
    `target_opset` is `opset`, and `initial_types` gives `input_shapes` as pairs of a name and an object with a `shape`.
    """
    options["input_shapes"] = shapes_from_initial_types(initial_types, options.get("input_shapes"))
    if target_opset is not None and options.setdefault("opset", target_opset) != target_opset:
        raise ConversionError("target_opset and opset are the same option, and are given different values")
    result = _convert(sources.open_coreml(model), "onnx", options).model
    if name:
        result.graph.name = str(name)
    if doc_string:
        result.doc_string = str(doc_string)
    return result


def convert_mxnet(symbol: Any, params: Any = None, **options: Unpack[Keywords]) -> onnx.ModelProto:
    """Convert an MXNet model to ONNX. `symbol` is a path or its JSON, and `params` a path or a dict of arrays."""
    return _convert(sources.open_mxnet(symbol, params), "onnx", options).model


def convert_onnx(model: onnx.ModelProto | PathLike, to: str = "mlmodel", **options: Unpack[Keywords]) -> Any:
    """Convert an ONNX model, a proto or a path, to "mlmodel", "mlpackage" or "mxnet". The result has `save(path)`."""
    return _convert(sources.open_onnx(model), to, options).model


def _convert(source: Source, to: str, options: Keywords) -> Exported:
    exported = pipeline.convert(source, to, Options.of(options))
    for note in exported.warnings:
        warnings.warn(note, ConversionWarning, stacklevel=3)
    return exported
