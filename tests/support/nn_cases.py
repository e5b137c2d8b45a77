"""Rows of the NeuralNetwork layer tables: one layer each, judged by NumPy written from Apple's specification."""

import numpy as np
import pytest
from coremltools.proto import Model_pb2

from support.onnx_cases import SIZES
from support.running import assert_same, run, to_onnx


def _fields(value):
    if isinstance(value, np.ndarray):
        return {"floatValue": value.ravel().tolist()}
    if isinstance(value, dict):
        return {name: _fields(item) for name, item in value.items()}
    return [_fields(item) for item in value] if isinstance(value, list) else value


def layer(kind, inputs, outputs, **parameters):
    """A layer message as a dict. Blobs are named in a string with spaces between them; an array stands for weights."""
    return {"name": outputs or kind, "input": inputs.split(), "output": outputs.split(), kind: _fields(parameters)}


def network(inputs, outputs, *layers, mapping="EXACT_ARRAY_MAPPING"):
    """`inputs` maps names to shapes, in which a string is a flexible size."""
    spec = Model_pb2.Model(specificationVersion=5, neuralNetwork={"layers": layers, "arrayInputShapeMapping": mapping})
    for name, shape in inputs.items():
        array = spec.description.input.add(name=name).type.multiArrayType
        array.dataType = array.FLOAT32
        array.shape.extend(SIZES[0].get(size, size) for size in shape)
        if any(isinstance(size, str) for size in shape):
            for size in shape:
                low, high = (1, -1) if isinstance(size, str) else (size, size)
                array.shapeRange.sizeRanges.add(lowerBound=low, upperBound=high)
    for name in outputs.split():
        spec.description.output.add(name=name).type.multiArrayType.dataType = "FLOAT32"
    return spec


def case(kind, inputs, expected, /, outputs=1, **parameters):
    """`expected` computes the outputs from the inputs."""
    fed = {f"in{i}": x for i, x in enumerate(inputs)}
    results = " ".join(f"out{i}" for i in range(outputs))
    spec = network(
        {name: x.shape for name, x in fed.items()}, results, layer(kind, " ".join(fed), results, **parameters)
    )
    label = "-".join([kind, *(f"{name}={v}" for name, v in parameters.items() if isinstance(v, str | int))])
    return pytest.param((spec, fed, expected), id=label[:100])


def check(row):
    spec, inputs, compute = row
    rng, model = np.random.default_rng(0), to_onnx(spec)
    for sizes in SIZES:
        feed = {name: x.sample(sizes, rng) for name, x in inputs.items()}
        expected = compute(*(value.astype(float) for value in feed.values()))
        expected = expected if len(spec.description.output) > 1 else [expected]
        assert_same(run(model, feed), expected, atol=1e-4)
    pinned = to_onnx(spec, input_shapes={name: value.shape for name, value in feed.items()})
    assert_same(run(pinned, feed), expected, atol=1e-4)


def table(*rows):
    """A test of each row."""

    @pytest.mark.parametrize("row", rows)
    def test(row):
        check(row)

    return test
