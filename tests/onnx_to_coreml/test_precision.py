"""The float16 default, run with float16's rounding and overflow, against onnxruntime in float32."""

import numpy as np
import pytest
from coremltools.converters.mil.mil import types
from support.onnx_cases import W, parse
from support.programs import Package, with_float16_rounding
from support.running import FIXTURES, assert_same, run

LOWEST = np.finfo(np.float32).min


def assert_close(model, feed, tolerance=5e-3, **options):
    package = Package(model, **options)
    assert_same(run(with_float16_rounding(package.path), feed), run(model, feed), tolerance, tolerance)
    return package


def float16_kinds(package):
    return [op.op_type for op in package.ops() if op.outputs[0].dtype == types.fp16 and op.op_type != "cast"]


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
