"""ML Programs that we write, as Apple's code sees them, and run with float16's rounding."""

import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import coremltools as ct
import onnx
import pytest
from coremltools.converters.mil.frontend.milproto import helper, load
from coremltools.converters.mil.mil import get_new_symbol
from coremltools.proto import MIL_pb2

import registry
from convert import convert_coreml, convert_onnx
from support.running import assert_same, run, to_onnx, validate

# coremltools opens packages with compiled code, which it has only for macOS and x86-64 Linux.
APPLE_OPENS_PACKAGES = find_spec("coremltools.libmodelpackage") is not None


def require_apples_package_code():
    if not APPLE_OPENS_PACKAGES:
        pytest.skip("this build of coremltools cannot open packages")


class Package:
    """A converted model in a folder of its own. `program` is what coremltools makes of it, every type inferred anew."""

    def __init__(self, model, **options):
        require_apples_package_code()
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name) / "model.mlpackage"
        convert_onnx(model, to="mlpackage", **options).save(self.path)
        validate(next(self.path.rglob("*.mlmodel")))
        self.model = ct.models.MLModel(str(self.path), skip_model_load=True)
        self.spec = self.model.get_spec()
        self.program = _load_program(self.spec, self.model.weights_dir)

    def ops(self, kind=None):
        """Of the main block, without the constants."""
        return [op for op in self.program["main"].operations if op.op_type != "const" and kind in (None, op.op_type)]

    def kinds(self):
        return [op.op_type for op in self.ops()]


def _load_program(spec, weights):
    # The file does not say which unknown sizes are equal. With one symbol for all, none is taken to differ.
    symbol, dimension, value = get_new_symbol(), helper.get_proto_dim, load._load_value
    with (
        mock.patch.object(helper, "get_proto_dim", lambda dim: symbol if dim.HasField("unknown") else dimension(dim)),
        mock.patch.object(load, "_load_value", lambda *arguments: _plain(value(*arguments))),
    ):
        return load.load(spec, spec.specificationVersion, weights)


def _plain(value):
    """Apple's reductions hand `keep_dims` to NumPy, which refuses its own bool there."""
    return bool(value) if getattr(value, "shape", None) == () and value.dtype == bool else value


def assert_program_converts(model, *feeds, **options):
    """The float32 package gives onnxruntime's numbers on each of `feeds`."""
    package = Package(model, precision="float32", **options)
    back = to_onnx(package.path)
    for feed in feeds:
        assert_same(run(back, feed), run(model, feed))
    return package


def _mark_float16(block):
    ops = list(block.operations)
    del block.operations[:]
    for op in ops:
        for inner in op.blocks:
            _mark_float16(inner)
        marks = []
        for output in op.outputs:
            if output.type.tensorType.dataType == MIL_pb2.FLOAT16 and op.type != "const":
                marks.append(MIL_pb2.Operation(type="round_to_float16", outputs=[output]))
                output.name += ".exact"
                marks[-1].inputs["x"].arguments.add(name=output.name)
        block.operations.extend([op, *marks])


def _round_to_float16(g, x):
    return g.Cast(g.Cast(x, to=onnx.TensorProto.FLOAT16), to=onnx.TensorProto.FLOAT)


def with_float16_rounding(path):
    """The package as ONNX, in which each float16 result is rounded to float16, overflow included."""
    model = ct.models.MLModel(str(path), skip_model_load=True)
    spec = model.get_spec()
    for block in spec.mlProgram.functions["main"].block_specializations.values():
        _mark_float16(block)
    with mock.patch.dict(registry.mil_to_onnx.translators, round_to_float16=registry.Translator(_round_to_float16)):
        return convert_coreml(mock.Mock(get_spec=lambda: spec, weights_dir=model.weights_dir))
