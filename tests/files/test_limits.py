"""Small files that call for vast work are refused before it starts, in a process that may use 2 GB."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.files import dense
from support.onnx_cases import parse

from convert import ConversionError, convert_mxnet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")
CAPPED = """if True:
    import os, resource, convert.cli
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    convert.cli.main()
"""


def doubling_functions():
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = "".join(
        f"{header} F{i} (a) => (c) {{ b = local.F{i + 1}(a)  c = local.F{i + 1}(b) }}" for i in range(50)
    )
    return parse(f"g (float[2] x) => (y) {{ y = local.F0(x) }} {functions} {header} F50 (a) => (b) {{ b = Sin(a) }}")


def nested_loops():
    body = "y25 = Sin(x25)"
    for i in reversed(range(25)):
        step = f"b (int64 i{i}, bool c{i}, float[2] x{i + 1}) => (c{i}, y{i + 1}) {{ {body} }}"
        body = f"y{i} = Loop <body = {step}> (n, go, x{i})"
    return parse(f"g (float[2] x0, int64 n, bool go) => (y0) {{ {body} }}")


def vast_sparse_weight():
    model = dense()
    del model.graph.initializer[:]
    values, indices = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [64, 2**34]))
    return model


def deep_protobuf():
    model = onnx.ModelProto(ir_version=10)
    graph = model.graph
    for _ in range(40):
        graph = graph.node.add().attribute.add().g
    graph.name = "x" * 5000
    return model


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (doubling_functions, "more than 2,000,000 nodes"),
        (nested_loops, "nested more than"),
        (vast_sparse_weight, "over 2 GiB as a dense one"),
        (deep_protobuf, "not an ONNX model"),
    ],
)
def test_a_limit(tmp_path, make, cause):
    (source := tmp_path / "m.onnx").write_bytes(make().SerializeToString())
    command = [sys.executable, "-c", CAPPED, source, tmp_path / "m.mlpackage"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in line


def test_a_window_that_calls_for_billions_of_operators(monkeypatch):
    monkeypatch.setattr("translators.builders.onnx.builder._MOST_OPERATORS_OF_A_NODE", 500)
    nodes = [{"op": "null", "name": "x", "inputs": []}]
    nodes.append({"op": "LRN", "name": "y", "inputs": [[0, 0]], "attrs": {"nsize": "99999999999"}})
    with pytest.raises(ConversionError, match="more than 500 operators"):
        convert_mxnet({"nodes": nodes, "arg_nodes": [0], "heads": [[1, 0]]}, {}, input_shapes={"x": (2, "C", 4)})
