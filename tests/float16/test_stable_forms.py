"""Forms that float16 or a device would get wrong are written as their stable twins."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from support.float16 import assert_close, float16_kinds, float32_kinds
from support.onnx_cases import W, parse
from support.programs import Package, assert_program_converts, with_float16_rounding
from support.running import assert_same, layer_kinds, run, to_onnx, to_spec

from convert import convert_file

LOWEST = np.finfo(np.float32).min
WIDE = np.float32([[0, 1, 25, 12], [-30, -25, -41, -28]])
NUMBERS = {"one": 1.0, "two": 2.0, "last": [-1], "axis": 1, "eps": 1e-9, "zero": 0.0, "lowest": LOWEST}


def model_of(body, inputs="float[2,4] x", outputs="y", **weights):
    return parse(f"g ({inputs}) => ({outputs}) {{ {body} }}", 23, **NUMBERS, **weights)


def assert_network_converts(model, feed):
    spec = to_spec(model)
    assert_same(run(to_onnx(spec), feed), run(model, feed))
    return spec


@pytest.mark.parametrize(
    "body",
    [
        "p = Softmax(x) y = Log(p)",
        "p = Softmax<axis=0>(x) t = Transpose(p) y = Log(t)",
        "p = Softmax(x) t = Add(p, eps) y = Log(t)",
        "p = Softmax(x) t = Clip(p, eps, one) y = Log(t)",
        "t = Abs(x) p = Sigmoid(t) y = Log(p)",
        "e = Exp(x) s = Add(one, e) y = Log(s)",
        "e = Exp(x) n = Neg(x) f = Exp(n) s = Add(e, f) y = Log(s)",
        "e = Exp(x) s = ReduceSum<keepdims=0>(e, last) y = Log(s)",
        "e = Exp(x) s = ReduceMean(e) y = Log(s)",
        "e = Exp(x) y = ReduceLogSum(e, last)",
    ],
)
def test_the_logarithm_of_exponentials_stays_in_float16(body):
    model = model_of(body)
    assert float32_kinds(assert_close(model, {"x": WIDE})) == []
    assert_network_converts(model, {"x": WIDE})


def test_a_logarithm_with_no_stable_form_is_float32():
    package = assert_close(model_of("e = Exp(x) s = CumSum(e, axis) y = Log(s)"), {"x": WIDE})
    assert float16_kinds(package) == []


def test_apples_log_softmax_is_mended(tmp_path):
    @mb.program([mb.TensorSpec((2, 4))], opset_version=ct.target.iOS16)
    def program(x):
        return mb.log(x=mb.softmax(x=x))

    ct.convert(program, minimum_deployment_target=ct.target.iOS16, skip_model_load=True).save(tmp_path / "a.mlpackage")
    convert_file(tmp_path / "a.mlpackage", tmp_path / "b.mlpackage")
    (got,) = run(with_float16_rounding(tmp_path / "b.mlpackage"), {"x": WIDE})
    probabilities = np.exp(WIDE) / np.exp(WIDE).sum(1, keepdims=True)
    np.testing.assert_allclose(got, np.log(probabilities), atol=0.02)


@pytest.mark.parametrize("body", ["y = Softplus(x)", "y = Mish(x)"])
def test_softplus_sees_no_positive_number(body):
    (softplus,) = assert_close(model_of(body), {"x": WIDE}).ops("softplus")
    assert (softplus.x.op.x.op.op_type, softplus.x.op.y.val) == ("abs", -1)
    layers = assert_network_converts(model_of(body), {"x": WIDE}).neuralNetwork.layers
    position = next(i for i, layer in enumerate(layers) if layer.activation.HasField("softplus"))
    assert layers[position - 1].multiply.alpha == -1


def test_a_harmless_softplus_costs_nothing():
    assert Package(model_of("t = Tanh(x) y = Softplus(t)")).kinds().count("relu") == 0
    assert Package(model_of("y = Softplus(x)"), precision="float32").kinds() == ["softplus"]


@pytest.mark.parametrize("body", ["y = ReduceLogSumExp<keepdims=0>(x, last)", "y = ReduceLogSumExp(x)"])
def test_log_sum_exp_is_shifted_even_by_infinities(body):
    feed = {"x": np.float32([[-np.inf] * 4, [100, 99, -np.inf, 3]])}
    (reduction,) = assert_program_converts(model_of(body), feed).ops("reduce_log_sum_exp")
    assert reduction.x.op.op_type == "sub"
    assert "reduceMax" in layer_kinds(assert_network_converts(model_of(body), feed))


def test_a_shifted_log_sum_exp_is_not_shifted_again():
    model = model_of("m = ReduceMax(x, last) s = Sub(x, m) y = ReduceLogSumExp(s, last)")
    assert Package(model).kinds().count("reduce_max") == 1


CAUSAL = np.triu(np.full((3, 3), LOWEST), 1)
KEEP = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 1]])
PADDING = "f = Cast<to=1>(keep) h = Sub(one, f) mask = Mul(h, lowest)"


@pytest.mark.parametrize(
    ("masking", "outputs"),
    [
        (f"{PADDING} s = Add(x, mask)", "y"),
        (f"{PADDING} s = Add(x, mask)", "y, mask"),
        ("b = Cast<to=9>(keep) s = Where(b, x, lowest)", "y"),
        ("f = Cast<to=1>(keep) h = Sub(one, f) mask = Mul(h, billion) s = Sub(x, mask)", "y"),
        (f"{PADDING} t = Add(x, causal) s = Add(mask, t)", "y"),
    ],
)
def test_masks_fit_float16_and_hide_whole_rows_as_before(masking, outputs):
    model = model_of(f"{masking} y = Softmax(s)", "float[3,3] x, int64[3,3] keep", outputs, causal=CAUSAL, billion=1e9)
    feed = {"x": W(3, 3), "keep": KEEP}
    assert "softmax" in float16_kinds(assert_close(model, feed))
    layers = assert_network_converts(model, feed).neuralNetwork.layers
    numbers = [n for layer in layers for n in (layer.multiply.alpha, *layer.loadConstantND.data.floatValue)]
    assert sum(abs(number) > 65504 for number in numbers) == outputs.count("mask")


def test_a_large_temperature_is_no_mask():
    model, feed = model_of("s = Mul(x, cold) y = Softmax(s)", cold=-1e6), {"x": W(2, 4) * 1e-6}
    assert_close(model, feed)
    assert_network_converts(model, feed)


VARIANCE = "s = Pow(x, two) m = ReduceMean(s, last) v = Add(m, small)"


@pytest.mark.parametrize(
    "body",
    [
        f"{VARIANCE} r = Sqrt(v) y = Div(x, r)",
        f"{VARIANCE} r = Sqrt(v) i = Div(one, r) n = Mul(x, i) y = Mul(gain, n)",
        f"{VARIANCE} r = Sqrt(v) i = Reciprocal(r) y = Mul(i, x)",
        "y = RMSNormalization(x, gain)",
        "y = RMSNormalization<axis=0, epsilon=0.1>(x, gain)",
    ],
)
def test_an_rms_norm_stays_in_float16(body):
    x = W(2, 4) * np.float32([[20000], [0.002]])
    assert float32_kinds(assert_close(model_of(body, small=1e-5, gain=W(4)), {"x": x})) == []


def test_a_norm_of_another_tensor_is_no_rms_norm():
    model = model_of(f"{VARIANCE} r = Sqrt(v) n = Sin(x) y = Div(n, r)", small=1e-5)
    assert "layer_norm" not in assert_close(model, {"x": W(2, 4)}).kinds()


def test_scores_are_scaled_before_they_can_overflow():
    model = model_of("k = Transpose(x) p = MatMul(x, k) s = Div(p, root) y = Softmax(s)", "float[2,64] x", root=8.0)
    x = np.float32([[40], [-40]]) + W(2, 64)
    assert float32_kinds(assert_close(model, {"x": x})) == []
    assert_network_converts(model, {"x": x})


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("s = Add(x, bias) y = Softmax(s)", [[70312, 81250, 0, 1]] * 2),
        ("s = Add(x, mask) t = Mul(s, warm) y = Softmax(t)", W(2, 4)),
    ],
)
def test_a_clamp_must_not_change_the_result(body, x):
    weights = {"bias": np.float32([-70311.5, -81249, 0, 0]), "mask": np.float32([0, LOWEST, 0, 0]), "warm": 1e-4}
    model, feed = model_of(body, **weights), {"x": np.float32(x)}
    assert_close(model, feed)
    assert_network_converts(model, feed)


def test_a_mask_that_is_scattered_and_divided():
    body = "m = ScatterND(x, row, hidden) s = Div(m, two) y = Softmax<axis=0>(s)"
    model = model_of(body, row=[[1]], hidden=np.full((1, 4), LOWEST))
    assert float32_kinds(assert_close(model, {"x": W(2, 4)})) == []


@pytest.mark.parametrize("min_ios", [16, 18])
@pytest.mark.parametrize(
    "body",
    [
        "k = Transpose<perm=[0, 1, 3, 2]>(x) p = MatMul(x, k) s = Add(p, mask) w = Softmax(s) y = MatMul(w, x)",
        "y = Attention(x, x, x, mask)",
    ],
)
def test_a_given_mask_may_hide_a_whole_row(body, min_ios):
    model, x = model_of(body, "float[1,1,3,4] x, float[3,3] mask"), W(1, 1, 3, 4)
    feed = {"x": x, "mask": np.where(KEEP, 0, LOWEST).astype("f")}
    package = Package(model, min_ios=min_ios)
    (got,), (expected,) = run(with_float16_rounding(package.path), feed), run(model, feed)
    assert np.isfinite(got).all()
    assert_same([got[:, :, ::2]], [expected[:, :, ::2]], 5e-3, 5e-3)
    assert float32_kinds(package) == []
