"""Folding, dead code, transposes and rank reduction: the numbers stay, and the layers are fewer."""

from itertools import permutations

import numpy as np
import pytest
from support.onnx_cases import W, assert_converts, parse
from support.running import layer_kinds

FLATTEN_BY_HAND = """g (float[N,4,W] x) => (y) {
    shape = Shape(x) n = Gather(shape, zero) n1 = Unsqueeze(n, zeros) target = Concat<axis=0>(n1, rest)
    y = Reshape(x, target)
}"""


def test_shape_arithmetic_folds_when_pinned_and_runs_when_not():
    model, feeds = parse(FLATTEN_BY_HAND, zero=0, zeros=[0], rest=[-1]), [{"x": W(2, 4, 3)}, {"x": W(3, 4, 5)}]
    assert layer_kinds(assert_converts(model, feeds[0], input_shapes={"x": (2, 4, 3)})) == ["reshapeStatic"]
    assert layer_kinds(assert_converts(model, feeds[0], input_shapes={"x": ("N", 4, 3)})) == ["reshapeStatic"]
    assert "reshapeDynamic" in layer_kinds(assert_converts(model, *feeds))


@pytest.mark.parametrize(
    "body",
    [
        "t = Slice(x, zeros, ten, ones) y = Shape(t)",  # a slice may be shorter than its bounds
        "t = Transpose(x) u = Add(x, t) y = Shape(u)",  # either side may be the one that broadcasts
        "s = Shape(x) h = Gather(s, zeros) w = Gather(s, ones) y = Equal(h, w)",  # one name, two sizes
    ],
)
def test_no_size_is_assumed(body):
    model = parse(f"g (float[size,size] x) => (y) {{ {body} }}", zeros=[0], ones=[1], ten=[10])
    assert_converts(model, {"x": W(1, 4)}, {"x": W(12, 1)}, {"x": W(12, 12)})


def test_constants_fold_and_dead_nodes_go():
    model = parse(
        "g (float[N,3] x) => (y) { t = Transpose(w) s = Sqrt(t) unused = Exp(x) i = Identity(x) y = MatMul(i, s) }",
        w=W(4, 3, low=0),
    )
    assert layer_kinds(assert_converts(model, {"x": W(2, 3)})) == ["batchedMatmul"]


def test_folding_does_not_inflate_the_model():
    model = parse("g (float[1] x) => (y) { big = Expand(row, shape) y = Add(x, big) }", row=W(600), shape=[600, 600])
    assert assert_converts(model, {"x": W(1)}).ByteSize() < 4000


def test_a_decidable_if_keeps_one_branch():
    model = parse(
        """g (float[N,3] x) => (y) {
            width = Shape<start=1>(x) c = Equal(width, three)
            y = If<then_branch = t () => (a) { a = Relu(x) }, else_branch = e () => (b) { b = Unique(x) }>(c)
        }""",
        three=[3],
    )
    assert layer_kinds(assert_converts(model, {"x": W(2, 3)})) == ["activation"]


def test_transposes_cancel_across_elementwise_operators():
    model = parse(
        """g (float[N,H,W,3] x) => (y) {
            a = Transpose<perm=[0,3,1,2]>(x) b = Conv(a, w) c = Transpose<perm=[0,2,3,1]>(b)
            d = Add(c, bias) e = Relu(d) f = Mul(e, c)
            h = Transpose<perm=[0,3,1,2]>(f) i = Conv(h, w) j = Transpose<perm=[0,2,3,1]>(i)
            k = Add(j, f) y = Transpose<perm=[0,3,1,2]>(k)
        }""",
        w=W(3, 3, 1, 1),
        bias=W(3),
    )
    assert layer_kinds(assert_converts(model, {"x": W(2, 4, 5, 3)})).count("transpose") == 1


@pytest.mark.parametrize("perm", [*list(permutations(range(6)))[::47], (6, 4, 2, 0, 5, 3, 1), (7, 6, 5, 4, 3, 2, 1, 0)])
def test_any_transpose_above_rank_5(perm):
    shape = [-1, 3, 2, 2, 3, 2, 2, 2][: len(perm)]
    model = parse(
        f"g (float[N] x) => (y) {{ a = Reshape(x, shape) b = Transpose<perm={list(perm)}>(a) y = Flatten<axis=3>(b) }}",
        shape=shape,
    )
    assert_converts(model, *({"x": W(-n * int(np.prod(shape)))} for n in (1, 3)))


def test_window_partition_with_every_size_dynamic():
    model = parse(
        """g (float[N,H,W,3] x) => (y) {
            s = Shape(x) n, h, w, c = Split<num_outputs=4>(s) rows = Div(h, two) columns = Div(w, two)
            target = Concat<axis=0>(n, rows, two, columns, two, c)
            a = Reshape(x, target) b = Transpose<perm=[0,1,3,2,4,5]>(a)
            wide = Shape<end=3>(b) last = Concat<axis=0>(wide, rest) y = Reshape(b, last)
        }""",
        two=[2],
        rest=[-1],
    )
    assert_converts(model, {"x": W(1, 4, 6, 3)}, {"x": W(2, 8, 2, 3)})


@pytest.mark.parametrize(
    "body",
    [
        "b = Add(a, w)",
        "t = Sigmoid(a) b = Mul(a, t)",
        "b = ReduceMax(a, axes)",
        "t = Unsqueeze(a, axes) b = Expand(t, larger)",
        "b = Concat<axis=3>(a, a)",
        "b = Slice(a, starts, ends, axes)",
    ],
)
def test_other_operators_above_rank_5(body):
    weights = {
        "shape": [0, 2, 3, 2, 3, -1],
        "w": W(3, 1, 1, 1),
        "axes": [2, 4],
        "larger": [2, 1, 1, 1, 1, 1],
        "starts": [1, 0],
        "ends": [3, -1],
    }
    model = parse(f"g (float[N,36,W] x) => (y) {{ a = Reshape(x, shape) {body} y = Flatten(b) }}", **weights)
    assert_converts(model, {"x": W(1, 36, 2)}, {"x": W(2, 36, 3)})
