"""Each kind of fault that random graphs turned up."""

import numpy as np

from support.onnx_cases import W, assert_converts, parse


def test_a_part_that_is_empty_at_every_size_leaves_sizes_dynamic():
    model = parse(
        "g (float[N, 4] x) => (float[N, 4] y) { e = Slice(x, four, end, one) n = Neg(e) y = Concat<axis=1>(x, n) }",
        four=[4],
        end=[2**31],
        one=[1],
    )
    assert_converts(model, {"x": W(2, 4)}, {"x": W(3, 4)})
