import numpy as np

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT
from translators.ir.match import Constant, Either, Matcher, Number, Op, Through, match


def built(emit):
    g = OnnxBuilder()
    inputs = [g.variable(FLOAT, (2, 3)), g.variable(FLOAT, (2, 3))]
    graph = g.subgraph(lambda *xs: emit(g, *xs), inputs)
    return graph, *inputs, graph.outputs[0]


def test_a_name_captures_one_value():
    silu = Op("Mul", "x", Op("Sigmoid", "x"))
    _, x, _, y = built(lambda g, a, _: [g.Sigmoid(a) * a])
    assert match(silu, y)["x"] is x
    assert match(silu, built(lambda g, a, b: [g.Sigmoid(a) * b])[-1]) is None


def test_only_commutative_operands_are_swapped():
    assert match(Op("Add", Number(2), "x"), built(lambda _, a, __: [a + 2])[-1])
    assert not match(Op("Sub", Number(2), "x"), built(lambda _, a, __: [a - 2])[-1])
    assert not match(Op("Add", Number(3), "x"), built(lambda _, a, __: [a + 2])[-1])


def test_every_match_can_be_listed():
    graph, a, b, y = built(lambda _, a, b: [a * b])
    assert [found["x"] for found in Matcher(graph).matches(Op("Mul", "x", "y"), y)] == [a, b]


def test_an_output_counts_as_a_use():
    pattern = Op("Exp", Op("Relu", alone=True))
    graph, *_, y = built(lambda g, a, _: [g.Exp(g.Relu(a))])
    assert Matcher(graph).match(pattern, y)
    graph, *_, y = built(lambda g, a, _: [g.Exp(g.Relu(a)), g.Relu(a)])
    assert not Matcher(graph).match(pattern, y)


def test_it_looks_through_reshapes():
    _, x, _, y = built(lambda g, a, _: [g.Unsqueeze(g.Reshape(g.Relu(a), [6]), [0]) * np.arange(6, dtype=FLOAT)])
    found = match(Op("Mul", Through(Either(Op("Tanh", "x"), Op("Relu", "x"))), Constant("w")), y)
    assert (found["x"], found.array("w").size) == (x, 6)
    assert not match(Op("Mul", Op("Relu"), Constant()), y)


def test_a_node_that_is_apart_is_not_matched():
    graph, *_, y = built(lambda g, a, _: [g.Relu(a)])
    assert not Matcher(graph, is_apart=lambda node: node.op == "Relu").match(Op("Relu"), y)
