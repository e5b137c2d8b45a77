"""Default shapes and bounds. onnxruntime says at which sizes a source runs."""

import warnings

import numpy as np
import pytest
from support.onnx_cases import W, parse
from support.programs import assert_program_converts
from support.running import run
from support.sized import declared, decoder

from convert import ConversionError, convert_onnx

POSITIONS = "s = Shape<start=1, end=2>(x) n = Squeeze(s) r = Range(zero, n, one)"
NOT_PADDING = "e = Equal(x, pad) n = Not(e) m = Cast<to=7>(n) c = CumSum(m, one)"
STEPS = {"zero": 0, "one": 1}


def runs(model, *shapes):
    feeds = {x.name: np.zeros(shape) for x, shape in zip(model.graph.input, shapes, strict=True)}
    try:
        return all(y.size for y in run(model, feeds))
    except Exception:  # noqa: BLE001 (onnxruntime's errors have no common base)
        return False


@pytest.fixture(params=["mlmodel", "mlpackage"])
def to(request):
    return request.param


@pytest.mark.parametrize(
    ("shape", "body", "weights"),
    [
        ("1,S,8", "n = Shape<start=1, end=2>(x) p = Slice(t, zero, n) y = Add(x, p)", {"t": W(40, 8), "zero": [0]}),
        ("1,S,8", f"{POSITIONS} p = Gather(t, r) y = Add(x, p)", {"t": W(40, 8), **STEPS}),
        ("1,S,8", f"{POSITIONS} i = Add(r, two) y = Gather(t, i)", {"t": W(40, 8), "two": 2, **STEPS}),
        ("1,S,8", f"{POSITIONS} i = Mul(r, three) y = Gather(t, i)", {"t": W(40, 8), "three": 3, **STEPS}),
        ("1,S", f"{NOT_PADDING} p = Mul(c, m) i = Add(p, one) y = Gather(t, i)", {"t": W(42, 8), "one": 1, "pad": 1.0}),
        ("S,3", "y = ScatterND(x, at, u)", {"at": [[-4, 0], [2, 2]], "u": W(2)}),
        ("1,1,S", "a = Conv<strides=[3]>(x, w) y = Conv<dilations=[2]>(a, w)", {"w": W(1, 1, 4)}),
        ("1,1,S", "a = Conv<pads=[1,2]>(x, w) y = MaxPool<kernel_shape=[3]>(a)", {"w": W(1, 1, 9)}),
        ("1,1,S", "a = ConvTranspose<strides=[2]>(x, w) y = Conv(a, v)", {"w": W(1, 1, 3), "v": W(1, 1, 20)}),
        ("1,1,S", "a = Conv<strides=[2]>(x, w) y, i = TopK(a, k)", {"w": W(1, 1, 3), "k": [7]}),
        ("1,1,S", 'y = Pad<mode="reflect">(x, pads)', {"pads": [0, 0, 5, 0, 0, 2]}),
        ("1,1,S", 'a = Resize(x, "", by) y = Conv(a, w)', {"by": [1, 1, 0.7], "w": W(1, 1, 7)}),
        ("1,S", "y = Reshape(x, shape)", {"shape": [-1, 7]}),
        ("1,S", "y = Gather<axis=1>(x, i)", {"i": [3, -12]}),
        ("1,S", "a = Concat<axis=1>(x, x) y = MatMul(a, w)", {"w": W(30, 2)}),
        ("1,S", "a = Slice(x, two, end, axis) y, i = TopK(a, two)", {"two": [2], "end": [-3], "axis": [1]}),
        ("1,1,S", "p = MaxPool<kernel_shape=[4], strides=[4]>(x) f = Flatten(p) y = Gemm(f, w)", {"w": W(9, 2)}),
    ],
)
def test_the_bounds_are_the_first_and_last_sizes_that_run(shape, body, weights, to):
    model, axis = parse(f"g (float[{shape}] x) => (y) {{ {body} }}", **weights), shape.split(",").index("S")
    valid = [size for size in range(1, 71) if runs(model, eval(shape, {"S": size}))]
    ((default, ranges),) = declared(convert_onnx(model, to)).values()
    no_bound = -1 if to == "mlmodel" else 16384
    assert ranges[axis] == (valid[0], valid[-1] if valid[-1] < 60 else no_bound)
    assert default[axis] in valid


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("position_ids", "y = Gather(t, position_ids)"),
        ("attention_mask", "c = CumSum(attention_mask, one) i = Sub(c, one) y = Gather(t, i)"),
        ("attention_mask", "c = ReduceSum(attention_mask, axes) i = Sub(c, one) y = Gather(t, i)"),
    ],
)
def test_a_text_with_no_padding_fits_the_table(name, body, to):
    model = parse(f"g (int64[N,S] {name}) => (y) {{ {body} }}", t=W(40, 2), one=1, axes=[1])
    assert declared(convert_onnx(model, to))[name][1][1] == (1, 40)


def test_a_bound_far_above_the_usual_sizes():
    model = parse(f"g (float[1,S] x) => (y) {{ {POSITIONS} y = Gather(t, r) }}", t=W(131071), **STEPS)
    assert declared(convert_onnx(model, "mlmodel"))["x"][1][1] == (1, 131071)
    assert declared(convert_onnx(model, "mlpackage"))["x"][1][1] == (1, 16384)


