"""The float16 default, run with float16's rounding and overflow, against onnxruntime in float32."""

import numpy as np
import pytest
from coremltools.converters.mil.mil import types
from support.float16 import assert_close, float16_kinds, float32_kinds
from support.onnx_cases import W, parse
from support.programs import Package, with_float16_rounding
from support.running import FIXTURES, assert_same, run

from convert import ConversionError

LOWEST = np.finfo(np.float32).min


def test_the_simulation_overflows():
    package = Package(parse("g (float[1] x) => (y) { y = Exp(x) }"))
    assert run(with_float16_rounding(package.path), {"x": [12]}) == [np.inf]


def test_a_trained_model_computes_in_float16_behind_a_float32_interface():
    samples, package = np.load(FIXTURES / "shapes.npz"), Package(FIXTURES / "shapes.onnx")
    got = run(with_float16_rounding(package.path), {"image": samples["images"]})
    assert_same(got[:1], [samples["probabilities"]], 0, 1e-2)
    assert "conv" in float16_kinds(package)
    assert package.program["main"].inputs["image"].dtype == package.program["main"].outputs[0].dtype == types.fp32


@pytest.mark.parametrize(
    "masking",
    [
        "f = Cast<to=1>(keep) hidden = Sub(one, f) mask = Mul(hidden, lowest) s = Add(x, mask)",
        "b = Cast<to=9>(keep) s = Where(b, x, lowest)",
        "s = Add(x, causal)",
    ],
)
def test_attention_masks(masking):
    causal = np.triu(np.full((3, 3), LOWEST), 1)
    model = parse(
        f"g (float[3,3] x, int64[3] keep) => (y) {{ {masking} y = Softmax(s) }}", one=1.0, lowest=LOWEST, causal=causal
    )
    assert "softmax" in float16_kinds(assert_close(model, {"x": W(3, 3), "keep": [1, 1, 0]}))


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("y = Add(x, lowest)", W(3)),
        ("t = Mul(x, large) y = Div(t, large)", W(3)),
        ("t = Mul(x, tiny) y = Div(t, tiny)", W(3)),
        ("t = Max(x, tiny) y = Log(t)", W(3)),
        ("s = Mul(x, x) m = ReduceMean(s) e = Add(m, eps) r = Sqrt(e) y = Div(x, r)", W(3) * 2000),
        ("s = Pow(x, two) m = ReduceSum(s) r = Sqrt(m) y = Div(x, r)", W(3) * 2000),
        ("y = LpNormalization(x)", W(3) * 2000),
        ("y = RMSNormalization(x, scale)", W(3) * 2000),
    ],
)
def test_numbers_outside_float16(body, x):
    weights = {"lowest": LOWEST, "large": 1e7, "tiny": 1e-12, "eps": 1e-6, "two": 2.0, "scale": W(3)}
    assert_close(parse(f"g (float[3] x) => (y) {{ {body} }}", 23, **weights), {"x": x})


def test_indices_and_sizes_stay_exact():
    model = parse(
        """g (float[N] x, int64[2] ids, float[1] position) => (rows, part, picked) {
            rows = Gather(table, ids)
            n = Shape(x) f = Cast<to=1>(n) h = Mul(f, half) c = Ceil(h) start = Cast<to=7>(c) part = Slice(x, start, n)
            p = Add(position, half) i = Cast<to=7>(p) picked = Gather(table, i)
        }""",
        table=W(5000),
        half=0.5,
    )
    assert_close(model, {"x": W(4099), "ids": [4097, 2049], "position": [4098.6]}, 1e-3)


@pytest.mark.parametrize(
    ("kept", "expected"), [([], ["sin", "cos", "sin"]), (["Sin"], ["cos"]), (["last", "Cos"], ["sin"])]
)
def test_keep_float32(kept, expected):
    model = parse("g (float[3] x) => (y) { a = Sin(x) b = Cos(a) [last] y = Sin(b) }")
    assert float16_kinds(assert_close(model, {"x": W(3)}, keep_float32=kept)) == expected


def test_a_kept_node_is_float32_in_all_its_parts():
    model = parse("g (float[3] x) => (y) { a = Mish(x) y = Cos(a) }")
    assert float16_kinds(assert_close(model, {"x": W(3)}, keep_float32=["Mish"])) == ["cos"]


def test_rotary_angles_are_float32_and_the_rotation_is_not():
    model = parse(
        """g (float[2,4] x, int64[2,1] position) => (y) {
            p = Cast<to=1>(position) half = MatMul(p, rates) angle = Concat<axis=1>(half, half)
            c = Cos(angle) y = Mul(x, c)
        }""",
        rates=np.float32([[1, 0.37]]),
    )
    assert float16_kinds(assert_close(model, {"x": W(2, 4), "position": [[3001], [8191]]})) == ["mul"]


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("t = CumSum(x, last) a = Mul(t, turn) y = Sin(a)", W(1, 64, low=0.5) * 30),
        ("t = Transpose(x) a = Mul(t, rates) y = Cos(a)", W(1, 64) * 1000),
    ],
)
def test_angles_that_grow(body, x):
    assert_close(parse(f"g (float[1,64] x) => (y) {{ {body} }}", last=1, turn=6.283, rates=W(8)), {"x": x})


