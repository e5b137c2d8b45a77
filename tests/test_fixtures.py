"""The trained model of `fixtures/`, against the NumPy code that trained it."""

import numpy as np
import onnx
from coremltools.models.utils import load_spec
from support.running import FIXTURES, assert_same, layer_kinds, run, to_onnx

from convert import convert_file

SAMPLES = np.load(FIXTURES / "shapes.npz")


def test_onnx_to_mlmodel(tmp_path):
    convert_file(FIXTURES / "shapes.onnx", tmp_path / "out.mlmodel")
    spec = load_spec(str(tmp_path / "out.mlmodel"))
    assert layer_kinds(spec) == ["convolution", "activation", "pooling", "flattenTo2D", "innerProduct", "softmaxND"]
    assert_same(run(to_onnx(spec), {"image": SAMPLES["images"]}), [SAMPLES["probabilities"]])


def test_mlmodel_to_onnx(tmp_path):
    convert_file(FIXTURES / "shapes.mlmodel", tmp_path / "out.onnx")
    probabilities, labels = run(onnx.load(tmp_path / "out.onnx"), {"image": SAMPLES["images"]})
    assert_same([probabilities], [SAMPLES["probabilities"]])
    assert labels.tolist() == SAMPLES["labels"].tolist()
