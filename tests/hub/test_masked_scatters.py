"""Assignments through a mask, as PyTorch exports them. They must work where the mask selects nothing."""

import pytest
from support.checkpoints import assert_runs_in_mxnet
from support.onnx_cases import W, assert_converts, layer_kinds, parse

COUNT = "flags = Cast<to=7>(mask) flat = Reshape(flags, rest) count = ReduceSum(flat)"
UPDATES = {
    "masked_scatter": "s = Shape<end=1>(points) updates = Slice(source, zero, s, zero)",
    "a number": f"{COUNT} many = Expand(half, count) updates = Reshape(many, rest)",
    "a formula": "picked = GatherND(x, points) t = Log(picked) updates = Add(t, half)",
    "a formula, expanded": f"{COUNT} picked = GatherND(x, points) t = Neg(picked) updates = Expand(t, count)",
}
ROWS = {
    "a row": f"{COUNT} s = Concat<axis=0>(count, three) updates = Expand(row, s)",
    "a scaled row": "picked = GatherND(x, points) updates = Mul(picked, row)",
    "the first rows": "s = Shape<end=1>(points) updates = Slice(table, zero, s)",
}
WEIGHTS = {"source": W(24), "table": W(8, 3), "row": W(3), "half": 0.5, "rest": [-1], "zero": [0], "three": [3]}
SOME, NONE = {"x": W(4, 3)}, {"x": W(4, 3) - 9}


def _check(mask, updates):
    model = parse(
        f"""g (float[N,3] x) => (y) {{
            {mask} found = NonZero(mask) points = Transpose(found) {updates} y = ScatterND(x, points, updates)
        }}""",
        **WEIGHTS,
    )
    assert "whereNonZero" not in layer_kinds(assert_converts(model, SOME, NONE, {"x": W(7, 3)}))
    assert "_npx_nonzero" not in assert_runs_in_mxnet(model, SOME, NONE, input_shapes={"x": (4, 3)}).ops()


@pytest.mark.parametrize("name", UPDATES)
def test_a_mask_of_elements(name):
    _check("mask = Greater(x, half)", UPDATES[name])


@pytest.mark.parametrize("name", ROWS)
def test_a_mask_of_rows(name):
    _check("level = ReduceMax<keepdims=0>(x, rest) mask = Greater(level, half)", ROWS[name])


FLATTENED = "f = Cast<to=7>(chosen) flat = Reshape(f, rest) count = ReduceSum(flat) s = Concat<axis=0>(count, three)"
PICKED = "found_rows = NonZero(chosen) places = Transpose(found_rows) picked = GatherND(x, places) new = Neg(picked)"


@pytest.mark.parametrize(
    "updates",
    [
        f"{FLATTENED} rows = Expand(row, s) updates = Reshape(rows, rest)",
        f"{FLATTENED} {PICKED} rows = Expand(new, s) updates = Reshape(rows, rest)",
        f"{PICKED} all = Reshape(new, rest) s = Shape<end=1>(points) updates = Slice(all, zero, s, zero)",
    ],
    ids=["a row", "a formula, expanded", "a formula, cut"],
)
def test_a_mask_of_rows_that_is_expanded(updates):
    _check(
        "level = ReduceMax<keepdims=0>(x, rest) chosen = Greater(level, half) "
        "column = Unsqueeze(chosen, rest) shape = Shape(x) mask = Expand(column, shape)",
        updates,
    )


def test_rows_that_are_an_input():
    """Vision-language models put an image's features in the places of its tokens."""
    model = parse(
        """g (float[N,3] x, bool[N] mask, float[K,3] rows) => (y) {
            found = NonZero(mask) points = Transpose(found) y = ScatterND(x, points, rows)
        }"""
    )
    assert_converts(model, {"x": W(5, 3), "mask": [0, 1, 1, 0, 1], "rows": W(3, 3)})
