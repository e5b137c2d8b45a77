"""`--calibrate`: the result is run with float16's rounding, against onnxruntime on the source."""

import numpy as np
import onnx
import pytest
from PIL import Image
from support.float16 import assert_close, float16_kinds, float32_kinds, run_strictly
from support.onnx_cases import W, parse
from support.programs import Package, with_float16_rounding
from support.running import assert_same, run

from convert import ConversionError, ConversionWarning, convert_file, convert_onnx
from convert.calibration.search import least_needed
from convert.calibration.wording import describe

X = W(2, 4, low=0.5)
WEIGHTS = {"big": 1000.0, "tiny": 1e-4, "w": W(4, 4), "up": W(4, 4, low=0.5) * 200, "shift": 4096.0}
WEIGHTS["down"] = W(4, 4, low=0.5) * 1e-5
# Each is lost in float16, with the ops that have to be float32.
FAULTS = {
    "overflow": ("a = Mul(h, big) b = MatMul(a, up) t = Sqrt(b)", ["linear", "sqrt"]),
    "underflow": ("a = Mul(h, tiny) b = MatMul(a, down) c = Sqrt(b) t = Div(c, tiny)", ["linear", "sqrt"]),
    "0/0": ("a = Mul(h, tiny) n = Mul(a, tiny) d = Mul(a, a) t = Div(n, d)", ["mul", "mul", "real_div"]),
    "cancellation": ("a = Add(h, shift) b = Abs(a) t = Sub(b, shift)", ["add", "abs", "sub"]),
}


def model_with(body, opset=20):
    return parse(f"g (float[2,4] x) => (y) {{ h = Sigmoid(x) {body} y = MatMul(t, w) }}", opset, **WEIGHTS)


def is_lost(got, model):
    return not np.allclose(got[0], run(model, {"x": X})[0], 0.02, 0.02)


def saved(model, folder):
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_package_keeps_the_least_that_restores_it(fault):
    body, needed = FAULTS[fault]
    model = model_with(body)
    default = Package(model)
    assert is_lost(run(with_float16_rounding(default.path), {"x": X}), model)
    assert float32_kinds(assert_close(model, {"x": X}, calibrate={"x": X})) == needed


@pytest.mark.parametrize("fault", FAULTS)
def test_an_onnx_target(fault):
    model = model_with(FAULTS[fault][0])
    plain, calibrated = (convert_onnx(model, "onnx", precision="float16", calibrate=x).whole() for x in (None, X))
    assert is_lost(run_strictly(plain, {"x": X}), model)
    assert_same(run_strictly(calibrated, {"x": X}), run(model, {"x": X}), 5e-3, 5e-3)


def test_a_sound_model_keeps_nothing(tmp_path):
    done = convert_file(saved(model_with("t = Tanh(h)"), tmp_path), tmp_path / "t.mlpackage", calibrate=X)
    assert done.summary == ("calibration on 1 sample keeps no more nodes in float32",)


def test_every_sample_counts_and_the_summary_names_the_nodes(tmp_path):
    body = "[grow] a = Exp(x) [root] b = Sqrt(a) n = Neg(x) [other] c = Exp(n) [last] d = Sqrt(c) y = Add(b, d)"
    source = saved(parse(f"g (float[2,4] x) => (y) {{ {body} }}"), tmp_path)
    (tmp_path / "samples").mkdir()
    for number, x in enumerate([0, 14, -14]):
        np.save(tmp_path / "samples" / f"{number}.npy", np.full((2, 4), x, "f"))
    samples = tmp_path / "samples"
    done = convert_file(source, tmp_path / "t.mlpackage", calibrate=samples, verify=True, data=samples)
    assert done.summary == (
        "calibration on 3 samples keeps 4 of 6 float16 nodes in float32: 'grow' 'root' 'other' 'last'",
    )
    assert done.verification.status == "passed"


def test_an_overflow_inside_a_decomposed_node():
    model, x = parse("g (float[2] x) => (y) { a = Relu(x) y = Mean(a, x) }"), np.float32([40000, 1])
    assert float16_kinds(assert_close(model, {"x": x}, calibrate=x)) == ["relu"]


