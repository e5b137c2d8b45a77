"""A check that cannot fail never passes."""

import sys

import numpy as np
import pytest
from support.onnx_cases import W
from support.running import run
from support.verifying import as_json, command, converted, network, save

from convert import ConversionError, ConversionWarning, convert_file, verify_model

WRONG_READER = """
from registry import nn_to_onnx

@nn_to_onnx("activation.tanh", "tanh")
def wrong(g, x):
    return g.Sigmoid(x)
"""


@pytest.mark.parametrize(("kind", "way"), [("mlmodel", "macOS"), ("mlpackage", "macOS"), ("mxnet", "--mxnet-python")])
def test_a_source_that_only_our_reader_can_run(kind, way, tmp_path):
    source = converted(network(), tmp_path / "source", kind, input_shapes={"x": (1, 2, 8, 8)})
    result = command(source, tmp_path / "out.onnx", "--verify")
    assert result.exit_code == 4
    assert all(words in result.stdout for words in ("read-back", "shows that the target runs", "--expect", way))


def test_a_wrong_reader_is_caught_by_saved_outputs_alone(tmp_path):
    source, target = converted(network(), tmp_path / "source", "mlmodel"), tmp_path / "out.onnx"
    (plugin := tmp_path / "wrong.py").write_text(WRONG_READER)
    np.save(data := tmp_path / "x.npy", x := W(1, 2, 8, 8))
    np.savez(real := tmp_path / "real.npz", run(network(), {"x": x})[0])
    command("run", source, data, "--plugin", plugin, "--save", own := tmp_path / "own.npz")
    checks = [[], ["--data", data, "--expect", own], ["--data", data, "--expect", real]]
    assert [command(source, target, "--plugin", plugin, "--verify", *flags).exit_code for flags in checks] == [4, 4, 3]


def test_a_model_against_itself(tmp_path):
    original = converted(network(), tmp_path / "source", "mlmodel")
    convert_file(original, ours := tmp_path / "out.onnx")
    assert "same file" in verify_model(ours, ours).notes[-1]
    swapped = verify_model(ours, original)
    assert (swapped.status, "name the original first" in swapped.notes[-1]) == ("unverified", True)


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Mul(x, zero) y = MatMul(a, m)",
        "a = Abs(x) b = Neg(a) c = Sqrt(b) y = MatMul(c, m)",
        "a = RandomNormalLike<dtype=11>(x) b = Cast<to=1>(a) y = Add(x, b)",
    ],
    ids=["zeros", "NaN", "random"],
)
def test_outputs_that_tell_nothing(nodes, tmp_path):
    text = f"g (float[2,4] x) => (y) {{ {nodes} }}"
    first, second = (
        save(text, tmp_path / name, zero=0.0, m=m) for name, m in {"a.onnx": W(4, 4), "b.onnx": -W(4, 4)}.items()
    )
    status, report = as_json("verify", first, second)
    assert (status, "every output is random, empty, NaN or next to zero" in report["notes"][-1]) == (
        4,
        True,
    )


@pytest.mark.parametrize(("scale", "status"), [(1, "passed"), (-1, "unverified")])
def test_a_saturated_output_is_judged_by_what_it_is_made_from(scale, status, tmp_path):
    text = "g (float[2,4] x) => (y) { a = MatMul(x, m) b = Sub(a, far) y = Sigmoid(b) }"
    first, second = (save(text, tmp_path / f"{i}.onnx", far=50.0, m=W(4, 4) * k) for i, k in enumerate((1, scale)))
    assert verify_model(first, second).status == status


def test_a_source_that_no_random_input_suits(tmp_path):
    source = save(
        "g (float[11,13] x, int64[2] to) => (float[A,B] y) { y = Reshape<allowzero=1>(x, to) }", tmp_path / "a.onnx"
    )
    target = save(
        "g (float[11,13] x, int64[2] to) => (float[A,B] y) { y = Reshape<allowzero=1>(x, to) }", tmp_path / "b.onnx"
    )
    found = verify_model(source, target)
    assert (found.status, "--data" in found.notes[-1]) == ("unverified", True)
    assert verify_model(source, target, data={"x": W(11, 13), "to": np.array([13, 11])})


def test_python_callers_are_warned(tmp_path):
    source = converted(network(), tmp_path / "source", "mlmodel")
    with pytest.warns(ConversionWarning, match="is written, but is unverified"):
        assert not convert_file(source, tmp_path / "out.onnx", verify=True).verification


def test_without_onnxruntime(tmp_path, monkeypatch):
    source, target = save(network(), tmp_path / "in.onnx"), tmp_path / "out.mlmodel"
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ConversionError, match=r"pip install 'model-convert\[verify\]'"):
        convert_file(source, target, verify=True)
    assert not target.exists()
    assert command(source, target, "--report", tmp_path / "page.html").exit_code == 0
    assert "needs onnxruntime" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("python", "message"), [("absent; echo", "cannot be started"), (sys.executable, "No module named 'mxnet'")]
)
def test_an_interpreter_without_mxnet(python, message, tmp_path):
    target = converted(network(), tmp_path / "target", "mxnet", input_shapes={"x": (1, 2, 8, 8)})
    with pytest.raises(ConversionError, match=message):
        verify_model(target.with_name("in.onnx"), target, mxnet_python=python)
