"""A plugin that uses all that docs/plugins.md promised at 56ebe28."""

import numpy as np
import onnx
import pytest
from support.nn_cases import layer, network
from support.onnx_cases import W, parse
from support.running import assert_same, run

from convert import ConversionError, convert_coreml, convert_mxnet, convert_onnx, list_operators

PLUGIN = """
import numpy as np

import registry
from registry import decompose, mil_to_onnx, mxnet_to_onnx, nn_to_onnx


@decompose("my.ops::Halves", ignore={"inplace": "a hint about memory"})
def halves(g, x, table: registry.Array, axis: int, gain: float, order: list[int], *, refuse=0):
    if refuse:
        raise registry.Unsupported("it was asked to refuse")
    assert (x.dtype, x.rank, x.shape[1]) == (np.float32, 2, 4)
    left, right = g.multi("Split", 2, x, axis=axis, num_outputs=2)
    return [g.Reshape(-left * gain + table, [g.dim(x, 0), -1]), g.Transpose((1 - right) / 2, perm=order)]


@mxnet_to_onnx("custom::Sample")
def sample(g, x, grid):
    return g.GridSample(x, grid, mode="bilinear")


@nn_to_onnx("custom::Scaled")
def scaled(g, x, *, gain, weights):
    return g.ReduceSum(x * gain * weights[0], [1], keepdims=1)


@mil_to_onnx("relu")
def relu(g, x):
    return g.Abs(x)
"""
X = W(3, 4)


@pytest.fixture
def plugins(tmp_path):
    (path := tmp_path / "plugin.py").write_text(PLUGIN)
    return [path]


def halves(attributes):
    text = f"g (float[N,4] x) => (float[N,2] a, float[2,N] b) {{ a, b = my.ops.Halves <{attributes}> (x, t, i, f, o) }}"
    model = parse(text, t=[1.0, 2.0], i=1, f=3.0, o=[1, 0])
    model.opset_import.add(domain="my.ops", version=1)
    return model


def test_constants_several_outputs_and_arithmetic(plugins):
    back = convert_coreml(convert_onnx(halves("inplace=1"), plugins=plugins).spec)
    assert_same(run(back, {"x": X}), [-X[:, :2] * 3 + [1, 2], (1 - X[:, 2:]).T / 2])


def test_refusals(plugins):
    with pytest.raises(ConversionError, match="it was asked to refuse"):
        convert_onnx(halves("refuse=1"), plugins=plugins)
    with pytest.raises(ConversionError, match="attribute other=1 is not supported"):
        convert_onnx(halves("other=1"), plugins=plugins)


def test_an_operator_in_its_form_at_opset_18(plugins):
    inputs = [{"op": "null", "name": name, "inputs": []} for name in ("x", "grid")]
    custom = {"op": "Custom", "name": "y", "inputs": [[0, 0], [1, 0]], "attrs": {"op_type": "Sample"}}
    symbol = {"nodes": [*inputs, custom], "arg_nodes": [0, 1], "heads": [[2, 0]]}
    feeds = {"x": W(1, 2, 4, 5), "grid": W(1, 3, 3, 2)}
    model = convert_mxnet(symbol, {}, input_shapes={name: x.shape for name, x in feeds.items()}, plugins=plugins)
    onnx.checker.check_model(model, full_check=True)
    original = parse("g (float[1,2,4,5] x, float[1,3,3,2] grid) => (float[1,2,3,3] y) { y = GridSample(x, grid) }")
    assert_same(run(model, feeds), run(original, feeds))


def test_a_custom_layer(plugins):
    custom = layer("custom", "x", "y", className="Scaled", parameters={"gain": {"doubleValue": 2}}, weights=[W(4)])
    model = convert_coreml(network({"x": X.shape}, "y", custom), plugins=plugins)
    assert_same(run(model, {"x": X}), [(X * 2 * W(4)).sum(1, keepdims=True)])


def test_a_plugin_replaces_a_built_in_translator(plugins):
    spec = convert_onnx(
        parse("g (float[3,4] x) => (float[3,4] y) { y = Relu(x) }"), "mlpackage", precision="float32"
    ).spec
    assert_same(run(convert_coreml(spec, plugins=plugins), {"x": X}), [np.abs(X)])
    assert "my.ops::Halves" in [row.operator for row in list_operators(plugins=plugins)]
