"""What a file really is, so that the wrong kind gets its own advice and not a parser's error."""

import re
from pathlib import Path

from google.protobuf.message import DecodeError

from convert.files.reading import map_file
from convert.files.wire import long_fields
from registry import ConversionError

_PYTORCH = "a PyTorch file; export the model with torch.onnx.export, and convert that"
_TENSORFLOW = "a TensorFlow, Keras or LiteRT model; export it with tf2onnx, and convert that"
_COMPILED = "a compiled Core ML model; convert the .mlmodel or .mlpackage that it was compiled from"
_CORE_AI = "a Core AI model, which is not Core ML; convert the ONNX or Core ML model that it was made from"
_WEIGHTS = "weights without a graph; load them in their framework, export ONNX, and convert that"
_ARCHIVE = "an archive; unpack it, and convert the model inside"
_RUNTIME = "in onnxruntime's own format; convert the .onnx file that it was made from"

_BY_SUFFIX = {
    **dict.fromkeys((".pt", ".pth", ".pt2", ".ptl", ".pte", ".torchscript"), _PYTORCH),
    **dict.fromkeys((".pb", ".h5", ".hdf5", ".keras", ".tflite"), _TENSORFLOW),
    **dict.fromkeys((".safetensors", ".gguf"), _WEIGHTS),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".xz"), _ARCHIVE),
    **{".mlmodelc": _COMPILED, ".aimodel": _CORE_AI, ".aimodelc": _CORE_AI, ".ort": _RUNTIME},
}
_BY_MEMBER = {"coremldata.bin": _COMPILED, "saved_model.pb": _TENSORFLOW}
_BY_START = {
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself; fetch it with `git lfs pull`",
    rb"(?i)\s*<(!doctype html|html)": "a web page, not a model; download the raw file",
    rb"PK\x03\x04.{26}[^/]*/(data\.pkl|data/|\.format_version|archive_format)": _PYTORCH,
    rb"\x80\x02\x8a\x0a": _PYTORCH,
    rb"\x80[\x02-\x05][\x95c}\]]": "a Python pickle, which is never opened; export the model as ONNX, and convert that",
    rb"\x89HDF|....TFL3": _TENSORFLOW,
    rb"....ORTM": _RUNTIME,
    rb'GGUF|.....\0\0\0\{"': _WEIGHTS,
    rb"PK\x03\x04(?!.*\.npy)|\x1f\x8b\x08|\xfd7zXZ|.{257}ustar": _ARCHIVE,
}
# The formats that we read, by the extension that each should have.
_OURS = {".onnx": "an ONNX model", ".mlmodel": "a Core ML model", ".json": "JSON", ".params": "MXNet's weights"}
_HEAD_BYTES = 512
# The numbers of protobuf fields.
_ONNX_GRAPH = 7
_CORE_ML_KINDS = range(200, 3001)


def check_file(path: Path, expected: str | None = None) -> None:
    """Raises if `path` cannot be read, or is plainly not what its extension, or else `expected`, says."""
    try:
        problem = _problem(path, expected or path.suffix.lower())
    except (OSError, ValueError) as error:
        problem = f"cannot be read: {getattr(error, 'strerror', error)}"
    if problem:
        raise ConversionError(f"{str(path)!r} {problem}")


def _problem(path: Path, suffix: str) -> str | None:
    """What is wrong with `path` as a model with that extension, as the end of a sentence."""
    path.stat()  # raises if there is no such file
    if path.is_dir():
        return _problem_of_folder(path, suffix)
    if path.is_file():
        return _problem_of_file(path, suffix)
    return None  # a pipe can be read only once


def _problem_of_folder(path: Path, suffix: str) -> str | None:
    for member, kind in _BY_MEMBER.items():
        if (path / member).exists():
            return f"is {kind}"
    if kind_by_name := _BY_SUFFIX.get(path.suffix.lower()):
        return f"is {kind_by_name}"
    if suffix == ".mlpackage":
        return None
    if (path / "Manifest.json").exists():
        return "is a folder, not a model file; if it is a Core ML package, name it NAME.mlpackage"
    return "is a folder, not a model file"


def _problem_of_file(path: Path, suffix: str) -> str | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        return "is empty"
    kind_by_name = _BY_SUFFIX.get(path.suffix.lower())
    for start, kind in _BY_START.items():
        if re.match(start, head, re.DOTALL):
            # Many formats are archives, so there the name says more than the content.
            return f"is {kind_by_name}" if kind == _ARCHIVE and kind_by_name else f"is {kind}"
    own = _own_format(path, head)
    if own == suffix:
        return None
    if own and (own in (".onnx", ".mlmodel") or suffix in (*_OURS, ".mlpackage")):
        if own == ".json":
            advice = "if it is an MXNet symbol, name it NAME-symbol.json"
        else:
            advice = f"give it the extension {own}"
        return f"is {_OURS[own]}, whatever its name says; {advice}"
    if not own and head.startswith(b"\x0a") and b"Placeholder" in head:  # a frozen GraphDef
        return f"is {_TENSORFLOW}"
    return f"is {kind_by_name}" if kind_by_name else None


def _own_format(path: Path, head: bytes) -> str | None:
    """The extension that the file should have, if its content is of a format that we read."""
    if head.startswith(b"\x12\x01" + bytes(14)):
        return ".params"
    if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head):
        return ".json"
    if not head.startswith(b"\x08"):  # both protobuf formats begin with a version
        return None
    data = map_file(path).data
    try:
        numbers = [number for number, *_ in long_fields(data, 0, len(data), 0)]
    except DecodeError:
        return None
    if any(number in _CORE_ML_KINDS for number in numbers):
        return ".mlmodel"
    return ".onnx" if _ONNX_GRAPH in numbers else None