@pytest.mark.parametrize("names", ["optimum", "onnxruntime", "numbered", "old"])
def test_a_decoders_mask_covers_its_past_and_its_tokens(names, to):
    model = decoder(layers=3, names=names)
    found = declared(convert_onnx(model, to))
    defaults = [default for default, _ in found.values()]
    assert runs(model, *defaults)
    assert {shape[0] for shape in defaults} == {1}
    assert [found[name][1][1] for name in ("ids", "mask", "past0")] == [(1, 47), (2, 48), (1, 47)]


def test_a_deep_decoder_needs_few_lines_of_warnings(to):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        convert_onnx(decoder(layers=30, prefix="past."), to)
    assert 0 < len(caught) <= 6
    assert max(len(str(warning.message)) for warning in caught) < 400


def test_sizes_that_must_differ(to):
    body = "p = MaxPool<kernel_shape=[3,3], strides=[3,3]>(x) f = Flatten(p) y = Gemm(f, w)"
    model = parse(f"g (float[1,1,H,W] x) => (y) {{ {body} }}", w=W(35, 2))
    ((default, ranges),) = declared(convert_onnx(model, to)).values()
    assert runs(model, default)
    for shape in ((15, 21), (21, 15), (3, 107)):
        assert runs(model, (1, 1, *shape))
        assert all(low <= size <= high for size, (low, high) in zip(shape, ranges[2:], strict=True))


def test_a_top_k_over_two_axes_fits_at_the_lower_bounds(to):
    model = parse("g (float[N,H,W] x) => (y) { f = Flatten(x) y, i = TopK(f, k) }", k=[30])
    ((_, ranges),) = declared(convert_onnx(model, to)).values()
    assert [low for low, _ in ranges] == [1, 6, 6]


def test_apple_finds_room_for_a_top_k_over_the_rows_of_a_scan():
    model = parse(
        """g (float[N,2] x) => (y) {
            d = Scan<num_scan_inputs=1, body = b (float[2] row) => (far) {
                e = Sub(x, row) far = ReduceSumSquare<keepdims=0>(e, one)
            }>(rows)
            t = Transpose(d) y, i = TopK(t, k)
        }""",
        rows=W(9, 2),
        one=[1],
        k=[5],
    )
    assert_program_converts(model, {"x": W(1, 2)}, {"x": W(3, 2)})


def test_a_given_range_is_raised_only_where_the_model_would_not_load(to):
    model = parse("g (float[1,S] x) => (y) { y, i = TopK(x, k) }", k=[5])
    with pytest.warns(UserWarning, match="starts at 5, not 2"):
        assert declared(convert_onnx(model, to, input_shapes={"x": (1, "2:9")}))["x"][1][1] == (5, 9)


def test_a_size_that_may_broadcast_keeps_1_in_its_range(to):
    model = parse("g (float[1,1,S] x, float[1,1,T] z) => (y) { a = Add(x, z) y = Conv(a, w) }", w=W(1, 1, 5))
    assert runs(model, (1, 1, 9), (1, 1, 1))
    found = declared(convert_onnx(model, to))
    assert found["z"][1][2][0] == 1
    assert runs(model, found["x"][0], found["z"][0])


def test_sizes_that_broadcast_and_cannot_be_equal(to):
    text = "g (float[S] x, float[T] z) => (y) { a = Add(x, z) b = Squeeze(z, axes) c = MatMul(x, w) y = Sum(a, b, c) }"
    model = parse(text, axes=[0], w=W(5))
    assert [default for default, _ in declared(convert_onnx(model, to)).values()] == [(5,), (1,)]


def test_one_name_for_unrelated_sizes_bounds_only_its_own(to):
    model = parse("g (float[1,n] x, float[1,n] z) => (y, u) { y = MatMul(x, w) u = Relu(z) }", w=W(5, 2))
    found = declared(convert_onnx(model, to))
    assert (found["x"][1][1], found["z"][1][1][0]) == ((5, 5), 1)


def test_the_batch_is_1_wherever_it_is_named(to):
    model = parse("g (float[steps,batch,2] x) => (y) { y = Relu(x) }")
    assert declared(convert_onnx(model, to))["x"][0] == (64, 1, 2)


def test_a_branch_chosen_by_a_size_binds_only_where_it_is_taken(to):
    model = parse(
        """g (float[1,1,S] x) => (y) { s = Shape<start=2>(x) long = Greater(s, limit)
            y = If<then_branch = t () => (a) { a = Conv(x, w) }, else_branch = e () => (b) { b = Neg(x) }>(long) }""",
        limit=[60],
        w=W(1, 1, 100),
    )
    ((default, ranges),) = declared(convert_onnx(model, to)).values()
    assert runs(model, default)
    assert ranges[2][0] == 1


def test_ranges_that_no_size_satisfies_name_the_node(to):
    model = parse("g (float[1,1,S] x) => (y) { [wide] y = Conv(x, w) }", w=W(1, 1, 100))
    with pytest.raises(ConversionError, match=r"node 'wide' needs room for its window \[100\]"):
        convert_onnx(model, to, input_shapes={"x": (1, 1, "1:50")})
