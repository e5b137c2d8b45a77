"""A target is compared with what was asked for, and held to what it declares."""

import pytest
from support.onnx_cases import parse
from support.verifying import TARGETS, edit_spec, normal, save, verdict

from convert import convert_file, verify_model

LABELS = ["cat", "dog", "fox", "owl"]
SCORES = "g (float[1,6] x) => (odds) { logits = Gemm(x, w, b) odds = Softmax(logits) }"
WEIGHTS = {"w": normal(6, 4), "b": [0.0, 0.0, -30.0, -30.0]}  # the last two classes never win


def swap_the_rare_labels(spec):
    spec.neuralNetworkClassifier.stringClassLabels.vector[2:] = ["owl", "fox"]


def test_labels_that_no_input_reaches(tmp_path):
    source, target = save(SCORES, tmp_path / "in.onnx", **WEIGHTS), tmp_path / "out.mlmodel"
    assert convert_file(source, target, labels=iter(LABELS), verify=True).verification
    edit_spec(target, swap_the_rare_labels)
    assert "not those that its conversion was given" in verify_model(source, target).notes[-1]
    found = verify_model(source, target, labels=LABELS)
    assert (found.status, "class 2 'owl', and the given labels call it 'fox'" in found.notes[-1]) == ("different", True)
    edit_spec(target, lambda spec: spec.description.metadata.userDefined.clear())
    assert "--labels" in verify_model(source, target).notes[-1]


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "onnx"])
@pytest.mark.parametrize(("made", "asked"), [("rgb", "bgr"), ("bgr", "rgb"), ("bgr", "bgr")])
@pytest.mark.parametrize("side", [{"image": "x", "scale": 1 / 255}, {"image_output": "y", "output_scale": 50}])
def test_the_order_of_colours(side, made, asked, to, tmp_path):
    model = parse("g (float[1,3,8,8] x) => (y) { y = Conv(x, w) }", w=normal(3, 3, 1, 1))
    found = verdict(model, model, tmp_path, to, color=made, asked={"color": asked}, **side)
    assert found.status == ("passed" if made == asked else "different")


def test_a_lost_last_node(tmp_path):
    whole, short = parse(SCORES, **WEIGHTS), parse("g (float[1,6] x) => (logits) { logits = Gemm(x, w, b) }", **WEIGHTS)
    found = verdict(whole, short, tmp_path)
    assert (found.status, "--outputs logits" in found.notes[-1]) == ("unverified", True)
    for found in (
        verdict(whole, short, tmp_path, asked={"outputs": "logits"}),
        verdict(whole, whole, tmp_path, outputs="logits"),
    ):
        assert (found.status, found.notes) == ("passed", ("the target leaves out the source's output 'odds'",))


def set_shape(side, shape):
    def change(spec):
        getattr(spec.description, side)[0].type.multiArrayType.shape[:] = shape

    return change


@pytest.mark.parametrize(
    ("shape", "change", "words"),
    [
        ((2, 4), set_shape("output", [2, 5]), "computes the shape [2, 3]"),
        ((2, 4), set_shape("output", [3, 2]), "computes the shape [2, 3]"),
        ((2, 4), set_shape("output", [3]), "computes the shape [2, 3]"),
        (("2:8", 4), set_shape("input", [9, 4]), "[9, 4], is outside its range"),
        (("4:8", 4), lambda _: None, "forbids the source's shape [2, 4]"),
        ([(1, 4), (3, 4)], lambda _: None, "forbids the source's shape [2, 4]"),
    ],
)
def test_a_false_declaration(shape, change, words, tmp_path):
    text, target = "g (float[{},4] x) => (y) {{ y = MatMul(x, w) }}", tmp_path / TARGETS["mlmodel"]
    convert_file(save(text.format("N"), tmp_path / "any.onnx", w=normal(4, 3)), target, input_shapes={"x": shape})
    edit_spec(target, change)
    found = verify_model(save(text.format(2), tmp_path / "in.onnx", w=normal(4, 3)), target)
    assert (found.status, words in found.notes[-1]) == ("different", True), found.notes
