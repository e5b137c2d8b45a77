"""Each kind of fault that random graphs turned up."""

import numpy as np
import pytest
from support.checkpoints import assert_runs_in_mxnet
from support.onnx_cases import W, assert_converts, parse
from support.running import assert_same, run
from support.targets import CORE_ML, Converted


def test_a_part_that_is_empty_at_every_size_leaves_sizes_dynamic():
    model = parse(
        "g (float[N, 4] x) => (float[N, 4] y) { e = Slice(x, four, end, one) n = Neg(e) y = Concat<axis=1>(x, n) }",
        four=[4],
        end=[2**31],
        one=[1],
    )
    assert_converts(model, {"x": W(2, 4)}, {"x": W(3, 4)})


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_a_product_of_16_bits_wraps_exactly(dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(limits.min, limits.max, (2, 200), dtype, endpoint=True)
    a[:4], b[:4] = [limits.min, limits.max] * 2, np.repeat([limits.min, limits.max], 2)
    assert_converts(
        parse(f"g ({dtype}[200] a, {dtype}[200] b) => ({dtype}[200] y) {{ y = Mul(a, b) }}"), {"a": a, "b": b}
    )


def test_a_transposed_convolution_may_be_smaller_than_its_input():
    model = parse(
        """g (float[1, 2, 7, 6] x) => (float[] y, int64[] sizes) {
            y = ConvTranspose<output_shape = [7, 4]>(x, w)
            sizes = Shape(y)
        }""",
        w=W(2, 3, 2, 1),
    )
    assert_converts(model, {"x": W(1, 2, 7, 6)})


@pytest.mark.parametrize("to", CORE_ML)
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ('ConvTranspose<auto_pad = "SAME_UPPER", strides = [2]>(x, w)', [1, 0, 2, 0, 3, 0, 4, 0, 5, 0]),
        ('MaxPool<auto_pad = "VALID", ceil_mode = 1, kernel_shape = [2], strides = [2]>(x)', [2, 4]),
        ('AveragePool<auto_pad = "SAME_UPPER", kernel_shape = [1], strides = [5]>(x)', [1]),
    ],
)
def test_automatic_padding_follows_the_specification(node, expected, to):
    model = parse(f"g (float[1, 1, 5] x) => (float[] y, int64[] sizes) {{ y = {node} sizes = Shape(y) }}", w=[[[1.0]]])
    got = run(Converted(model, to).back, {"x": [[[1, 2, 3, 4, 5]]]})
    assert_same(got, [np.array([[expected]]), np.array([1, 1, len(expected)])])


@pytest.mark.parametrize("batch", ["2", "N"])
def test_branches_may_give_different_sizes(batch):
    model = parse(
        f"""g (float[{batch}, 3] x, bool c) => (float[?, ?] y, int64[2] sizes) {{
            y = If(c) <
                then_branch = a () => (float[?, ?] wide) {{ wide = Concat<axis = 1>(x, x) }},
                else_branch = b () => (float[?, ?] same) {{ same = Neg(x) }}
            >
            sizes = Shape(y)
        }}"""
    )
    assert_converts(model, *({"x": W(2, 3), "c": taken} for taken in (True, False)))


@pytest.mark.parametrize("size", [2, 5])
def test_mxnet_clamps_the_bounds_of_a_slice(size):
    model = parse(
        """g (float[N, 3] x) => (float[?, 3] tail, float[N, ?] head) {
            tail = Slice(x, back, end)
            rows = Shape<end = 1>(x)
            head = Slice(x, zero, rows, one)
        }""",
        back=[-3],
        end=[2**63 - 1],
        zero=[0],
        one=[1],
    )
    assert_runs_in_mxnet(model, {"x": W(size, 3)})


@pytest.mark.parametrize("steps", ["2", "S"])
def test_a_recurrent_layer_may_follow_a_branch_in_mxnet(steps):
    model = parse(
        f"""g (float[{steps}, N, 3] x, bool c) => (float[] y) {{
            chosen = If(c) <
                then_branch = a () => (float[] t) {{ t = Tanh(x) }},
                else_branch = b () => (float[] n) {{ n = Neg(x) }}
            >
            y = LSTM<hidden_size = 2>(chosen, w, r)
        }}""",
        w=W(1, 8, 3),
        r=W(1, 8, 2),
    )
    assert_runs_in_mxnet(model, {"x": W(2, 4, 3), "c": True})


def test_a_symmetric_resize_lands_on_whole_rows():
    settings = 'coordinate_transformation_mode = "half_pixel_symmetric", nearest_mode = "floor"'
    model = parse(f'g (float[9] x) => (float[] y) {{ y = Resize<{settings}>(x, "", scale) }}', 19, scale=[1.5])
    assert_same(run(Converted(model, "mlmodel").back, {"x": np.arange(9)}), [np.arange(13) * 2 // 3])


def test_mish_of_negative_numbers_is_accurate_in_mxnet():
    model = parse("g (float[2, 500] x) => (float[2, 500] y) { y = Mish(x) }")
    assert_runs_in_mxnet(model, {"x": W(2, 500, low=-90, high=30)})


@pytest.mark.parametrize(("start", "end"), [(0, 0), (2, 1), (-1, 0), (-2, -2), (1, -1), (-2, 2)])
def test_a_slice_of_a_dynamic_axis_may_be_empty_at_every_size(start, end):
    model = parse(
        "g (float[N, 2] x) => (float[?, 2] y) { part = Slice(x, start, end) y = Concat<axis = 0>(part, x) }",
        start=[start],
        end=[end],
    )
    assert_converts(model, {"x": W(3, 2)})
    assert_runs_in_mxnet(model, {"x": W(3, 2)})


@pytest.mark.parametrize("reduction", ["add", "mul"])
@pytest.mark.parametrize(("op", "indices"), [("ScatterND", [[0]] * 5), ("ScatterElements", [0] * 5)])
def test_a_scatter_of_8_bits_wraps(op, indices, reduction):
    text = f'g (int8[2] x, int8[5] u) => (int8[2] y) {{ y = {op}<reduction = "{reduction}">(x, indices, u) }}'
    assert_converts(parse(text, indices=indices), {"x": [101, 7], "u": [99, 127, -3, 111, 103]})


@pytest.mark.parametrize("length", ["3", "N"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_program_averages_large_integers_exactly(length, sign):
    model = parse(f"g (int32[{length}] x) => (int32 y) {{ y = ReduceMean<keepdims = 0>(x) }}")
    feed = {"x": sign * np.array([7483767, 7483768, 7483768])}
    assert run(Converted(model, "mlpackage").back, feed) == [sign * 7483767]


def test_a_function_of_a_scalar_constant_folds():
    model = parse("g (float[2] x) => (float[2] y) { s = Softsign(c) y = Mul(x, s) }", c=3.0)
    assert_converts(model, {"x": W(2)})
