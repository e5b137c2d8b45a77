"""Planted faults are found, at the right node, in each format."""

import numpy as np
import pytest
from coremltools.models.utils import load_spec
from support import real_mxnet
from support.onnx_cases import W, parse
from support.running import run
from support.verifying import FAULTS, as_json, command, converted, network, save

from convert import convert_file, verify_model

PINNED = {"input_shapes": {"x": (2, 2, 8, 8)}}


@pytest.fixture
def source(tmp_path):
    return save(network(), tmp_path / "source.onnx")


@pytest.mark.parametrize("fault", [None, *FAULTS])
@pytest.mark.parametrize(
    ("to", "options"),
    [("onnx", {}), ("mlmodel", {}), ("mlpackage", {}), ("mlpackage", {"precision": "float32"}), ("mxnet", PINNED)],
)
def test_a_fault_in_each_target(to, options, fault, source, tmp_path):
    found = verify_model(source, converted(network(fault), tmp_path / "target", to, **options))
    assert (found.status, bool(found)) == (("different", False) if fault else ("passed", True))
    assert (found.divergence and found.divergence.node) == FAULTS.get(fault)
    assert (found.source_engine, found.target_engine) == ("onnxruntime", "onnxruntime" if to == "onnx" else "read-back")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_shows_through_compression(fault, source, tmp_path):
    options = {"quantize": "int8"}
    assert verify_model(source, converted(network(), tmp_path / "good", "mlpackage", **options))
    found = verify_model(source, converted(network(fault), tmp_path / "bad", "mlpackage", **options))
    assert (found.status, found.divergence.node) == ("different", FAULTS[fault])


def test_a_target_in_real_mxnet(source, tmp_path):
    target = converted(network("gates"), tmp_path / "target", "mxnet", **PINNED)
    status, report = as_json("verify", source, target, "--mxnet-python", real_mxnet.python())
    assert (status, report["target_engine"]) == (3, "MXNet 1.9.1")
    assert report["divergence"]["node"] == FAULTS["gates"]


def test_a_source_in_real_mxnet(tmp_path):
    """The symbol has no shapes, so they are the target's."""
    layers = "S.Convolution(x, k, kernel=(3, 3), num_filter=4, no_bias=True, name='conv')"
    layers = f"S.SoftmaxOutput(S.FullyConnected(S.tanh({layers}), m, num_hidden=3, no_bias=True), name='softmax')"
    symbols = [
        real_mxnet.save_symbol(layers, tmp_path / name, ["x"], {"k": kernel, "m": W(3, 36)})
        for name, kernel in {"good": W(4, 2, 3, 3), "bad": W(4, 2, 3, 3)[..., ::-1]}.items()
    ]
    for symbol, status, node in zip(symbols, ("passed", "different"), (None, "conv"), strict=True):
        convert_file(symbol, tmp_path / "out.onnx", input_shapes={"x": ("N", 2, 5, 5)})
        found = verify_model(symbols[0], tmp_path / "out.onnx", mxnet_python=real_mxnet.python())
        assert (found.status, found.divergence and found.divergence.node) == (status, node)
        assert {sample["x"] for sample in found.input_shapes} == {(1, 2, 5, 5), (3, 2, 5, 5)}


@pytest.mark.parametrize("fault", [None, *FAULTS])
@pytest.mark.parametrize("kind", ["mlmodel", "mlpackage"])
def test_a_core_ml_source_against_saved_outputs(kind, fault, tmp_path):
    """A layer is named after its node, and a program's op after its result."""
    options = {"precision": "float32"}
    convert_file(converted(network(fault), tmp_path / "bad", kind, **options), tmp_path / "out.onnx")
    np.savez(tmp_path / "saved.npz", x=(x := W(2, 2, 8, 8)), y=run(network(), {"x": x})[0])
    source = converted(network(), tmp_path / "good", kind, **options)
    found = verify_model(source, tmp_path / "out.onnx", expect=tmp_path / "saved.npz")
    assert (found.status, found.source_engine) == ("different" if fault else "passed", "saved outputs")
    if fault:
        named = (found.divergence.node, *found.divergence.merged)
        assert any(x.startswith((FAULTS[fault], {"kernel": "c", "pad": "a", "gates": "f"}[fault])) for x in named)


def test_a_pad_that_stops_the_target_from_running(source, tmp_path):
    target = converted(network(), tmp_path / "target", "mlmodel")
    spec = load_spec(str(target))
    next(x for x in spec.neuralNetwork.layers if x.name == "second").convolution.valid.Clear()
    target.write_bytes(spec.SerializeToString())
    result = command("verify", source, target)
    assert result.exit_code == 3
    assert (
        "first divergence: node 'second' (Conv), in 'c': its shape is [1, 3, 6, 6], not [1, 3, 8, 8]" in result.stdout
    )


def test_a_difference_that_never_reaches_the_output_is_not_blamed(tmp_path):
    text = "g (float[4,6] x) => (y) { [shift] a = Add(x, s) [soft] b = Softmax(a) [dense] y = MatMul(b, m) }"
    source = save(text, tmp_path / "a.onnx", s=[1.0], m=W(6, 6))
    found = verify_model(source, save(text, tmp_path / "b.onnx", s=[2.0], m=W(6, 6).T))
    assert [(entry.node, entry.tensor.passed) for entry in found.trace] == [
        ("shift", False),
        ("soft", True),
        ("dense", False),
    ]
    assert found.divergence.node == "dense"


def test_nodes_that_were_merged_are_named_too(tmp_path):
    text = "g (float[4,6] x) => (y) { [bend] a = Tanh(x) [dense] b = MatMul(a, m) [bias] c = Add(b, s) y = Sin(c) }"
    source = save(text, tmp_path / "a.onnx", s=W(6), m=W(6, 6))
    found = verify_model(source, converted(parse(text, s=W(6), m=W(6, 6).T), tmp_path / "b", "mlpackage"))
    assert (found.divergence.node, found.divergence.merged) == ("bias", ("dense",))


def test_a_fault_at_only_one_size(tmp_path):
    source = save("g (float[N,4] x) => (y) { y = Softmax<axis=1>(x) }", tmp_path / "a.onnx")
    text = "g (float[N,4] x) => (y) { a = Exp(x) b = ReduceSum(a) y = Div(a, b) }"  # right for a batch of one
    assert verify_model(source, save(text, tmp_path / "b.onnx")).status == "different"


def test_a_missing_output(tmp_path):
    source = save("g (float[4] x) => (y, z) { y = Sin(x) z = Cos(x) }", tmp_path / "a.onnx")
    found = verify_model(source, save("g (float[4] x) => (y) { y = Sin(x) }", tmp_path / "b.onnx"))
    assert [(y.name, y.problem) for y in found.outputs] == [("y", None), ("z", "the target lacks it")]
