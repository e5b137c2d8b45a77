"""Sequences whose length or items are decided at run time, in every target. onnxruntime gives the numbers."""

import pytest
from support.checkpoints import assert_runs_in_mxnet
from support.onnx_cases import W, assert_converts, parse
from support.running import assert_same, run

from convert import ConversionError, convert_onnx

WEIGHTS = {"zero": 0, "last": -1, "two": 2, "first": [0], "second": [1], "one": [1]}


def _loop(start, step):
    """`step` makes `item` in each of `n` rounds, from `i` and the sequence so far, `p`."""
    return f"""e = {start} s = Loop(n, "", e) <body = b (int64 i, bool going, seq(float) p) => (more, q) {{
        more = Identity(going) {step} q = SequenceInsert(p, item) }}>"""


GROWING = _loop("SequenceEmpty()", "end = Add(i, one) item = Slice(x, first, end, second)")
SCALED = _loop("SequenceEmpty()", "f = Cast<to=1>(i) item = Mul(x, f)")
RECURRENT = _loop("SequenceConstruct(x)", "previous = SequenceAt(p, last) item = Tanh(previous)")
CHOSEN = """c = Greater(n, two) m = Neg(x) s = If(c) <then_branch = t () => (a) { a = SequenceConstruct(x) },
    else_branch = e () => (b) { b = SequenceConstruct(m, x) }>"""

BODIES = {
    "ragged join": f"{GROWING} y = ConcatFromSequence<axis=1>(s)",
    "ragged item": f"{GROWING} y = SequenceAt(s, last)",
    "join": f"{SCALED} y = ConcatFromSequence<axis=0>(s)",
    "stack": f"{SCALED} y = ConcatFromSequence<axis=-1, new_axis=1>(s)",
    "length": f"{SCALED} y = SequenceLength(s)",
    "read in the loop": f"{RECURRENT} y = ConcatFromSequence<axis=1, new_axis=1>(s)",
    "erase": f"{RECURRENT} t = SequenceErase(s) u = SequenceErase(t, zero) y = ConcatFromSequence<axis=-1>(u)",
    "insert": f"{GROWING} t = SequenceInsert(s, x, last) y = ConcatFromSequence<axis=1>(t)",
    "branch": f"{CHOSEN} y = ConcatFromSequence<axis=0>(s)",
    "choose among equals": "m = Neg(x) s = SequenceConstruct(x, m, m, x) y = SequenceAt(s, n)",
    "choose among others": "m = Concat<axis=0>(x, x) s = SequenceConstruct(x, x, m, x) y = SequenceAt(s, n)",
    "unbind": "s = SplitToSequence<axis=1, keepdims=0>(x) y = SequenceAt(s, n)",
    "unbind and stack": "s = SplitToSequence<axis=1, keepdims=0>(x) y = ConcatFromSequence<axis=0, new_axis=1>(s)",
    "chunk": "s = SplitToSequence<axis=1>(x, n) y = SequenceAt(s, last)",
    "columns as rows": "s = SplitToSequence<axis=1>(x) y = ConcatFromSequence<axis=0>(s)",
    "columns stacked": "s = SplitToSequence<axis=1>(x) y = ConcatFromSequence<axis=1, new_axis=1>(s)",
    "map": """s = SplitToSequence<axis=1>(x, two)
        t = SequenceMap(s) <body = b (float[?,?] p) => (float[?,?] q) { q = Softmax(p) }>
        y = ConcatFromSequence<axis=1>(t)""",
}
FEEDS = {"x": W(2, 5), "n": 3}, {"x": W(3, 4), "n": 2}


def _model(body):
    return parse(f"g (float[N,W] x, int64 n) => (y) {{ {body} }}", **WEIGHTS)


@pytest.mark.parametrize("name", BODIES)
def test_to_core_ml_and_onnx(name):
    model = _model(BODIES[name])
    assert_converts(model, *FEEDS)
    rewritten = convert_onnx(model, to="onnx").whole()
    for feed in FEEDS:
        assert_same([y.ravel() for y in run(rewritten, feed)], [y.ravel() for y in run(model, feed)])


@pytest.mark.parametrize("name", BODIES)
def test_to_mxnet(name):
    assert_runs_in_mxnet(_model(BODIES[name]), FEEDS[0], input_shapes={"x": (2, 5)})


def test_bounds_whose_number_is_decided_at_run_time():
    """EmbeddingBag takes each bag's bounds as slices of the offsets."""
    model = parse(
        """g (float[N,3] x, int64[K] offsets, int64[1] i) => (y) {
            j = Add(i, one) k = Add(i, two)
            start = Slice(offsets, i, j) end = Slice(offsets, j, k) y = Slice(x, start, end)
        }""",
        one=[1],
        two=[2],
    )
    assert_converts(model, *({"x": W(6, 3), "offsets": [0, 2, 5], "i": [i]} for i in (0, 1)))


@pytest.mark.parametrize(("start", "end"), [(0, 1), (2, 3), (-1, 2**63 - 1), (-3, -2)])
def test_the_branch_that_squeeze_leaves(start, end):
    model = parse(
        """g (float[N,S,3] x) => (y) {
            token = Slice(x, start, end, one) t = Tanh(token) s = Shape(t) size = Gather(s, one) c = Equal(size, one)
            y = If(c) <then_branch = a () => (p) { p = Squeeze(t, one) }, else_branch = b () => (q) { q = Identity(t) }>
        }""",
        start=[start],
        end=[end],
        one=[1],
    )
    assert_converts(model, {"x": W(2, 3, 3)}, {"x": W(1, 7, 3)})


def test_the_branch_that_squeeze_leaves_after_narrow():
    model = parse(
        """g (float[N,S] x, int64 i) => (y) {
            j = Add(i, step) start = Unsqueeze(i, zero) end = Unsqueeze(j, zero) t = Slice(x, start, end, one)
            size = Shape<start=1>(t) c = Equal(size, one)
            y = If(c) <then_branch = a () => (p) { p = Squeeze(t, one) }, else_branch = b () => (q) { q = Identity(t) }>
        }""",
        step=1,
        zero=[0],
        one=[1],
    )
    assert_converts(model, {"x": W(2, 3), "i": 2}, {"x": W(1, 7), "i": 0})


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "mxnet", "onnx"])
@pytest.mark.parametrize("body", ["y = SequenceConstruct(x)", f"{SCALED} y = Identity(s)"])
def test_an_output_that_is_a_sequence_is_called_one(body, to):
    with pytest.raises(ConversionError, match="output 'y' is a sequence"):
        convert_onnx(_model(body), to=to)
