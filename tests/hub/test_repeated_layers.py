"""What the builder remembers of one node must not be taken for another that only looks like it."""

import numpy as np
import pytest

from registry import Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import unknown
from translators.ir.graph import FLOAT


def built(emit, *shapes):
    g = OnnxBuilder()
    return g.subgraph(lambda *inputs: emit(g, *inputs), [g.variable(FLOAT, shape) for shape in shapes]).outputs


def test_sizes_that_cannot_be_told_are_not_shared():
    a, b = built(lambda g, x, y: [g.NonZero(x), g.NonZero(y)], (3, 4), (3, 4))
    assert a.shape[0] == b.shape[0] == 2
    assert a.shape[1] != b.shape[1]


def test_each_node_keeps_its_own_dynamic_sizes():
    n, m = unknown(), unknown()
    assert [y.shape for y in built(lambda g, *xs: map(g.Relu, xs), (n, 4), (m, 4), (n, 4))] == [(n, 4), (m, 4), (n, 4)]


def test_constants_of_one_shape_give_their_own_results():
    results = built(lambda g, x: [g.Reshape(x, [2, 6]), g.Reshape(x, [6, 2])], (3, 4))
    assert [y.shape for y in results] == [(2, 6), (6, 2)]


def test_computed_sizes_give_their_own_results():
    n = unknown()

    def emit(g, x):
        return [g.Expand(x, [g.dim(x, 0), width]) for width in (3, 5)]

    assert [y.shape for y in built(emit, (n, 1))] == [(n, 3), (n, 5)]


@pytest.mark.parametrize("count", [1, 100])
def test_indices_are_checked_in_each_node(count):
    with pytest.raises(Invalid, match="outside its axis"):
        built(lambda g, x: [g.Gather(x, np.full(count, index)) for index in (2, 3)], (3, 4))
