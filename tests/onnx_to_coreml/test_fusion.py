"""Spelled-out operators become one op, and near misses do not."""

import numpy as np
import pytest
from support.onnx_cases import W, parse
from support.programs import assert_program_converts

WEIGHTS = {
    **{"one": 1.0, "two": 2.0, "three": 3.0, "half": 0.5, "root2": 2**0.5, "eps": 1e-3, "last": [-1], "middle": [1]},
    **{"cubic": 0.044715, "slope": (2 / np.pi) ** 0.5, "gamma": W(4), "beta": W(4) + 1, "variance": W(4, low=0.5)},
    **{"dense": W(4, 4), "kernel": W(4, 4, 3), "planes": W(4, 1), "mask": W(4, 4) * 9},
    **{"sides": [0, 0, 1, 0, 0, 2], "swap": [0, 0, 0, 1, 0, 0]},
}
NORM = """m = ReduceMean(x, {0}) c = Sub(x, m) s = Pow(c, two) v = ReduceMean(s, {1}) e = Add(v, eps) d = Sqrt(e)
    n = Div(c, d) k = Mul(n, gamma) y = Add(k, beta)"""
GELU = "a = Div(x, {0}) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)"
TANH_GELU = """a = Pow(x, three) b = Mul(a, {0}) c = Add(x, b) d = Mul(c, slope) e = Tanh(d) f = Add(e, one)
    h = Mul(x, half) y = Mul(h, f)"""
ATTENTION = """k = Transpose<perm=[0, 2, 1]>(x) s = MatMul(x, k) t = Div(s, {0}) u = Add(t, mask)
    p = Softmax<axis={1}>(u) y = MatMul(p, x)"""


def kinds(body, outputs="y", shape="N,4,4", **options):
    model = parse(f"g (float[{shape}] x) => ({outputs}) {{ {body} }}", **WEIGHTS)
    return assert_program_converts(model, {"x": W(2, 4, 4) * 3}, **options).kinds()


@pytest.mark.parametrize(
    ("body", "op"),
    [
        (NORM.format("last", "last"), "layer_norm"),
        (GELU.format("root2"), "gelu"),
        (TANH_GELU.format("cubic"), "gelu"),
        ("s = Sigmoid(x) y = Mul(s, x)", "silu"),
        ("p = MatMul(x, dense) y = Add(beta, p)", "linear"),
        ("c = Conv(x, kernel) y = BatchNormalization(c, gamma, beta, gamma, variance)", "conv"),
        ("c = ConvTranspose<group=2>(x, kernel) y = Mul(c, two)", "conv_transpose"),
        ("p = Pad(x, sides) c = Conv<pads=[1, 0]>(p, kernel, beta) y = Add(c, planes)", "conv"),
        (ATTENTION.format("two", -1), "scaled_dot_product_attention"),
    ],
)
def test_one_op(body, op):
    assert kinds(body, min_ios=18) == [op]


@pytest.mark.parametrize(
    ("body", "op"),
    [
        (NORM.format("last", "middle"), "layer_norm"),
        (GELU.format("two"), "gelu"),
        (TANH_GELU.format("half"), "gelu"),
        ("s = Sigmoid(x) n = Neg(x) y = Mul(s, n)", "silu"),
        (ATTENTION.format("two", 1), "scaled_dot_product_attention"),
    ],
)
def test_a_near_miss(body, op):
    assert op not in kinds(body, min_ios=18)


@pytest.mark.parametrize("pad", ['Pad<mode="edge">(x, sides)', "Pad(x, sides, one)", "Pad(x, swap)"])
def test_padding_that_a_convolution_cannot_do(pad):
    assert len(kinds(f"p = {pad} y = Conv(p, kernel)")) > 1


def test_a_result_that_is_also_used_elsewhere_is_kept():
    assert kinds("c = Conv(x, kernel) y = Mul(c, planes)", "y, c") == ["conv", "mul"]


def test_attention_needs_ios_18_and_keeps_an_unusual_scale():
    assert "softmax" in kinds(ATTENTION.format("two", -1), min_ios=17)
    assert kinds(ATTENTION.format("three", -1), min_ios=18) == ["mul", "scaled_dot_product_attention"]


def test_a_norm_over_a_dynamic_axis():
    assert kinds(NORM.format("last", "last"), shape="N,4,W")[0] == "layer_norm"


def test_a_bidirectional_lstm_as_pytorch_exports_it():
    model = parse(
        """g (float[5,2,3] x) => (y) {
            h = LSTM<direction="bidirectional", hidden_size=4>(x, w, r)
            t = Transpose<perm=[0, 2, 1, 3]>(h) y = Reshape(t, shape)
        }""",
        w=W(2, 16, 3),
        r=W(2, 16, 4),
        shape=[0, 0, -1],
    )
    assert assert_program_converts(model, {"x": W(5, 2, 3)}).kinds() == ["lstm"]


def test_attention_with_a_mask_whose_sizes_are_its_own():
    model = parse(f"g (float[N,S,4] x, float[B,1,T] mask) => (y) {{ {ATTENTION.format('two', -1)} }}", two=2.0)
    package = assert_program_converts(model, {"x": W(2, 5, 4), "mask": W(2, 1, 5)}, min_ios=18)
    assert package.kinds() == ["scaled_dot_product_attention"]
