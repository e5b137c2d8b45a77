"""What published models exposed, each cut down to a few nodes."""

import numpy as np
import pytest
from support.float16 import assert_close, float16_kinds
from support.onnx_cases import W, assert_converts, parse
from support.programs import Package, assert_program_converts, with_float16_rounding
from support.running import assert_same, run, to_onnx


def run_in_float16(model, feed):
    package = Package(model)
    return run(with_float16_rounding(package.path), feed)


def test_float16_does_not_change_the_length_of_an_output():
    """Piper rounds predicted durations up, and their sum is the length of the sound."""
    model = parse(
        """g (float[1,2] x) => (y) {
            h = MatMul(x, w) t = Softplus(h) whole = Ceil(t) total = ReduceSum<keepdims=0>(whole)
            n = Cast<to=7>(total) frames = Range(zero, n, one) y = Cast<to=1>(frames)
        }""",
        w=np.eye(2, dtype=np.float32),
        zero=0,
        one=1,
    )
    feed = {"x": [[40.001, 3]]}  # float16 rounds the first to 40
    assert_same(run_in_float16(model, feed), [np.arange(45)])


def test_float16_does_not_move_the_levels_of_dynamic_quantization():
    """In quantized MiniLM one level that flips in the first layer grows to a fifth of the output."""
    model = parse(
        """g (float[8,16] x) => (y) {
            h = MatMul(x, w) t = Tanh(h) q, scale, zero = DynamicQuantizeLinear(t) y = MatMulInteger(q, codes, zero)
        }""",
        w=W(16, 32),
        codes=W(32, 4, low=-60, high=60, dtype=np.int8),  # with all eight bits onnxruntime saturates on some CPUs
    )
    feed = {"x": W(8, 16)}
    assert_same(run_in_float16(model, feed), run(model, feed), 0, 0)


@pytest.mark.parametrize("shape", ["N,3", "N,3,2"])
def test_a_masked_copy_makes_no_empty_tensor(shape):
    """Piper copies the few values that lie outside a spline's interval: usually none."""
    model = parse(
        f"""g (float[{shape}] x) => (y) {{
            level = {"Identity(x)" if shape == "N,3" else "ReduceMax<keepdims=0>(x, last)"} mask = Greater(level, five)
            rows = NonZero(mask) points = Transpose(rows) picked = GatherND(x, points)
            rest = Neg(x) y = ScatterND(rest, points, picked)
        }}""",
        five=5.0,
        last=[-1],
    )
    x = W(*[4, 3, 2][: shape.count(",") + 1])
    assert "non_zero" not in assert_program_converts(model, {"x": x}, {"x": x[:3] * 20}).kinds()


def test_sizes_that_broadcast_stay_apart_from_both_sides():
    model = parse(
        """g (float[A] a, float[B] b) => (first, second, again) {
            both = Add(a, b) more = Mul(both, a) n = Shape(more) na = Shape(a) nb = Shape(b) m = Shape(both)
            first = Sub(n, na) second = Sub(n, nb) again = Sub(n, m)
        }"""
    )
    assert_converts(model, {"a": W(1), "b": W(5)}, {"a": W(4), "b": W(1)}, {"a": W(3), "b": W(3)})


def test_a_chain_of_unsqueezes_is_one_op():
    model = parse(
        "g (float[N,M] x) => (y) { a = Unsqueeze(x, p) b = Unsqueeze(a, q) y = Unsqueeze(b, r) }",
        p=[-1],
        q=[-2],
        r=[-4],
    )
    assert assert_program_converts(model, {"x": W(2, 3)}).kinds() == ["expand_dims"]


def test_global_pooling_comes_back_as_the_operator_that_onnxruntime_fuses():
    package = assert_program_converts(
        parse("g (float[1,3,H,W] x) => (y) { y = GlobalAveragePool(x) }"), {"x": W(1, 3, 4, 5)}
    )
    assert [node.op_type for node in to_onnx(package.path).graph.node] == ["GlobalAveragePool"]


def test_layers_that_ask_for_the_same_sizes_share_one_answer():
    """BERT exports work out the same target shape for the query, the key and the value."""
    heads = " ".join(
        f"{v}1 = {op}(x) {v}2 = Shape<end=2>({v}1) {v}3 = Concat<axis=0>({v}2, rest) {v} = Reshape({v}1, {v}3)"
        for v, op in zip("qkv", ("Relu", "Tanh", "Exp"), strict=True)
    )
    model = parse(f"g (float[N,S,6] x) => (q, k, v) {{ {heads} }}", rest=[2, 3])
    kinds = assert_program_converts(model, {"x": W(2, 4, 6)}, {"x": W(1, 7, 6)}).kinds()
    assert (kinds.count("shape"), kinds.count("concat")) == (1, 1)


def test_sizes_found_in_a_branch_are_not_used_outside_it():
    model = parse(
        """g (float[N,S] x, bool c) => (y) {
            inner = If<then_branch = t () => (a) { r = Relu(x) s = Shape(r) a = Neg(s) },
                       else_branch = e () => (b) { h = Tanh(x) u = Shape(h) b = Add(u, u) }>(c)
            outer = Shape(x) y = Add(inner, outer)
        }"""
    )
    assert_converts(model, {"x": W(2, 4), "c": True}, {"x": W(3, 5), "c": False})


def test_the_encoder_before_a_random_length_is_float16():
    """Piper draws its durations, so only the layers that predict them need float32."""
    model = parse(
        """g (float[1,2] x, float[1] spread) => (y) {
            code = Tanh(x) mean = MatMul(code, w) noise = RandomNormalLike(mean) jitter = Mul(noise, spread)
            t = Add(mean, jitter) whole = Ceil(t) total = ReduceSum<keepdims=0>(whole) n = Cast<to=7>(total)
            frames = Range(zero, n, one) column = Unsqueeze(frames, last) f = Cast<to=1>(column) y = Add(f, code)
        }""",
        zero=0,
        one=1,
        last=[1],
        w=np.float32([[9, 3], [1, -2]]),
    )
    package = assert_close(model, {"x": [[0.5, -1]], "spread": [0]})
    assert float16_kinds(package) == ["tanh"]
