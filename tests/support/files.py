"""One small model as files of every format."""

import onnx

from convert import convert_coreml, convert_file, convert_mxnet
from support.onnx_cases import W, parse

NAMES = {"onnx": "m.onnx", "mlmodel": "m.mlmodel", "mlpackage": "m.mlpackage", "mxnet": "m-symbol.json"}
FEED = {"x": W(2, 64)}
WEIGHTS = W(64, 300)  # large enough to be mapped, not read
EXPECTED = FEED["x"] @ WEIGHTS


def dense(factor=1):
    return parse("g (float[2,64] x) => (float[2,300] y) { y = MatMul(x, w) }", w=WEIGHTS * factor)


def write(folder, kind, name=None, model=None):
    """Returns the path, in a folder that holds nothing else new."""
    path, model = folder / (name or NAMES[kind]), model or dense()
    if kind == "onnx":
        onnx.save(model, path, format="protobuf")
    else:
        onnx.save(model, draft := folder / "draft.onnx")
        convert_file(draft, path, precision="float32")
        draft.unlink()
    return path


def as_onnx(path):
    if path.suffix.lower() == ".onnx":
        return onnx.load(path, format="protobuf")
    return convert_mxnet(path) if path.suffix.lower() == ".json" else convert_coreml(path)


def other_target(folder, kind):
    return folder / ("out.mlmodel" if kind == "onnx" else "out.onnx")


def contents(folder):
    """Every file's bytes, through any links, without work in progress."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and ".convert-" not in str(path))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
