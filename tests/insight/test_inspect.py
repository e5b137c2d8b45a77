"""`convert inspect` and `convert ops`."""

import dataclasses
import json
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest
from coremltools.proto import Model_pb2
from support.onnx_cases import W, parse
from support.verifying import TARGETS, as_json, command, converted, network, save

from convert import inspect_model, list_operators

NASTY = ['a"b', "<script>", "back\\slash\\", "two\nlines", "&amp; \\N {}"]


def test_what_a_model_holds(tmp_path):
    model = parse("g (float[N,8] x) => (float[N,5] y) { a = MatMul(x, m) b = Relu(a) y = Relu(b) }", m=W(8, 5))
    onnx.helper.set_model_props(model, {"author": "\x1b[2JSomeone"})
    path = save(model, tmp_path / "in.onnx")
    status, report = as_json("inspect", path)
    assert (status, report["size"], report["operators"]) == (0, path.stat().st_size, {"Relu": 2, "MatMul": 1})
    assert report["weights"] == [{"type": "float32", "bits": 32, "count": 40, "bytes": 160}]
    assert [(x["target"], x["supported"]) for x in report["targets"]] == [(to, True) for to in TARGETS if to != "onnx"]
    text = command("inspect", path).stdout
    assert all(line in text for line in ("  x  float32 [N, 8]\n", "  y  float32 [N, 5]\n", "author  \\x1b[2JSomeone\n"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        inspect_model(path).size = 0


@pytest.mark.parametrize(
    ("to", "options", "weights", "operator"),
    [
        ("mlmodel", {}, ("float32", 4096 * 4), "innerProduct"),
        ("mlmodel", {"quantize": "palette:4"}, ("4-bit palette", 2048), "innerProduct"),
        ("mlpackage", {}, ("float16", (4096 + 64) * 2), "linear"),
        ("mlpackage", {"quantize": "palette:2"}, ("2-bit palette", 1024), "linear"),
        ("mxnet", {}, ("float32", 4096 * 4), "FullyConnected"),
    ],
)
def test_each_format(to, options, weights, operator, tmp_path):
    model = parse("g (float[2,64] x) => (y) { y = Gemm<transB=1>(x, m) }", m=W(64, 64))
    found = inspect_model(converted(model, tmp_path / "model", to, **options))
    assert (found.weights[0].type, found.weights[0].bytes, found.operators[operator]) == (*weights, 1)
    assert [str(x) for x in (*found.inputs, *found.outputs)] == ["float32 [2, 64]"] * 2
    assert all(target.supported for target in found.targets)


def test_what_blocks_each_target(tmp_path):
    path = save("g (float[4] x) => (y) { a = Sin(x) [odd] y = local.Mystery(a) }", tmp_path / "in.onnx")
    found = inspect_model(path)
    assert [[(r.operator, r.node) for r in x.refusals] for x in found.targets] == [[("local::Mystery", "odd")]] * 3
    assert (result := command("inspect", path)).exit_code == 0
    assert "mlmodel    no: 1 node cannot be converted" in result.stdout
    assert all(target.supported for target in inspect_model(path, outputs="a").targets)


def test_a_model_that_cannot_be_read_is_still_described(tmp_path):
    spec = Model_pb2.Model(specificationVersion=3, textClassifier={"revision": 1})
    spec.description.input.add(name="text", type={"stringType": {}})
    spec.description.output.add(name="label", type={"stringType": {}})
    (path := tmp_path / "in.mlmodel").write_bytes(spec.SerializeToString())
    found = inspect_model(path)
    assert (found.kind, found.min_ios, str(found.inputs[0])) == ("Core ML (textClassifier)", 12, "string")
    assert "Apple's OS" in found.targets[0].error


@pytest.mark.parametrize("name", ["in.onnx", "in.mlmodel", "in.mlpackage", "in-symbol.json"])
@pytest.mark.parametrize("verb", ["inspect", "run"])
def test_a_bad_file(verb, name, tmp_path):
    (tmp_path / name).write_bytes(b"\x0a\xff not a model")
    status, report = as_json(verb, tmp_path / name)
    assert (status, name in report["error"]) == (1, True)


def test_symbolic_shapes(tmp_path):
    text = "g (float[N,S,6] x) => (y) { [rows] a = Reshape(x, to) [find] b = NonZero(a) [turn] y = Transpose(b) }"
    path = save(text, tmp_path / "in.onnx", to=[-1, 3])
    shapes = [node.outputs[0].shape for node in inspect_model(path, graph=True).nodes]
    assert shapes == [("2*N*S", 3), (2, "?1"), ("?1", 2)]
    assert "  rows  Reshape    x, to -> a: float32 [2*N*S, 3]\n" in command("inspect", path, "--graph").stdout


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_reads_names_as_text(tmp_path):
    model = network()
    for node, name in zip(model.graph.node, NASTY, strict=False):
        node.name = name
    assert command("inspect", save(model, tmp_path / "in.onnx"), "--dot", tmp_path / "graph.dot").exit_code == 0
    drawn = json.loads(
        subprocess.run(["dot", "-Tjson", tmp_path / "graph.dot"], capture_output=True, check=True).stdout
    )
    texts = {step["text"] for item in drawn["objects"] for step in item["_ldraw_"] if "text" in step}
    assert texts >= {name.replace("\n", "\\n") for name in NASTY}
    assert (len(drawn["objects"]), len(drawn["edges"])) == (10, 9)


def test_the_support_table():
    routes = {(row.source, row.operator): dict(row.routes) for row in list_operators()}
    assert routes["onnx", "Conv"] == {"mlmodel": "direct", "mlpackage": "direct", "mxnet": "direct"}
    assert set(routes["onnx", "Einsum"].values()) == {"composed"}
    assert set(routes["onnx", "ImageDecoder"].values()) == {None}
    assert routes["onnx", "ai.onnx.ml::SVMRegressor"] == {"mlmodel": "direct", "mlpackage": None, "mxnet": None}
    assert routes["neuralnetwork", "convolution"] == routes["mxnet", "Convolution"] == {"onnx": "direct"}


def test_ops_searches_and_shows_plugins(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(
        "from registry import decompose\n@decompose('my::Twice')\ndef twice(g, x):\n    return x + x\n"
    )
    assert command("ops", "twice", "--plugin", plugin).stdout.split()[-4:] == ["my::Twice", *["composed"] * 3]
    assert as_json("ops", "twice")[1]["operators"] == []


def test_the_page_of_operators_is_current():
    page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text(encoding="utf-8")
    assert page == command("ops", "--markdown").stdout, "run: convert ops --markdown > docs/operators.md"
