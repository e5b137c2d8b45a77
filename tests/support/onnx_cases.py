"""Rows of the ONNX operator tables: one node each, judged by onnxruntime."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from convert import ConversionError, convert_mxnet
from support.checkpoints import Checkpoint
from support.programs import APPLE_OPENS_PACKAGES, Package, assert_program_converts
from support.running import assert_same, layer_kinds, run, to_onnx, to_spec

# A model with named dimensions is run at both of these, and is also converted with the first pinned.
SIZES = ({"N": 2, "D": 6, "H": 9, "W": 8, "S": 5, "One": 1}, {"N": 3, "D": 7, "H": 12, "W": 11, "S": 40, "One": 1})


@dataclass
class Input:
    shape: tuple
    dtype: type
    low: float
    high: float
    fixed: object = None

    def sample(self, sizes, rng):
        if self.fixed is not None:
            return self.fixed
        return rng.uniform(self.low, self.high, [sizes.get(dim, dim) for dim in self.shape]).astype(self.dtype)


def X(*shape, dtype=np.float32, low=-3, high=3):
    """A model input with random values."""
    return Input(shape, dtype, low, high)


def given(values, dtype=None):
    """A model input with these values."""
    array = _array(values) if dtype is None else np.array(values, dtype)
    return Input(array.shape, array.dtype.type, 0, 0, array)


def W(*shape, low=-1, high=1, dtype=np.float32):
    """A weight."""
    return np.random.default_rng(list(shape)).uniform(low, high, shape).astype(dtype)


def _array(values):
    array = np.asarray(values)
    return array.astype(np.float32) if array.dtype == float and not isinstance(values, np.ndarray) else array


def parse(text, opset=18, **weights):
    """A model from ONNX's text form of a graph."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(_array(value), name) for name, value in weights.items())
    return model


def assert_converts(model, *feeds, **options):
    """In both formats the model gives onnxruntime's numbers on each of `feeds`. Returns the NeuralNetwork's spec."""
    if APPLE_OPENS_PACKAGES:
        assert_program_converts(model, *feeds, **options)
    spec = to_spec(model, **options)
    back = to_onnx(spec)
    for feed in feeds:
        assert_same(run(back, feed), run(model, feed))
    return spec


def case(op, *inputs, opset=18, outputs=1, layer=None, judge="onnxruntime", domain="", **attributes):
    """`layer` is a NeuralNetwork layer that must be used. `judge="reference"` is for forms that onnxruntime lacks."""
    attributes = {name.rstrip("_"): value for name, value in attributes.items()}  # for those named like an argument
    names = ["" if x is None else f"in{i}" for i, x in enumerate(inputs)]
    fed = {name: x for name, x in zip(names, inputs, strict=True) if isinstance(x, Input)}
    graph = helper.make_graph(
        [helper.make_node(op, names, results := [f"out{i}" for i in range(outputs)], domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.shape)
            for n, x in fed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(_array(x), n) for n, x in zip(names, inputs, strict=True) if n and n not in fed],
    )
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    label = "-".join([f"{op}{opset}", *(f"{name}={value}" for name, value in attributes.items())]).replace(" ", "")
    return pytest.param((model, fed, layer, judge), id=label[:120])


def check(row, to):
    model, inputs, layer, judge = row
    rng = np.random.default_rng(0)
    feeds = [{name: x.sample(sizes, rng) for name, x in inputs.items()} for sizes in SIZES]
    expected = [
        run(model, feed) if judge == "onnxruntime" else ReferenceEvaluator(model).run(None, feed) for feed in feeds
    ]
    variants = [({}, feeds)]
    if any(isinstance(dim, str) for x in inputs.values() for dim in x.shape):
        variants.append(({"input_shapes": {name: value.shape for name, value in feeds[0].items()}}, feeds[:1]))
    if to == "mxnet":
        _check_mxnet(model, variants, expected)
        return
    for options, used in variants:
        written = Package(model, precision="float32", **options) if to == "mlpackage" else to_spec(model, **options)
        back = to_onnx(written.path if to == "mlpackage" else written)
        for feed, outputs in zip(used, expected, strict=False):
            assert_same(run(back, feed), outputs)
    if to == "mlpackage":
        # Float16 and the other versions change only types and arguments, which coremltools checks as it loads.
        assert all(Package(model, min_ios=version).ops() for version in (15, 18))
    else:
        assert layer is None or layer in layer_kinds(written)


def _check_mxnet(model, variants, expected):
    """Real MXNet judges, and the first file is read back. Sizes that are not fixed may be refused, with the flag."""
    is_read = False
    for options, used in variants:
        try:
            written = Checkpoint(model, **options)
        except ConversionError as error:
            if options or len(variants) == 1 or "--input-shape" not in str(error):
                raise
            continue
        for feed, outputs in zip(used, expected, strict=False):
            assert_same(written.run(feed), outputs)
        if not is_read:
            assert_same(run(convert_mxnet(written.path), used[-1]), expected[len(used) - 1])
            is_read = True


def table(*rows):
    """A test of each row, in each target format."""

    @pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "mxnet"])
    @pytest.mark.parametrize("row", rows)
    def test(row, to):
        check(row, to)

    return test
