"""Rows for onnxruntime's own operators. Each also runs through an ONNX target, which must hold only standard ones."""

import numpy as np
import onnx
import pytest

from convert import convert_onnx
from support.onnx_cases import SIZES, case, check
from support.running import assert_same, run


def ort(op, *inputs, **attributes):
    return case(op, *inputs, domain="com.microsoft", **attributes)


def int32(values):
    return np.array(values, np.int32)


def standard(model, **options):
    converted = convert_onnx(model, to="onnx", **options).whole()
    onnx.checker.check_model(converted, full_check=True)
    assert {node.domain for node in converted.graph.node} <= {""}
    return converted


def feeds_of(row):
    rng = np.random.default_rng(0)
    return [{name: x.sample(sizes, rng) for name, x in row[1].items()} for sizes in SIZES]


def ort_table(*rows):
    @pytest.mark.parametrize("to", ["onnx", "mlmodel", "mlpackage", "mxnet"])
    @pytest.mark.parametrize("row", rows)
    def test(row, to):
        if to != "onnx":
            check(row, to)
            return
        converted = standard(row[0])
        for feed in feeds_of(row):
            assert_same([np.atleast_1d(y) for y in run(converted, feed)], run(row[0], feed))

    return test


def assert_follows(parameter, definition, **tolerance):
    """For a form that onnxruntime has no CPU kernel for. `definition` takes the fed inputs, and is written in NumPy."""
    (row,) = parameter.values
    converted = standard(row[0])
    for feed in feeds_of(row):
        assert_same(run(converted, feed), definition(*feed.values()), **tolerance)