def test_a_model_with_fused_attention():
    body = """k = Transpose<perm=[0, 2, 1]>(x) s = MatMul(x, k) p = Softmax(s) a = MatMul(p, x)
        e = Exp(a) y = Sqrt(e)"""
    x = W(1, 3, 4) * 0.1 + np.float32([12, 0, 0, 0])
    package = assert_close(parse(f"g (float[1,3,4] x) => (y) {{ {body} }}"), {"x": x}, 1e-2, calibrate=x, min_ios=18)
    assert {"exp", "sqrt"} <= set(float32_kinds(package))


def test_a_float16_source_is_judged_by_its_result_in_float32():
    model = parse("g (float16[1] x) => (y) { e = Exp(x) r = Sqrt(e) y = Neg(r) }")
    assert float32_kinds(Package(model, calibrate=np.float16([12]))) == ["exp", "sqrt"]


def test_random_numbers_are_the_same_in_every_trial():
    body = "r = RandomUniformLike(x) a = Add(x, r) e = Exp(a) y = Sqrt(e)"
    package = Package(parse(f"g (float[2,4] x) => (y) {{ {body} }}"), calibrate=X * 0 + 12)
    assert {"exp", "sqrt"} <= set(float32_kinds(package))
    assert "random_uniform" in float16_kinds(package)


def test_an_image_is_scaled_as_the_options_say(tmp_path):
    model = parse("g (float[1,3,4,4] x) => (y) { e = Exp(x) y = Sqrt(e) }")
    Image.new("RGB", (4, 4), "white").save(path := tmp_path / "white.png")
    assert float32_kinds(Package(model, image="x", mean=0, std=1, calibrate=path)).count("exp") == 0
    assert float32_kinds(Package(model, image="x", mean=0, std=0.08, calibrate=path)).count("exp") == 1


def test_ports_that_cannot_hold_the_samples_get_a_warning():
    with pytest.warns(ConversionWarning, match="'y' passes 65504 in the samples"):
        Package(parse("g (float[2,4] x) => (y) { y = Exp(x) }"), calibrate=X + 12, io_precision="float16")


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("onnx", {"calibrate": X}, "computes in float16"),
        ("mlpackage", {"calibrate": X, "precision": "float32"}, "computes in float16"),
        ("mlmodel", {"calibrate": X}, "is for .mlpackage and .onnx targets"),
        ("mlpackage", {"calibrate": "absent.npz"}, "absent.npz"),
        ("mlpackage", {"calibrate": []}, "at least one sample"),
        ("mlpackage", {"calibrate": W(3, 3)}, "has the shape"),
    ],
)
def test_errors(to, options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(model_with("t = Tanh(h)"), to, **options)


def test_a_sample_that_does_not_run_is_named():
    model = parse("g (int64[1] i) => (y) { r = Gather(w, i) y = Tanh(r) }", w=W(4, 4))
    with pytest.raises(ConversionError, match="on sample 2, as it does not run"):
        convert_onnx(model, "mlpackage", calibrate=[{"i": [0]}, {"i": [9]}])


def test_the_search_needs_few_trials():
    trials = []
    needed = least_needed([range(2000)], lambda kept: trials.append(1) or kept >= {7, 8, 1500})
    assert needed == {7, 8, 1500}
    assert len(trials) < 60


def test_a_module_that_is_kept_whole_is_one_pattern():
    names = [*(f"/net/head/{n}" for n in "abcd"), "/net/body/a", "/net/body/b"]
    assert describe(names[:5], names, 2)[0].endswith("float32: '/net/head/*' '/net/body/a'")


@pytest.mark.parametrize(
    "body",
    [
        "a = Mul(h, tiny) y = MatMul(a, down)",
        "a = Add(h, shift) b = Abs(a) c = Sub(b, shift) d = Mul(c, tiny) y = Concat<axis=1>(d, h)",
    ],
)
def test_a_faint_output_or_channel_counts(body):
    model = parse(f"g (float[2,4] x) => (y) {{ h = Sigmoid(x) {body} }}", **WEIGHTS)
    package = Package(model, calibrate=X)
    assert_same(run(with_float16_rounding(package.path), {"x": X}), run(model, {"x": X}), 2e-2, 0)
