import numpy as np
import pytest
from support.checkpoints import Checkpoint, assert_runs_in_mxnet
from support.onnx_cases import W, parse
from support.running import assert_same

from convert import ConversionWarning


def test_nested_ifs_with_arms_that_compute_nothing():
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
    with pytest.warns(ConversionWarning, match="Module and infer_shape"):
        assert "_cond" in assert_runs_in_mxnet(model, *feeds).ops()


def test_an_arm_that_reads_nothing():
    model = parse(
        """g (float[300,300] x, bool c) => (y) {
            y = If<then_branch = t () => (a) { a = ConstantOfShape(sizes) },
                   else_branch = e () => (b) { b = Neg(x) }>(c)
        }""",
        sizes=[300, 300],
    )
    assert_runs_in_mxnet(model, *({"x": W(300, 300), "c": c} for c in (True, False)))


@pytest.mark.parametrize(
    "after",
    [
        "y = Add(planned, t)",
        "big = Greater(planned, one) y = Where(big, planned, t)",
        "u = Conv(t, w) v = BatchNormalization(u, p, p, p, p) r = Relu(v) y = Mul(r, planned)",
        "u = Flatten(t) v = Gemm(u, dense) y = Softmax(v)",
        "u = LayerNormalization<axis=2>(t, image) s = Shape(planned) y = Reshape(u, s)",
        "y = MatMul(planned, t)",
        "u = MaxPool<kernel_shape=[2,2]>(t) v, y = TopK(u, two)",
    ],
)
def test_layers_after_a_branch(after):
    model = parse(
        f"""g (float[N,2,3,3] x, bool c) => (y) {{
            planned = Exp(x)
            t = If<then_branch = t () => (a) {{ a = BatchNormalization(x, p, p, p, p) }},
                   else_branch = e () => (b) {{ b = Conv(x, w) }}>(c)
            {after}
        }}""",
        **{"w": W(2, 2, 1, 1), "p": W(2, low=1, high=2), "dense": W(18, 4), "image": W(3, 3), "one": 1.0, "two": [2]},
    )
    assert_runs_in_mxnet(model, {"x": W(1, 2, 3, 3), "c": True}, {"x": W(4, 2, 3, 3), "c": False})


LOOP = """g (float[N] x, int64 count, bool start) => (p, q, rows) {{
    ones = Exp(x)
    p, q, rows = Loop<body = b (int64 i, bool go, float[N] u, float[N] v)
            => (bool again, float[N] v2, float[N] sum, float[N] row) {{
        step = Cast<to=1>(i) v2 = Identity(v) sum = Add(u, v) row = Mul(sum, step)
        largest = ReduceMax<keepdims=0>(sum) again = {condition}
    }}>({trips}, {start}, x, ones)
}}"""


@pytest.mark.parametrize("trips", ["count", "four", "endless", '""'])
def test_loops_that_may_stop_early(trips):
    text = LOOP.format(trips=trips, start="start", condition="Less(largest, limit)")
    feeds = [{"x": W(size), "count": count, "start": True} for size, count in ((2, 1), (3, 3), (3, 50))]
    assert "_while_loop" in assert_runs_in_mxnet(parse(text, four=4, endless=2**63 - 1, limit=30.0), *feeds).ops()


@pytest.mark.parametrize("sizes", [None, {"x": (3,)}])
def test_a_counted_loop_is_a_foreach(sizes):
    model = parse(LOOP.format(trips="four", start="yes", condition="Identity(go)"), four=4, yes=True)
    written = assert_runs_in_mxnet(model, {"x": W(3), "count": 0, "start": True}, input_shapes=sizes)
    assert "_foreach" in written.ops()


def test_a_loop_that_never_runs_and_one_that_ignores_its_value():
    model = parse(
        """g (float[2] x, int64 count) => (y) {
            y = Loop<body = b (int64 i, bool go, float[2] u) => (bool again, float[2] v) {
                again = Identity(go) step = Cast<to=1>(i) v = Mul(x, step)
            }>(count, yes, x)
        }""",
        yes=True,
    )
    assert_runs_in_mxnet(model, {"x": W(2), "count": 0}, {"x": W(2), "count": 3})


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
    assert_runs_in_mxnet(model, {"x": [1], "z": [2]})


@pytest.mark.parametrize("outputs", ["last, rows", "rows", "last"])
def test_a_scan_of_any_length_is_a_foreach(outputs):
    model = parse(
        f"""g (float[2] h, float[2,S] x) => ({outputs}) {{
            last, rows = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
                body = b (float[2] state, float[2] item) => (float[2] next, float[2] row) {{
                    t = Add(state, item) next = Tanh(t) row = Neg(next)
                }}>(h, x)
        }}"""
    )
    assert "_foreach" in assert_runs_in_mxnet(model, {"h": W(2), "x": W(2, 1)}, {"h": W(2), "x": W(2, 70)}).ops()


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
        written = Checkpoint(parse(f"g (float[200,300] x) => (y) {{ y = {node} }}", logits=[[3.0, 3.0]]))
    (y,) = written.run({"x": np.full((200, 300), 0.2)})
    assert_same([np.array([y.size, y.mean(), y.std()])], [[60000, mean, deviation]], atol=0.05)
