import numpy as np
import pytest
from support.onnx_cases import W, assert_converts, parse
from support.running import assert_same, layer_kinds, run, to_onnx, to_spec

from convert import ConversionError, ConversionWarning


def test_nested_ifs():
    model = parse(
        """g (float[N] x, bool c, bool d) => (y, z) {
            y, z = If<
                then_branch = t () => (a, b) {
                    a = If<then_branch = tt () => (p) { p = Add(x, w) },
                           else_branch = te () => (q) { q = Identity(w) }>(d)
                    b = Identity(x)
                },
                else_branch = e () => (a, b) { a = Mul(x, w) b = Concat<axis=0>(a, a) }
            >(c)
        }""",
        w=W(1),
    )
    feeds = [{"x": W(3), "c": c, "d": d} for c in (True, False) for d in (True, False)]
    assert "branch" in layer_kinds(assert_converts(model, *feeds))


def test_branches_of_different_rank_ask_for_pinned_sizes():
    model = parse(
        """g (float[2,N] x) => (y) {
            width = Shape<start=1>(x) c = Equal(width, one)
            [choice] t = If<then_branch = t () => (a) { a = Squeeze(x, one) },
                            else_branch = e () => (b) { b = Identity(x) }>(c)
            u = Identity(t) y = Softmax(u)
        }""",
        one=[1],
    )
    with pytest.raises(ConversionError, match=r"(?s)^1 node.*'choice'.*--input-shape"):
        to_spec(model)
    assert_converts(model, {"x": W(2, 1)}, input_shapes={"x": (2, 1)})


def test_a_branch_that_cannot_run_at_the_pinned_sizes_gives_nan():
    model = parse(
        """g (float[1,N] x, bool c) => (y) {
            y = If<then_branch = t () => (a) { a = MatMul(x, w3) },
                   else_branch = e () => (b) { [other] b = MatMul(x, w4) }>(c)
        }""",
        w3=W(3, 2),
        w4=W(4, 2),
    )
    with pytest.warns(ConversionWarning, match="else branch .* cannot run .*'other'"):
        spec = assert_converts(model, {"x": W(1, 3), "c": True}, input_shapes={"x": (1, 3)})
    assert np.isnan(run(to_onnx(spec), {"x": W(1, 3), "c": False})).all()


LOOP = """g (float[N] x, int64 count, bool start) => (p, q, rows) {{
    ones = Exp(x)
    p, q, rows = Loop<body = b (int64 i, bool go, float[N] u, float[N] v)
            => (bool again, float[N] v2, float[N] sum, float[N] row) {{
        step = Cast<to=1>(i) v2 = Identity(v) sum = Add(u, v) row = Mul(sum, step)
        largest = ReduceMax<keepdims=0>(sum) again = {condition}
    }}>({trips}, start, x, ones)
}}"""


@pytest.mark.parametrize("trips", ["count", "four", "endless", '""'])
def test_loops_with_swapped_values_and_scan_outputs(trips):
    model = parse(LOOP.format(trips=trips, condition="Less(largest, limit)"), four=4, endless=2**63 - 1, limit=30.0)
    feeds = [{"x": W(size), "count": count, "start": True} for size, count in ((2, 1), (3, 3), (3, 50))]
    assert "loop" in layer_kinds(assert_converts(model, *feeds))


@pytest.mark.parametrize(("trips", "start"), [("count", True), ("none", True), ("four", False)])
def test_a_loop_that_never_runs(trips, start):
    model = parse(LOOP.format(trips=trips, condition="Identity(go)"), four=4, none=0)
    p, q, rows = run(to_onnx(to_spec(model)), {"x": W(2), "count": 0, "start": start})
    assert_same([p, q], [W(2), np.exp(W(2))])
    assert len(rows) == 0


def test_nested_loops_that_exchange_and_grow_their_values():
    model = parse(
        """g (float[1] x, float[1] z) => (p, q) {
            p, q = Loop<body = outer (int64 i, bool go, float[] u, float[] v)
                    => (bool again, float[] v2, float[] grown) {
                again = Identity(go) v2 = Identity(v)
                grown = Loop<body = inner (int64 j, bool on, float[] t) => (bool more, float[] longer) {
                    more = Identity(on) longer = Concat<axis=0>(t, v)
                }>(i, yes, u)
            }>(three, yes, x, z)
        }""",
        three=3,
        yes=True,
    )
    assert_converts(model, {"x": [1], "z": [2]})


@pytest.mark.parametrize("length", ["3", "S"])
def test_scan_along_other_axes_and_backwards(length):
    model = parse(
        f"""g (float[2] h, float[2,{length}] x) => (last, rows) {{
            last, rows = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
                scan_output_directions=[1], body = b (float[2] state, float[2] item) => (float[2] next, float[2] row) {{
                    t = Add(state, item) next = Tanh(t) row = Neg(next)
                }}>(h, x)
        }}"""
    )
    assert ("loop" in layer_kinds(assert_converts(model, {"h": W(2), "x": W(2, 3)}))) == (length == "S")


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomNormalLike<mean=3.0, scale=2.0, seed=1.0>(x)", 3, 2),
        ("RandomNormal<shape=[200, 300], scale=0.5>()", 0, 0.5),
        ("RandomUniformLike<low=1.0, high=7.0>(x)", 4, 3**0.5),
        ("RandomUniform<shape=[200, 300]>()", 0.5, 12**-0.5),
        ("Bernoulli(x)", 0.2, 0.4),
        ("Multinomial<sample_size=60000>(logits)", 0.5, 0.5),
    ],
)
def test_random_operators_keep_their_distribution(node, mean, deviation):
    with pytest.warns(ConversionWarning, match="random numbers"):
        spec = to_spec(parse(f"g (float[200,300] x) => (y) {{ y = {node} }}", logits=[[3.0, 3.0]]))
    (y,) = run(to_onnx(spec), {"x": np.full((200, 300), 0.2)})
    assert_same([np.array([y.size, y.mean(), y.std()])], [[60000, mean, deviation]], atol=0.05)
