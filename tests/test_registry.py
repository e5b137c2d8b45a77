"""Binding: nothing that a node says is dropped in silence."""

from typing import Literal

import numpy as np
import pytest

import registry
from registry import Array, Translator, Unsupported
from translators.ir.graph import FLOAT, Value

RUN_TIME, CONSTANT = Value(FLOAT, (2,)), Value(np.dtype(int), (2,), np.array([3, 4]))


def example(_g, x: Value, sizes: list[int], bias: Array | None = None, *, mode: Literal["a", "b"], axis: int = 1):
    return x, sizes, bias, mode, axis


TRANSLATOR = Translator(example, {"hint": "harmless"})


def test_inputs_arrive_as_annotated():
    assert TRANSLATOR.bind_inputs([RUN_TIME, CONSTANT, None, None]) == [RUN_TIME, [3, 4], None]


def test_attributes_come_from_the_node_then_the_format_then_the_signature():
    given = {"hint": 1, "undeclared": [0, 0]}
    assert TRANSLATOR.bind_attributes(given, {"mode": "b", "undeclared": [0, 0]}, 1) == {"mode": "b", "axis": 1}
    assert TRANSLATOR.bind_attributes({"mode": "a", "axis": 0}, {"mode": "b"}, 1) == {"mode": "a", "axis": 0}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([RUN_TIME], "input 'sizes' is missing"),
        ([RUN_TIME, RUN_TIME], "input 'sizes' is computed at run time"),
        ([RUN_TIME, CONSTANT, RUN_TIME], "input 'bias' is computed at run time"),
        ([RUN_TIME, CONSTANT, None, CONSTANT], "input 3 is not supported"),
    ],
)
def test_inputs_that_do_not_bind(inputs, message):
    with pytest.raises(Unsupported, match=message):
        TRANSLATOR.bind_inputs(inputs)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "attribute 'mode' is missing"),
        ({"mode": "c"}, "mode='c' is not supported, only 'a' or 'b'"),
        ({"mode": "a", "ceil": 1}, "ceil=1 is not supported"),
        ({"mode": "a", "novel": 0}, "novel=0 is not supported"),
    ],
)
def test_attributes_that_do_not_bind(attributes, message):
    with pytest.raises(Unsupported, match=message):
        TRANSLATOR.bind_attributes(attributes, {"ceil": 0}, 1)


def test_an_operator_is_registered_once():
    with pytest.raises(ValueError, match="two translators for Gemm"):
        registry.onnx_to_nn("Gemm")(registry.onnx_to_nn.translators["MatMul"].function)
