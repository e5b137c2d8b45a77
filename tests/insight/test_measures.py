"""The measures, the tolerances and float16."""

import math
import shlex

import numpy as np
import pytest
from support.onnx_cases import W
from support.verifying import as_json, command, converted, network, save

from convert import ConversionError, convert_file, verify_model

SHIFT = "g (float[2,3] x) => (y) { y = Add(x, s) }"
X = np.array([[1, 2, 4], [3, 2.9, 0]], np.float32)


@pytest.fixture
def pair(tmp_path):
    return save(SHIFT, tmp_path / "a.onnx", s=[0.0] * 3), save(SHIFT, tmp_path / "b.onnx", s=[0.0, 0.25, 0.0])


def test_the_measures(pair):
    (y,) = verify_model(*pair, data=X).outputs
    assert (y.max_abs_error, y.max_rel_error, y.top1_agreement) == (0.25, 0.25 / 4, 0.5)
    assert y.snr_db == pytest.approx(10 * math.log10((X**2).sum() / (2 * 0.25**2)))
    assert y.problem == "2 of 6 values are out of tolerance"


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--atol 0.26", 0),
        ("--atol 0.24", 3),
        ("--rtol 0.13", 0),
        ("--rtol 0.12", 3),
        ("--min-snr 24", 0),
        ("--min-snr 25", 3),
    ],
)
def test_a_tolerance_can_be_set(flags, status, pair, tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert command("verify", *pair, "--data", tmp_path / "x.npy", *flags.split()).exit_code == status


@pytest.mark.parametrize("bad", [{"atol": math.inf}, {"rtol": -1}, {"min_snr": math.nan}, {"seed": -1}, {"data": []}])
def test_a_bad_check(bad, pair):
    with pytest.raises(ConversionError, match=next(iter(bad))):
        verify_model(*pair, **bad)


def test_a_check_needs_a_verification(pair, tmp_path):
    with pytest.raises(ConversionError, match="--verify"):
        convert_file(pair[0], tmp_path / "out.mlmodel", atol=1)


def test_a_nan_on_one_side(tmp_path):
    source = save("g (float[8] x) => (y) { a = Abs(x) y = Sqrt(a) }", tmp_path / "a.onnx")
    status, report = as_json("verify", source, save("g (float[8] x) => (y) { y = Sqrt(x) }", tmp_path / "b.onnx"))
    assert (status, report["outputs"][0]["max_abs_error"]) == (3, "inf")


@pytest.mark.parametrize(
    ("to", "options", "basis"),
    [
        ("mlmodel", {}, "float32"),
        ("mlmodel", {"precision": "float16"}, "float16"),
        ("mlmodel", {"quantize": "int8"}, "8-bit weights"),
        ("mlmodel", {"quantize": "palette:6"}, "6-bit weights"),
        ("mlpackage", {}, "float16"),
        ("mlpackage", {"quantize": "int4", "min_ios": 18}, "4-bit weights"),
        ("mlpackage", {"quantize": "palette:4"}, "4-bit weights"),
        ("mlpackage", {"quantize": "palette:6", "min_ios": 18}, "6-bit weights"),
    ],
)
def test_the_tolerance_is_read_from_the_target(to, options, basis, tmp_path):
    text = "g (float[N,64] x) => (y) { a = MatMul(x, m) y = Relu(a) }"
    source = save(text, tmp_path / "in.onnx", m=W(64, 64))
    for name, weights, status in (("good", W(64, 64), "passed"), ("bad", W(64, 64).T, "different")):
        convert_file(save(text, tmp_path / f"{name}.onnx", m=weights), tmp_path / f"{name}.{to}", **options)
        found = verify_model(source, tmp_path / f"{name}.{to}")
        assert (found.status, found.tolerance.split(":")[0]) == (status, basis)


@pytest.mark.parametrize("names", [("square", "grow it", "root"), ("/a/Mul", "/a/Mul_1", "/a/Sqrt")])
def test_the_flags_that_are_named_mend_an_overflow(names, tmp_path):
    text = """g (float[4,8] x) => (y) {{
        a = MatMul(x, m) ["{}"] "b/0" = Mul(a, x) ["{}"] c = Abs("b/0") ["{}"] d = Sqrt(c) y = Neg(d)
    }}""".format(*names)
    source, target = save(text, tmp_path / "in.onnx", m=W(8, 8) * 20), tmp_path / "out.mlpackage"
    np.save(data := tmp_path / "x.npy", x := W(4, 8) * 100)
    status, report = as_json(source, target, "--verify", "--data", data)
    overflow = report["verification"]["overflow"]
    assert (status, overflow["tensor"], overflow["node"], overflow["keep_float32"]) == (3, "b/0", names[0], list(names))
    assert overflow["largest"] == pytest.approx(np.abs(x @ W(8, 8) * 20 * x).max(), rel=0.01)
    advice = command("verify", source, target, "--data", data).stdout.split("convert with ")[1].splitlines()[0]
    status, report = as_json(source, target, "--verify", "--data", data, *shlex.split(advice))
    assert (status, report["verification"]["overflow"]) == (0, None)


def test_a_model_that_amplifies_rounding_passes_and_still_shows_a_fault(tmp_path):
    text = "g (float[8,64] x) => (y) { [dense] a = MatMul(x, m) y = Sin(a) }"
    source = save(text, tmp_path / "in.onnx", m=W(64, 64) * 10)
    found = convert_file(source, tmp_path / "good.mlpackage", verify=True).verification
    assert (found.status, found.outputs[0].snr_db < 45, "rounded to float16" in found.notes[0]) == (
        "passed",
        True,
        True,
    )
    convert_file(save(text, tmp_path / "bad.onnx", m=W(64, 64) * 10.05), tmp_path / "bad.mlpackage")
    assert verify_model(source, tmp_path / "bad.mlpackage").status == "different"


def test_the_same_seed_gives_the_same_result(tmp_path):
    target = converted(network(), tmp_path / "target", "mlpackage")
    first, again, other = (verify_model(target.with_name("in.onnx"), target, seed=seed) for seed in (5, 5, 6))
    assert first == again != other


def test_a_fault_that_coarse_weights_would_hide(tmp_path):
    """The faulty branch adds little to the output."""
    text = "g (float[8,64] x) => (y) { a = MatMul(x, m) [side] b = MatMul(x, n) c = Tanh(b) y = Add(a, c) }"
    source = save(text, tmp_path / "in.onnx", m=W(64, 64) * 4, n=W(64, 64))
    for weights, status, node in ((W(64, 64), "passed", None), (W(64, 64).T, "unverified", "side")):
        written = save(text, tmp_path / "other.onnx", m=W(64, 64) * 4, n=weights)
        convert_file(written, tmp_path / "out.mlmodel", quantize="palette:4")
        found = verify_model(source, tmp_path / "out.mlmodel")
        assert (found.status, found.divergence and found.divergence.node) == (status, node)


def test_an_onnx_target_in_float16_without_weights(tmp_path):
    source = save("g (float[8,64] x) => (y) { a = Tanh(x) y = Transpose(a) }", tmp_path / "in.onnx")
    found = convert_file(source, tmp_path / "out.onnx", precision="float16", verify=True).verification
    assert (found.status, found.tolerance.split(":")[0]) == ("passed", "float16")
