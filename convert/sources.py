"""Which format a path is in, and a path or an object in memory as a source."""

import importlib
import os
from pathlib import Path
from typing import Any

from convert.formats.files import PathLike
from convert.hub import Source
from registry import ConversionError

_FORMATS = {".onnx": "onnx", ".mlmodel": "mlmodel", ".mlpackage": "mlpackage", ".json": "mxnet", ".params": "mxnet"}


def as_path(path: Any, role: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConversionError(f"the {role} must be a path, not {type(path).__name__}")
    return Path(path)


def format_of(path: Path) -> str:
    """One of "onnx", "mlmodel", "mlpackage" and "mxnet"."""
    if path.suffix.lower() not in _FORMATS:
        raise ConversionError(
            f"{str(path)!r} is not in a supported format: "
            f"its name must end in .onnx, .mlmodel, .mlpackage or -symbol.json"
        )
    return _FORMATS[path.suffix.lower()]


def open_file(path: Path, params: PathLike | None = None) -> Source:
    """Weights stay in the file, so the source is for use at once, not for keeping."""
    kind = format_of(path)
    if kind == "mxnet":
        return open_mxnet(path, params)
    if params is not None:
        raise ConversionError(f"params (--params) names MXNet's weights, and {str(path)!r} is not an MXNet symbol")
    if kind != "onnx":
        return open_coreml(path)
    from convert.formats.onnx_file import read_onnx
    from convert.importers.onnx import OnnxSource

    return OnnxSource(read_onnx(path), path.parent)


def open_onnx(model: Any) -> Source:
    import onnx

    from convert.importers.onnx import OnnxSource

    if isinstance(model, onnx.ModelProto):
        return OnnxSource(model, None)
    return OnnxSource.open(as_path(model, "model, unless it is an onnx.ModelProto,"))


def open_coreml(model: Any) -> Source:
    from convert.formats.coreml_schema import Model
    from convert.importers.coreml import CoreMLSource

    if hasattr(model, "get_spec"):
        weights = getattr(model, "weights_dir", None)
        return CoreMLSource(model.get_spec(), Path(weights).parent if weights else None)
    if isinstance(model, Model):
        return CoreMLSource(model, None)
    return CoreMLSource.open(as_path(model, "model, unless it is a Core ML spec or an MLModel,"))


def open_mxnet(symbol: Any, params: Any) -> Source:
    return importlib.import_module("convert.importers.mxnet").MxnetSource.open(symbol, params)
