"""Folding gives onnxruntime's values, as views where it can, and within its limits."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.numpy_helper import from_array
from support.onnx_cases import W, case
from support.running import run

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir import large_arrays

CUBE, SIGNED = W(5, 6, 7), np.array([-7, 7, -6, 1, 0])


def folded(op, *inputs, **attributes):
    g = OnnxBuilder()
    return g.subgraph(lambda: [g.op(op, *inputs, **attributes)]).outputs[0].const


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Div", [SIGNED, np.array([2, -2, -3, -5, 4])], {}),
        ("Div", [CUBE, W(7, low=1, high=2)], {}),
        ("Cast", [CUBE * 9], {"to": TensorProto.INT32}),
        ("Cast", [SIGNED], {"to": TensorProto.BOOL}),
        ("Clip", [CUBE, np.array(-0.5, np.float32), np.array(0.2, np.float32)], {}),
        ("Erf", [CUBE.T], {}),
        ("Where", [W(6, 1) > 0, CUBE, W(7)], {}),
        ("Concat", [CUBE, W(5, 2, 7)], {"axis": -2}),
        ("Gather", [CUBE, np.array([[-1, 0], [2, 2]])], {"axis": 1}),
        ("Gather", [SIGNED, np.array(-2)], {}),
        ("Slice", [CUBE, np.array([-1, 1]), np.array([-100, 100]), np.array([-1, 0]), np.array([-2, 3])], {}),
        ("Slice", [SIGNED, np.array([-100]), np.array([-200]), np.array([0]), np.array([-1])], {}),
        ("Reshape", [CUBE.T, np.array([0, -1])], {}),
        ("Flatten", [CUBE], {"axis": -1}),
        ("Transpose", [CUBE], {}),
        ("Expand", [W(6, 1), np.array([2, 1, 3])], {}),
        ("ConstantOfShape", [np.array([2, 3])], {"value": np.array([7], np.int32)}),
        ("ConstantOfShape", [np.array([2])], {}),
        ("Range", [np.array(9), np.array(-2), np.array(-4)], {}),
        ("Range", [np.array(x, np.float32) for x in (0.5, 3, 0.3)], {}),
    ],
)
def test_values_are_onnxruntimes(op, inputs, attributes, monkeypatch):
    monkeypatch.setattr(large_arrays, "BLOCK_SIZE", 32)
    stored = {name: from_array(v) if isinstance(v, np.ndarray) else v for name, v in attributes.items()}
    (expected,) = run(case(op, *inputs, **stored).values[0][0], {})
    np.testing.assert_allclose(folded(op, *inputs, **attributes), expected, rtol=1e-6, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("op", "parameters"),
    [("Transpose", []), ("Reshape", [[-1, 100]]), ("Unsqueeze", [[1]]), ("Slice", [[5], [500], [1]]), ("Identity", [])],
)
def test_moving_a_weight_copies_nothing(op, parameters):
    weight = W(600, 700)
    assert np.shares_memory(folded(op, weight, *parameters), weight)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Expand", [W(600), [10**6, 600]]),
        ("Tile", [W(600), [10**6]]),
        ("ConstantOfShape", [[10**6, 10**6]]),
        ("Range", [0, 10**12, 1]),
        ("Mul", [W(5000, 1), W(5000)]),
        ("Gather", [W(2, 5000), np.zeros(5000, int)]),
    ],
)
def test_a_node_that_inflates_is_left_to_run(op, inputs):
    assert folded(op, *inputs) is None


def test_doubling_a_constant_again_and_again_stops():
    g = OnnxBuilder()

    def doubled():
        x = g.value(W(100))
        for _ in range(40):
            x = g.Concat(x, g.Neg(x), axis=0)
        return [x]

    sizes = [x.const.size for node in g.subgraph(doubled).nodes for x in node.inputs if x.const is not None]
    assert 2**20 < sum(sizes) < 2**25
