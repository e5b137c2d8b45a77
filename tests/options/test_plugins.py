"""The plugin under test is the manual's example."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.nn_cases import layer, network
from support.onnx_cases import W, parse
from support.running import assert_same, run, to_onnx
from support.targets import CORE_ML, Converted

from convert import ConversionError, convert_coreml, convert_mxnet, convert_onnx, list_operators

ROOT = Path(__file__).parents[2]
EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(encoding="utf-8"), re.DOTALL)[1]
X = W(2, 3, 4)
SWISH = X / (1 + np.exp(-1.5 * X))


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "my_ops.py").write_text(EXAMPLE)
    return path


def swish(attributes="beta=1.5"):
    model = parse(f"g (float[N,3,4] x) => (float[N,3,4] y) {{ y = my.ops.Swish <{attributes}> (x) }}")
    model.opset_import.add(domain="my.ops", version=1)
    return model


@pytest.mark.parametrize("to", CORE_ML)
def test_an_onnx_operator(to, plugin):
    assert_same(run(Converted(swish(), to, plugins=[plugin]).back, {"x": X}), [SWISH])
    with pytest.raises(ConversionError, match=r"my\.ops::Swish"):  # the plugin held for that call alone
        convert_onnx(swish(), to)


def test_plugins_may_come_from_an_iterator(plugin):
    listed = list_operators(plugins=plugin.parent.glob("*.py"))
    assert any("Swish" in operator.operator and operator.source == "mxnet" for operator in listed)


def test_an_undeclared_attribute_is_refused(plugin):
    with pytest.raises(ConversionError, match="attribute shift=2 is not supported"):
        convert_onnx(swish("shift=2"), plugins=plugin)


def test_a_custom_layer_gets_its_parameters_and_weights(plugin):
    custom = layer(
        "custom", "x", "y", className="ScaledTanh", parameters={"gain": {"doubleValue": 0.5}}, weights=[W(2)]
    )
    model = to_onnx(network({"x": X.shape}, "y", custom), plugins=[plugin])
    assert_same(run(model, {"x": X}), [np.tanh(X / 2) * W(2)[:, None, None]])


def test_an_mxnet_operator(plugin):
    custom = {"op": "Custom", "name": "y", "inputs": [[0, 0]], "attrs": {"op_type": "Swish", "beta": "1.5"}}
    symbol = {"nodes": [{"op": "null", "name": "x", "inputs": []}, custom], "arg_nodes": [0], "heads": [[1, 0]]}
    assert_same(run(convert_mxnet(symbol, {}, input_shapes={"x": X.shape}, plugins=[plugin]), {"x": X}), [SWISH])


def test_an_entry_point(plugin):
    (info := plugin.parent / "my_ops-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_ops\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[model_convert.plugins]\nswish = my_ops\n")
    onnx.save(swish(), source := plugin.parent / "in.onnx")
    paths = os.pathsep.join(map(str, [plugin.parent, ROOT]))
    command = [sys.executable, "-m", "convert", source, target := plugin.parent / "out.mlmodel"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, check=True)
    assert_same(run(convert_coreml(target), {"x": X}), [SWISH])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is not a file"),
        ("\n1 / 0", "fails at line 2: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("from registry import decompose\n@decompose\ndef f(g): pass", "takes the names of operators"),
    ],
)
def test_a_bad_plugin(tmp_path, text, message):
    path = tmp_path / "bad.py"
    if text:
        path.write_text(text)
    with pytest.raises(ConversionError, match=f"bad.py.*{message}"):
        convert_onnx(swish(), plugins=[path])
