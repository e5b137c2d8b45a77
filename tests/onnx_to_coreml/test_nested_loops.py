import time

import numpy as np
import pytest
from support.onnx_cases import assert_converts, parse

from convert import ConversionError, convert_onnx


def nested(op, depth):
    nodes = f"y{depth} = Tanh(s{depth})"
    for level in range(depth, 0, -1):
        if op == "Loop":
            body = f"(int64 i{level}, bool c{level}, float[2] s{level}) => (bool d{level}, float[2] y{level})"
            body += f"{{ d{level} = Identity(c{level}) {nodes} }}"
            nodes = f'y{level - 1} = Loop(two, "", s{level - 1}) <body = g {body}>'
        else:
            body = f"(float[2] s{level}, float r{level}) => (float[2] y{level}) {{ {nodes} }}"
            nodes = f"y{level - 1} = Scan(s{level - 1}, s0) <num_scan_inputs = 1, body = g {body}>"
    return parse(f"g (float[2] s0) => (float[2] y0) {{ {nodes} }}", two=2)


@pytest.mark.parametrize("op", ["Loop", "Scan"])
def test_nested_loops_convert(op):
    assert_converts(nested(op, 3), {"s0": np.float32([1, -2])})


@pytest.mark.parametrize("op", ["Loop", "Scan"])
def test_deep_nesting_is_refused_at_once(op):
    start = time.process_time()
    with pytest.raises(ConversionError, match="nested more than 8 deep"):
        convert_onnx(nested(op, 25))
    assert time.process_time() - start < 1
