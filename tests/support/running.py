"""Running and judging models. Core ML cannot run here, so a written network is judged by reading it back."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from convert import convert_coreml, convert_onnx

FIXTURES = Path(__file__).parents[2] / "fixtures"


def run(model, feeds):
    """onnxruntime's outputs, with the feeds in the model's own types and with scalars as it declares them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    fitted = {}
    for declared in model.graph.input:
        if declared.name in feeds:
            tensor = declared.type.tensor_type
            value = np.asarray(feeds[declared.name], onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
            fitted[declared.name] = np.atleast_1d(value) if tensor.shape.dim else value
    return session.run(None, fitted)


def to_onnx(spec, **options):
    model = convert_coreml(spec, **options)
    onnx.checker.check_model(model, full_check=True)
    assert [entry.domain for entry in model.opset_import] == [""]
    return model


def validate(path):
    """By Apple's validator, where MLMODEL_VALIDATOR names a build of it."""
    if validator := os.environ.get("MLMODEL_VALIDATOR"):
        verdict = subprocess.run([validator, path], capture_output=True, text=True, check=False)
        assert verdict.returncode == 0, verdict.stdout


def to_spec(model, **options):
    network = convert_onnx(model, to="mlmodel", **options)
    with tempfile.TemporaryDirectory() as folder:
        network.save(path := Path(folder) / "model.mlmodel")
        validate(path)
    return network.spec


def layer_kinds(spec):
    return [layer.WhichOneof("layer") for layer in spec.neuralNetwork.layers]


def assert_same(got, expected, rtol=1e-4, atol=1e-5):
    """Equal outputs, given that Core ML holds a scalar as [1] and has fewer types."""
    assert len(got) == len(expected)
    for value, want in zip(got, map(np.atleast_1d, expected), strict=True):
        assert value.shape == want.shape
        np.testing.assert_allclose(value.astype(float), want.astype(float), rtol, atol)
