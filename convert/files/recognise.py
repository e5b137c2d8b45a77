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
_ONNX_GRAPH, _FIRST_CORE_ML_KIND, _LAST_CORE_ML_KIND = 7, 200, 3000  # field numbers


def check_file(path: Path, expected: str | None = None) -> None:
    """Raises if `path` cannot be read, or is plainly not what its extension, or else `expected`, says."""
    try:
        problem = _problem(path, expected or path.suffix.lower())
    except (OSError, ValueError) as error:
        problem = f"cannot be read: {getattr(error, 'strerror', error)}"
    if problem:
        raise ConversionError(f"{str(path)!r} {problem}")


def _problem(path: Path, suffix: str) -> str | None:
    path.stat()
    named = _BY_SUFFIX.get(path.suffix.lower())
    if path.is_dir():
        found = next((kind for member, kind in _BY_MEMBER.items() if (path / member).exists()), named)
        if found:
            return f"is {found}"
        hint = "; if it is a Core ML package, name it NAME.mlpackage" * (path / "Manifest.json").exists()
        return None if suffix == ".mlpackage" else f"is a folder, not a model file{hint}"
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        return "is empty"
    if found := next((kind for start, kind in _BY_START.items() if re.match(start, head, re.DOTALL)), None):
        return f"is {named if named and found == _ARCHIVE else found}"
    own = _own_format(path, head)
    if own and own != suffix and (own in (".onnx", ".mlmodel") or suffix in (*_OURS, ".mlpackage")):
        advice = (
            "if it is an MXNet symbol, name it NAME-symbol.json" if own == ".json" else f"give it the extension {own}"
        )
        return f"is {_OURS[own]}, whatever its name says; {advice}"
    if head.startswith(b"\x0a") and b"Placeholder" in head and not own:
        return f"is {_TENSORFLOW}"
    return f"is {named}" if named and own != suffix else None


def _own_format(path: Path, head: bytes) -> str | None:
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
    if any(_FIRST_CORE_ML_KIND <= number <= _LAST_CORE_ML_KIND for number in numbers):
        return ".mlmodel"
    return ".onnx" if _ONNX_GRAPH in numbers else None
