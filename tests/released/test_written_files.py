"""Targets that a release wrote, with version 1 of the metadata entry model-convert.interface."""

import json

import numpy as np
import onnx
import pytest
from support.running import FIXTURES, assert_same, run

from convert import convert_coreml, inspect_model, verify_model

RELEASED = FIXTURES / "released" / "56ebe28"
SAMPLES = np.load(FIXTURES / "shapes.npz")


@pytest.mark.parametrize("name", ["image.mlmodel", "image.mlpackage", "cut.mlmodel"])
def test_a_target_verifies_without_its_options(name):
    assert verify_model(FIXTURES / "shapes.onnx", RELEASED / name).status == "passed"


def test_a_target_of_a_core_ml_source_is_compared_without_its_options():
    found = verify_model(FIXTURES / "shapes.mlmodel", RELEASED / "cut.onnx")
    assert found.status != "different"
    assert [(output.name, output.passed) for output in found.outputs] == [("pooled", True)]


def test_the_record_is_what_makes_it_pass():
    assert verify_model(FIXTURES / "shapes.onnx", RELEASED / "image.mlmodel", mean=0.0).status == "different"


def test_the_record_is_shown_whole():
    record = json.loads(inspect_model(RELEASED / "image.mlmodel").metadata["model-convert.interface"])
    assert record == {"image": "image", "mean": 0.5, "std": 0.25}


def test_the_files_still_give_the_trained_numbers():
    image, expected = SAMPLES["images"][:1], SAMPLES["probabilities"][:1]
    label, scores = run(convert_coreml(RELEASED / "image.mlmodel"), {"image": (image * 0.25 + 0.5) * 255})
    assert label.tolist() == SAMPLES["labels"][:1].tolist()
    assert_same([scores], [expected])
    assert_same(run(convert_coreml(RELEASED / "image.mlpackage"), {"picture": (image + 1) * 127.5}), [expected])
    assert [y.name for y in onnx.load(RELEASED / "cut.onnx").graph.output] == ["embedding"]
