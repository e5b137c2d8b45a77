"""ONNX's own operator tests, from the installed package. Every input but the first becomes a weight."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from support.programs import Package
from support.running import assert_same, run, to_onnx, to_spec

from convert import ConversionError

# Core ML has nothing like these, so their cases must be refused or right.
MAY_BE_REFUSED = re.compile(
    "|".join(
        [
            r"bitshift_\w+int(32|64)|bitwise_\w+i(32|64)",  # more bits than a float holds
            r"^test_(bitcast|dequantizepacked|melweightmatrix|pack|tfidfvectorizer|unique|unpack)",
            r"^test_(flexattention|image_decoder|optional)",
            r"^test_(adagrad|adam|ai_onnx_ml|momentum|nesterov|training)|training_mode",
            r"log1p\w+float64",
        ]
    )
)
UNREPEATABLE = re.compile(r"bernoulli|random|training_dropout")
TYPES = {np.dtype(name) for name in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]}


def is_plain(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype in TYPES and value.size > 0 and value.ndim <= 5


def plain_cases():
    """Those with tensors that Core ML can hold, less the copies that only spell out a function body."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow on purpose
        cases = collect_testcases(None)
    for case in cases:
        inputs, outputs = case.data_sets[0]
        if (
            inputs
            and all(map(is_plain, [inputs[0], *outputs]))
            and "expanded" not in case.name
            and not UNREPEATABLE.search(case.name)
        ):
            yield pytest.param(case, id=case.name)


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
@pytest.mark.parametrize("case", list(plain_cases()))
def test_case(case, to):
    (first, *others), expected = case.data_sets[0]
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for declared, value in zip(model.graph.input[1:], others, strict=True):
        tensor = model.graph.initializer.add()
        tensor.CopyFrom(
            value if isinstance(value, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(value))
        )
        tensor.name = declared.name
    try:
        written = to_spec(model) if to == "mlmodel" else Package(model, precision="float32")
    except ConversionError:
        assert MAY_BE_REFUSED.search(case.name)
        return
    # Float16 cases were rounded at each step, and Core ML's float32 is not.
    tolerance = (
        {"rtol": 1e-2, "atol": 1e-2} if np.float16 in (first.dtype, expected[0].dtype) else {"rtol": 1e-3, "atol": 1e-4}
    )
    back = to_onnx(written if to == "mlmodel" else written.path)
    assert_same(run(back, {model.graph.input[0].name: first}), expected, **tolerance)
