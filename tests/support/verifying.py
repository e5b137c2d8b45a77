"""Small models with faults planted in them, and the command, for the tests of verification."""

import json

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from coremltools.proto.Model_pb2 import Model

from convert import convert_file, verify_model
from convert.cli import main
from support.onnx_cases import W, parse

TARGETS = {"mlmodel": "out.mlmodel", "mlpackage": "out.mlpackage", "mxnet": "out-symbol.json", "onnx": "out.onnx"}
FAULTS = {"kernel": "second", "pad": "first", "gates": "memory"}  # and the node that each is in


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    """The exit status, and what the command printed, which must be strict JSON."""
    result = command(*arguments, "--json")
    return result.exit_code, json.loads(result.stdout, parse_constant=pytest.fail)


def save(model, path, **weights):
    onnx.save(onnx.shape_inference.infer_shapes(parse(model, **weights) if isinstance(model, str) else model), path)
    return path


def network(fault=None):
    """Two convolutions, an LSTM and a dense layer. A fault changes one node, and no name or shape."""
    kernel, gates = W(3, 4, 3, 3) / 2, W(1, 20, 24) / 2
    return parse(
        f"""g (float[N,2,8,8] x) => (float[N,6] y) {{
            [first] a = Conv<pads={[0, 0, 2, 2] if fault == "pad" else [1, 1, 1, 1]}>(x, k1)
            [bend] b = Tanh(a)
            [second] c = Conv<pads=[1,1,1,1]>(b, k2)
            [turn] d = Transpose<perm=[2,0,1,3]>(c)
            [rows] e = Reshape(d, steps)
            [memory] all, f = LSTM<hidden_size=5>(e, w, r)
            [last] h = Squeeze(f, front)
            [dense] y = MatMul(h, m)
        }}""",
        k1=W(4, 2, 3, 3) / 2,
        k2=kernel[..., ::-1, ::-1] if fault == "kernel" else kernel,
        w=gates[:, np.r_[0:5, 10:15, 5:10, 15:20]] if fault == "gates" else gates,
        r=W(1, 20, 5),
        m=W(5, 6),
        steps=[8, -1, 24],
        front=[0],
    )


def converted(model, folder, to, **options):
    """The model in that format, in a new folder."""
    folder.mkdir()
    source = save(model, folder / "in.onnx")
    if to == "onnx":
        return source
    convert_file(source, folder / TARGETS[to], **options)
    return folder / TARGETS[to]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def with_ml(text, **weights):
    """A model that may use the operators of ai.onnx.ml."""
    model = parse(text, **weights)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model


def verdict(source, made_from, folder, to="mlmodel", *, asked=None, **options):
    """The verification of `source` against a conversion of another model, or of itself."""
    onnx.save(source, folder / "source.onnx")
    onnx.save(made_from, folder / "other.onnx")
    convert_file(folder / "other.onnx", folder / TARGETS[to], **options)
    return verify_model(folder / "source.onnx", folder / TARGETS[to], **asked or {})


def edit_spec(path, change):
    spec = Model.FromString(path.read_bytes())
    change(spec)
    path.write_bytes(spec.SerializeToString())
