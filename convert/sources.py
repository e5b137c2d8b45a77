"""Which format a path is in, and a path or an object in memory as a source."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from convert.formats.files import PathLike
from convert.formats.recognise import check_file
from convert.hub import Source
from registry import ConversionError, RefusedError

_FORMATS = {".onnx": "onnx", ".mlmodel": "mlmodel", ".mlpackage": "mlpackage", ".json": "mxnet", ".params": "mxnet"}


def as_path(path: Any, role: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConversionError(f"the {role} must be a path, not {type(path).__name__}")
    return Path(path)


def format_of(path: Path) -> str:
    """One of "onnx", "mlmodel", "mlpackage" and "mxnet"."""
    if path.suffix.lower() not in _FORMATS:
        if os.path.exists(path):
            check_file(path)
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

    return _open(path, ".onnx", lambda: OnnxSource(read_onnx(path), path))


def open_onnx(model: Any) -> Source:
    import onnx

    from convert.importers.onnx import OnnxSource

    if isinstance(model, onnx.ModelProto):
        return OnnxSource(model, None)
    path = as_path(model, "model, unless it is an onnx.ModelProto,")
    return _open(path, ".onnx", lambda: OnnxSource.open(path))


def open_coreml(model: Any) -> Source:
    from convert.formats.coreml_schema import Model
    from convert.importers.coreml import CoreMLSource

    if hasattr(model, "get_spec"):
        weights = getattr(model, "weights_dir", None)
        return CoreMLSource(model.get_spec(), Path(weights).with_name("model.mlmodel") if weights else None)
    if isinstance(model, Model):
        return CoreMLSource(model, None)
    path = as_path(model, "model, unless it is a Core ML spec or an MLModel,")
    is_package = path.suffix.lower() == ".mlpackage" or os.path.exists(path / "Manifest.json")
    return _open(path, ".mlpackage" if is_package else ".mlmodel", lambda: CoreMLSource.open(path))


def open_mxnet(symbol: Any, params: Any) -> Source:
    from convert.importers.mxnet import MxnetSource

    read = partial(MxnetSource.open, symbol, params)
    if isinstance(params, str | os.PathLike):
        check_file(Path(params), ".params")
    if _is_path(symbol):
        path = Path(symbol)
        return _open(path, ".params" if path.suffix.lower() == ".params" else ".json", read)
    return read()


def _is_path(given: Any) -> bool:
    """MXNet's symbol may be given as JSON text."""
    return isinstance(given, os.PathLike) or (
        isinstance(given, str) and not given.lstrip("\ufeff \t\r\n").startswith("{")
    )


def _open(path: Path, extension: str, read: Callable[[], Source]) -> Source:
    check_file(path, extension)
    with naming(path):
        return read()


@contextmanager
def naming(path: Any) -> Iterator[None]:
    """If `path` is one, makes errors name that file. A list of refusals names nodes instead."""
    try:
        with within_limits():
            yield
    except ConversionError as error:
        is_named = not _is_path(path) or repr(Path(path).name)[1:-1] in str(error)
        if not is_named and not isinstance(error, RefusedError):
            error.args = (f"{str(path)!r}: {error}",)
        raise


@contextmanager
def within_limits() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ConversionError(f"there is not enough memory for this model{f' ({error})' * bool(str(error))}") from error
    except RecursionError as error:
        raise ConversionError("the model is nested too deeply") from error
