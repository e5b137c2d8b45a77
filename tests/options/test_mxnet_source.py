"""The options on the trained MXNet model of `fixtures/`, against the NumPy code that trained it."""

import numpy as np
import pytest
from support.running import FIXTURES, assert_same, run, to_onnx

from convert import convert_file

pytestmark = pytest.mark.parametrize("name", ["m.mlmodel", "m.mlpackage"])
SOURCE, SAMPLES = FIXTURES / "shapes-symbol.json", np.load(FIXTURES / "shapes.npz")


def test_a_compressed_classifier_of_images(name, tmp_path):
    options = {"image": "image", "mean": 0.5, "std": 0.25, "labels": FIXTURES / "labels.txt", "quantize": "int8"}
    done = convert_file(SOURCE, tmp_path / name, rename={"image": "photo"}, **options)
    assert done.compression.tensors == 1
    model = to_onnx(tmp_path / name)
    for image, label, probabilities in zip(
        *(SAMPLES[key] for key in ("images", "labels", "probabilities")), strict=True
    ):
        got = run(model, {"photo": 255 * (image[None] * 0.25 + 0.5)})
        assert got[0].tolist() == [label]
        assert_same(got[1:], [probabilities[None]], atol=0.01)


@pytest.mark.parametrize("shape", [("1:8", 1, 12, 12), [(2, 1, 12, 12), (8, 1, 12, 12)]])
def test_flexible_shapes(name, shape, tmp_path):
    convert_file(SOURCE, tmp_path / name, input_shapes={"image": shape}, precision="float32")
    for count in 2, 8:
        got = run(to_onnx(tmp_path / name), {"image": SAMPLES["images"][:count]})
        assert_same(got, [SAMPLES["probabilities"][:count]])


def test_two_cuts_make_the_whole(name, tmp_path):
    parts = tmp_path / f"first-{name}", tmp_path / f"second-{name}"
    convert_file(SOURCE, parts[0], outputs="relu0_output", precision="float32")
    convert_file(SOURCE, parts[1], inputs="relu0_output", precision="float32")
    (between,) = run(to_onnx(parts[0]), {"image": SAMPLES["images"]})
    assert_same(run(to_onnx(parts[1]), {"relu0_output": between}), [SAMPLES["probabilities"]])
