import numpy as np
from support.onnx_cases import W, parse
from support.running import assert_same, run

from convert import convert_onnx


def test_a_dynamic_width_is_not_taken_for_zero():
    text = """g (float[B,S,H] x) => (float[B,S,H] y, int64[3] sizes) {
        y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)
        sizes = Shape(y)
    }"""
    model, feed = parse(text, opset=23), {"x": W(1, 3, 8)}
    y, sizes = run(convert_onnx(model, "onnx").whole(), feed)
    np.testing.assert_array_equal(sizes, [1, 3, 8])
    assert_same([y], run(model, feed)[:1])
