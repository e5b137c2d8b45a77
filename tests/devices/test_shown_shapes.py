"""`inspect` and the summary show default shapes, and what is known of the outputs'."""

import json

import coremltools as ct
import onnx
import pytest
from click.testing import CliRunner
from support.onnx_cases import W, parse

from convert import convert_file, inspect_model
from convert.commands.conversion import conversion
from convert.commands.inspect import inspect


@pytest.fixture
def source(tmp_path):
    text = "g (float[batch,steps,3] x) => (y, top) { y = MatMul(x, w) top = ReduceMax<keepdims=0>(y) }"
    onnx.save(parse(text, w=W(3, 7)), path := tmp_path / "in.onnx")
    return path


@pytest.mark.parametrize("suffix", [".mlmodel", ".mlpackage"])
def test_default_shapes_and_the_outputs_sizes(source, suffix):
    done = convert_file(source, target := source.with_suffix(suffix))
    declared = tuple(
        ct.utils.load_spec(str(next(target.rglob("*.mlmodel"), target))).description.input[0].type.multiArrayType.shape
    )
    assert done.inputs[0].default_shape == declared
    assert [y.shape for y in done.outputs] == [("batch", "steps", 7), (1,)]
    found = inspect_model(target)
    assert found.inputs[0].default_shape == declared
    assert [y.shape for y in found.outputs] == [("x_0", "x_1", 7), (1,)]


def test_the_commands_print_them(source):
    arguments = [str(source), target := str(source.with_suffix(".mlpackage")), "--input-shape", "x=1,8:16,3"]
    summary = CliRunner().invoke(conversion, arguments).stdout
    default = json.loads(CliRunner().invoke(inspect, [target, "--json"]).stdout)["inputs"][0]["default_shape"]
    assert 8 <= default[1] <= 16
    for text in (summary, CliRunner().invoke(inspect, [target]).stdout):
        assert f"float32 [1, 8:16, 3], default {default}" in text
        assert ", 7]" in text


def test_a_fixed_input_has_no_default_shape(source):
    done = convert_file(source, source.with_suffix(".mlmodel"), input_shapes={"x": (1, 2, 3)})
    assert (done.inputs[0].default_shape, done.outputs[0].shape) == (None, (1, 2, 7))
