"""No value hides behind a larger one, and whole numbers are compared exactly."""

import numpy as np
import pytest
from PIL import Image
from support.core_ml_proxy import on_a_mac
from support.onnx_cases import parse
from support.verifying import edit_spec, normal, save, verdict

from convert import convert_file, verify_model

PRECISIONS = [("mlmodel", {}), ("mlpackage", {}), ("mlpackage", {"quantize": "int8"})]


@pytest.mark.parametrize("masked", [1, 20, 39])
@pytest.mark.parametrize("mask", [-1e9, -1e4])
def test_a_mask_hides_no_logit(masked, mask, tmp_path):
    def model(scale):
        bias = np.where(np.arange(40) < masked, mask, 0).astype("f")
        return parse("g (float[1,16] x) => (y) { y = Gemm(x, w, b) }", w=normal(16, 40) * scale, b=bias)

    assert [verdict(model(1), model(scale), tmp_path).status for scale in (1, 1.01)] == ["passed", "different"]


def test_a_mask_that_moves_with_the_input_hides_no_logit(tmp_path):
    text = "g (float[32,32] x) => (y) { a = MatMul(x, w) m = Greater(x, t) y = Where(m, a, low) }"
    right, wrong = (parse(text, w=normal(32, 32) * scale, t=1.0, low=-1e9) for scale in (1, 1.01))
    assert verdict(right, wrong, tmp_path).status == "different"


@pytest.mark.parametrize(("to", "options"), PRECISIONS)
@pytest.mark.parametrize("order", ["0,1,2", "0,2,1"])
def test_boxes_hide_no_score(order, to, options, tmp_path):
    text = f"""g (float[1,16,100] x) => (y) {{
        a = Conv(x, w) b = Sigmoid(a) c = Mul(b, sizes) y = Transpose<perm=[{order}]>(c)
    }}"""
    right, wrong = (
        parse(text, w=normal(6, 16, 1) / 4, sizes=np.float32([640] * 4 + [1, last]).reshape(6, 1)) for last in (1, 0.8)
    )
    assert verdict(right, right, tmp_path, to, **options)
    assert verdict(right, wrong, tmp_path, to, **options).status == "different"


def test_one_quantity_hides_no_other(tmp_path):
    text = "g (float[1,8192] x) => (y) { y = Gemm(x, w, b) }"
    right, wrong = (
        parse(text, w=normal(8192, 3) * np.float32([0.1, 0.01, last]), b=[50.0, 5.0, 0.0]) for last in (0.002, 0.0024)
    )
    assert [verdict(right, other, tmp_path, "mlpackage").status for other in (right, wrong)] == ["passed", "different"]


def test_class_ids_in_bytes_are_not_pixels(tmp_path):
    text = "g (float[64,20] x) => (uint8[64] y) { a = ArgMax<axis=1, keepdims=0>(x) b = Add(a, s) y = Cast<to=2>(b) }"
    source, target = (save(text, tmp_path / f"{shift}.onnx", s=np.int64(shift)) for shift in (0, 1))
    (y,) = verify_model(source, target).outputs
    assert (y.passed, y.max_abs_error) == (False, 1)


def test_integers_beyond_a_float_are_compared_exactly(tmp_path):
    text = "g (int64[8] x) => (int64[8] y) { y = Add(x, s) }"
    source, target = (save(text, tmp_path / f"{shift}.onnx", s=np.int64(2**60 + shift)) for shift in (0, 1))
    assert verify_model(source, target).status == "different"


def test_a_fault_within_the_usual_float16_tolerance_does_not_pass(tmp_path):
    right, wrong = (parse("g (float[8,64] x) => (y) { y = MatMul(x, w) }", w=normal(64, 64) * k) for k in (1, 1.005))
    found = verdict(right, wrong, tmp_path, "mlpackage")
    assert (found.status, found.divergence.operator) == ("unverified", "MatMul")
    assert "more than rounding explains" in found.notes[0]


@pytest.mark.parametrize(("error", "status"), [(0, "passed"), (0.4, "different")])
def test_a_float16_grey_image_is_not_rounded_to_levels(error, status, tmp_path, monkeypatch):
    source = save("g (float[1,1,8,8] x) => (float[1,1,8,8] depth) { depth = Sigmoid(x) }", tmp_path / "in.onnx")
    convert_file(source, target := tmp_path / "out.mlpackage", image_output="depth")

    def make_float16(spec):
        image = spec.description.output[0].type.imageType
        image.colorSpace = image.GRAYSCALE_FLOAT16

    edit_spec(next(target.rglob("*.mlmodel")), make_float16)
    on_a_mac(monkeypatch, lambda x: {"depth": Image.fromarray(1 / (1 + np.exp(-x[0, 0])) + np.float32(error))})
    found = verify_model(source, target)
    assert (found.status, found.target_engine) == (status, "Core ML")