def test_a_periodic_activation_stays_in_float16():
    model = parse("g (float[1,4,8] x) => (y) { a = Mul(x, alpha) s = Sin(a) y = Add(x, s) }", alpha=W(4, 1))
    assert float32_kinds(assert_close(model, {"x": W(1, 4, 8)})) == []


FREQUENCIES = np.exp(-2j * np.pi * np.outer(np.arange(1, 32), np.arange(64)) / 64)[:, None]
BY_CONVOLUTION = "r = Conv<strides=[32]>(x, cosines) i = Conv<strides=[32]>(x, sines)"
BY_STFT = """u = Transpose<perm=[0, 2, 1]>(x) f = STFT(u, hop, window) z = Transpose<perm=[0, 2, 1, 3]>(f)
    c = Slice(z, first, past, bins) r = Gather<axis=3>(c, real) i = Gather<axis=3>(c, imaginary)"""


@pytest.mark.parametrize("transform", [BY_CONVOLUTION, BY_STFT])
@pytest.mark.parametrize(
    "ending", ["a = Mul(r, r) b = Pow(i, two) p = Add(a, b) m = MatMul(mel, p) y = Log(m)", "q = Div(i, r) y = Atan(q)"]
)
def test_the_faint_bins_of_a_spectrum(transform, ending):
    weights = {"cosines": FREQUENCIES.real.astype("f"), "sines": FREQUENCIES.imag.astype("f"), "two": 2.0}
    weights |= {"mel": np.eye(31, dtype="f"), "hop": 32, "window": np.ones(64, "f"), "real": 0, "imaginary": 1}
    model = parse(f"g (float[1,1,96] x) => (y) {{ {transform} {ending} }}", first=[1], past=[32], bins=[1], **weights)
    tone = 20 * np.sin(np.arange(96) * np.pi / 8 + 1) + W(1, 1, 96) * 0.02
    assert_close(model, {"x": tone}, 2e-2)


def test_sampling_coordinates():
    model = parse(
        "g (float[1,1,512,512] x, float[1,4,4,2] flow) => (y) { p = Mul(flow, k) y = GridSample(x, p) }", k=0.9
    )
    assert_close(model, {"x": W(1, 1, 512, 512), "flow": W(1, 4, 4, 2)})


def test_a_comparison_of_float16_results_needs_no_float32():
    package = Package(parse("g (float[3] x) => (y) { p = Softmax(x) n = IsNaN(p) y = Where(n, x, p) }"))
    assert package.ops("not_equal")[0].x.dtype == types.fp16


def test_a_tiny_epsilon_takes_only_its_own_division_to_float32():
    model = parse("g (float[3] x) => (y) { a = Abs(x) e = Add(a, eps) n = Div(x, e) y = Add(n, x) }", eps=1e-12)
    assert float32_kinds(assert_close(model, {"x": [0, 1, -2]})) == ["add", "real_div"]


def test_a_rotation_by_whole_positions_is_float16():
    model = parse(
        """g (float[1,1,2,4] x, int64[1,2,1] position) => (y) {
            p = Cast<to=1>(position) angle = Mul(p, rates) c = Cos(angle) s = Sin(angle) y = RotaryEmbedding(x, c, s)
        }""",
        23,
        rates=np.float32([1, 0.37]),
    )
    package = assert_close(model, {"x": W(1, 1, 2, 4), "position": [[[3001], [8191]]]})
    assert float32_kinds(package) == ["mul", "cos", "sin"]


def test_a_pattern_keeps_a_module():
    model = parse("g (float[3] x) => (y) { a = Sin(x) b = Cos(a) y = Tanh(b) }")
    for node, name in zip(model.graph.node, ["/net/head/a", "/net/head/b", "/net/tail/c"], strict=True):
        node.name = name
    assert float16_kinds(assert_close(model, {"x": W(3)}, keep_float32="*/head/*")) == ["tanh"]
    with pytest.raises(ConversionError, match="no operator type or node '/head/\\*'"):
        Package(model, keep_float32="/head/*")


def test_weights_by_a_distance_that_may_be_zero():
    body = """d = Max(x, floor) w = Reciprocal(d) t = Mul(w, values) total = ReduceSum(t) norm = ReduceSum(w)
        mean = Div(total, norm) y = Tanh(mean)"""
    model = parse(f"g (float[3] x) => (y) {{ {body} }}", floor=1e-6, values=W(3))
    assert float16_kinds(assert_close(model, {"x": [0, 1, 2]})) == ["maximum", "tanh"]
