import json

import numpy as np
import onnx
import PIL.Image
import pytest
from support.onnx_cases import W, parse
from support.running import run
from support.targets import CORE_ML, Converted
from support.vision import HEIGHT, LABELS, WIDTH, segmenter

from convert import ConversionError, convert_file, convert_onnx, run_model, verify_model

OPTIONS = {"segmenter": True, "image": "image", "labels": LABELS}
PICTURE = {"image": W(1, 3, HEIGHT, WIDTH)}


def at_full_size(scores, size=(HEIGHT, WIDTH)):
    """By onnxruntime's bilinear Resize."""
    model = parse(
        'g (float[1,C,H,W] x) => (float[1,C,A,B] y) { y = Resize<mode="linear">(x, , , s) }',
        s=[*scores.shape[:2], *size],
    )
    return run(model, {"x": scores})[0][0]


SCORES = run(segmenter(), PICTURE)[0]


@pytest.mark.parametrize("to", CORE_ML)
@pytest.mark.parametrize("end", ["y = Identity(scores)", "y = Transpose<perm=[0,2,3,1]>(scores)"])
def test_a_class_for_each_pixel(to, end):
    result = Converted(segmenter(end), to, **OPTIONS)
    (classes,) = run(result.back, PICTURE)
    assert classes.dtype == np.int32
    np.testing.assert_array_equal(classes, at_full_size(SCORES).argmax(0))
    metadata = result.spec.description.metadata.userDefined
    assert metadata["com.apple.coreml.model.preview.type"] == "imageSegmenter"
    assert json.loads(metadata["com.apple.coreml.model.preview.params"]) == {"labels": LABELS}


@pytest.mark.parametrize("to", CORE_ML)
def test_a_flexible_image(to):
    back, picture = Converted(segmenter(size="H,W"), to, **OPTIONS).back, {"image": W(1, 3, 22, 37)}
    expected = at_full_size(run(segmenter(size="H,W"), picture)[0], (22, 37)).argmax(0)
    np.testing.assert_array_equal(run(back, picture)[0], expected)


@pytest.mark.parametrize("to", CORE_ML)
def test_classes_that_the_model_picks_itself_are_repeated(to):
    back = Converted(segmenter("y = ArgMax<axis=1, keepdims=0>(scores)"), to, **OPTIONS).back
    np.testing.assert_array_equal(run(back, PICTURE)[0], SCORES[0].argmax(0).repeat(4, 0).repeat(4, 1))


@pytest.mark.parametrize(("end", "threshold"), [("y = Identity(scores)", 0), ("y = Sigmoid(scores)", 0.5)])
def test_one_score_parts_two_labels(end, threshold):
    model = segmenter(end, classes=1)
    back = Converted(model, "mlmodel", **{**OPTIONS, "labels": ["background", "person"]}).back
    np.testing.assert_array_equal(run(back, PICTURE)[0], at_full_size(run(model, PICTURE)[0])[0] > threshold)


def test_refusals():
    with pytest.raises(ConversionError, match=r"2 labels, and no output \('y' \[1, 3, 8, 16\]\)"):
        convert_onnx(segmenter(), **{**OPTIONS, "labels": LABELS[:2]})
    with pytest.raises(ConversionError, match="a logit or a probability"):
        convert_onnx(segmenter("y = Relu(scores)", classes=1), **{**OPTIONS, "labels": LABELS[:2]})
    with pytest.raises(ConversionError, match="may be 'y' or 'scores'; keep one with --outputs"):
        convert_onnx(segmenter("y = Neg(scores)"), outputs=["y", "scores"], **OPTIONS)
    with pytest.raises(ConversionError, match="may be masks of objects"):
        convert_onnx(
            segmenter('y = Neg(scores) rows = Einsum<equation="ncij->nci">(scores)'), outputs=["y", "rows"], **OPTIONS
        )


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_verify(tmp_path, to):
    onnx.save(segmenter(), source := tmp_path / "m.onnx")
    done = convert_file(source, target := tmp_path / f"m.{to}", scale=1 / 128, bias=-1, verify=True, **OPTIONS)
    assert done.verification.status == "passed"
    onnx.save(segmenter("y = Neg(scores)"), source)
    assert "pixels have another class" in verify_model(source, target).outputs[0].problem


def test_run_gives_the_shares_and_draws_the_mask(tmp_path):
    model = parse("g (float[1,3,4,8] image) => (float[1,3,4,8] y) { y = Identity(image) }")  # the strongest colour
    convert_onnx(model, **OPTIONS).save(target := tmp_path / "m.mlmodel")
    pixels = np.zeros((200, 400, 3), np.uint8)
    pixels[:, :100, 0] = pixels[:, 100:, 2] = 200
    PIL.Image.fromarray(pixels).save(tmp_path / "in.png")
    done = run_model(target, tmp_path / "in.png", draw=tmp_path / "out.png")
    assert done.class_shares == (("<bird>", 0.75), ("cat", 0.25))
    tints = 2 * np.asarray(PIL.Image.open(tmp_path / "out.png"), int)[150] - pixels[150]
    assert np.flatnonzero(np.abs(np.diff(tints, axis=0)).max(1) > 2).tolist() == [99]
