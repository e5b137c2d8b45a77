"""What a conversion changes in a model's inputs and outputs is allowed for, and so checked."""

import json

import numpy as np
import onnx
import pytest
from coremltools.converters.mil.mil import Builder as mb
from coremltools.converters.mil.mil import types
from coremltools.models.utils import load_spec
from PIL import Image
from support.mil_cases import package
from support.onnx_cases import W, parse
from support.verifying import TARGETS, command, network, save

from convert import ConversionError, convert_file, verify_model

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def picture_model(path, layout="nchw"):
    declared, turn = ("N,3,6,4", "0,1,2,3") if layout == "nchw" else ("N,6,4,3", "0,3,1,2")
    text = f"""g (float[{declared}] x) => (y) {{
        a = Transpose<perm=[{turn}]>(x) b = Conv(a, k) [bend] c = Tanh(b) d = Flatten(c) y = MatMul(d, m)
    }}"""
    return save(text, path, k=W(2, 3, 3, 3) / 3, m=W(16, 4))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_an_image_classifier(to, layout, tmp_path):
    source, target = picture_model(tmp_path / "in.onnx", layout), tmp_path / TARGETS[to]
    options = {"image": "x", "mean": MEAN, "std": STD, "color": "bgr", "rename": {"x": "photo", "y": "odds"}}
    found = convert_file(source, target, labels=list("abcd"), softmax=True, verify=True, **options).verification
    assert found
    assert [(y.name, y.top1_agreement) for y in found.outputs] == [("classLabel", 1), ("y", 1)]
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).save(tmp_path / "cat.png")
    assert verify_model(source, target, data=tmp_path / "cat.png")  # the target says how it was made
    assert not verify_model(source, target, mean=MEAN[::-1], std=STD)
    assert not verify_model(source, target, labels=list("bcda"))


def test_wrong_preprocessing_in_the_target(tmp_path):
    source, target = picture_model(tmp_path / "in.onnx"), tmp_path / "out.mlmodel"
    convert_file(source, target, image="x", scale=1 / 255, bias=[0.1, 0.2, 0.3])
    spec = load_spec(str(target))
    spec.neuralNetwork.preprocessing[0].scaler.blueBias = 0
    target.write_bytes(spec.SerializeToString())
    assert verify_model(source, target).status == "different"


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "mxnet"])
def test_an_image_output(to, tmp_path):
    source = save("g (float[1,5,4,3] x) => (y) { y = Sin(x) }", tmp_path / "in.onnx")
    options = {"image": "x", "std": 0.5, "image_output": "y", "output_scale": 200, "output_bias": [100, 0, 50]}
    assert convert_file(source, tmp_path / TARGETS[to], verify=True, **options).verification


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "mxnet"])
def test_cuts_around_nodes_that_nothing_can_run(to, tmp_path):
    text = "g (float[2,4] x) => (y) { a = local.Before(x) b = MatMul(a, m) [bend] c = Tanh(b) y = local.After(c) }"
    source, target = save(text, tmp_path / "in.onnx", m=W(4, 4)), tmp_path / TARGETS[to]
    cuts = {"inputs": ["a"], "outputs": ["c"], "input_shapes": {"a": (2, 4)}}
    assert convert_file(source, target, verify=True, **cuts).verification
    found = verify_model(source, target)  # MXNet has no metadata, so there only the names tell
    assert (found.status, found.source_engine, [y.name for y in found.outputs]) == ("passed", "onnxruntime", ["c"])
    wrong = verify_model(save(text.replace("Tanh", "Sin"), tmp_path / "other.onnx", m=W(4, 4)), target)
    assert (wrong.status, wrong.divergence.node) == ("different", "bend")


def test_renames_that_swap_two_names(tmp_path):
    source = save("g (float[3] a, float[3] b) => (y, z) { y = Sub(a, b) z = Sin(a) }", tmp_path / "in.onnx")
    convert_file(source, tmp_path / "out.mlmodel", rename={"a": "b", "b": "a", "y": "z", "z": "y"})
    assert verify_model(source, tmp_path / "out.mlmodel")


@pytest.mark.parametrize("inputs", ["float[3] b, float[3] a", "float[3] p, float[3] q"])
def test_by_name_and_else_by_position(inputs, tmp_path):
    source = save("g (float[3] a, float[3] b) => (y) { y = Sub(a, b) }", tmp_path / "a.onnx")
    operands = "a, b" if "a" in inputs.split() else "p, q"
    assert verify_model(source, save(f"g ({inputs}) => (z) {{ z = Sub({operands}) }}", tmp_path / "b.onnx"))


@pytest.mark.parametrize(
    ("shapes", "tried"),
    [
        ((2, 3, 5), {(2, 3, 5)}),
        ((1, 3, "5:9"), {(1, 3, 9), (1, 3, 8)}),
        ([(1, 3, 5), (2, 3, 7)], {(1, 3, 5), (2, 3, 7)}),
        (("N", 3, "S"), {(1, 3, 32), (3, 3, 64)}),
    ],
)
def test_only_sizes_that_the_target_allows(shapes, tried, tmp_path):
    source = save("g (float[N,3,S] x) => (y) { y = Sin(x) }", tmp_path / "in.onnx")
    convert_file(source, tmp_path / "out.mlpackage", input_shapes={"x": shapes})
    found = verify_model(source, tmp_path / "out.mlpackage")
    assert (found.status, {sample["x"] for sample in found.input_shapes}) == ("passed", tried)


def test_sizes_at_which_the_source_fails_are_passed_over(tmp_path):
    text = "g (float[1,S] x) => (y) { n = Shape<start=1>(x) p = Slice(places, zero, n) y = Add(x, p) }"
    source = save(text, tmp_path / "in.onnx", places=W(20), zero=[0])
    found = convert_file(source, tmp_path / "out.mlmodel", verify=True).verification
    assert (found.status, {sample["x"] for sample in found.input_shapes}) == ("passed", {(1, 20), (1, 16)})


def test_the_record_holds_only_what_it_may(tmp_path):
    source = save(network(), tmp_path / "in.onnx")
    (plugin := tmp_path / "plugin.py").write_text("raise SystemExit")
    target = network()
    onnx.helper.set_model_props(target, {"model-convert.interface": json.dumps({"plugins": [str(plugin)]})})
    assert verify_model(source, save(target, tmp_path / "out.onnx"))
    onnx.helper.set_model_props(target, {"model-convert.interface": "[1"})
    with pytest.raises(ConversionError, match="is not a JSON object"):
        verify_model(source, save(target, tmp_path / "out.onnx"))


def test_a_plain_conversion_leaves_no_record(tmp_path):
    convert_file(save(network(), tmp_path / "in.onnx"), tmp_path / "out.mlmodel", input_shapes={"x": (1, 2, 8, 8)})
    assert not load_spec(str(tmp_path / "out.mlmodel")).description.metadata.userDefined


def test_a_classifier_of_dictionaries(tmp_path):
    def model(weights):
        text = f"""g (map(string, float) words) => (string[1] label, float[1,2] odds) {{
            row = ai.onnx.ml.DictVectorizer<string_vocabulary=["good", "bad", "fine"]>(words)
            [line] label, odds = ai.onnx.ml.LinearClassifier<
                classlabels_strings=["no", "yes"], coefficients={weights}, intercepts=[0.1, 0.0],
                post_transform="SOFTMAX"
            >(row)
        }}"""
        parsed = parse(text)
        parsed.opset_import.add(domain="ai.onnx.ml", version=3)
        return parsed

    source, target = save(model([0.0, 1.0, 0.0, 1.0, 0.0, 0.5]), tmp_path / "in.onnx"), tmp_path / "out.mlmodel"
    assert command(source, target, "--verify").exit_code == 0
    wrong = verify_model(save(model([0.0, 1.0, 0.0, 1.0, 0.0, 0.6]), tmp_path / "other.onnx"), target)
    assert (wrong.status, wrong.divergence.node) == ("different", "line")
    (tmp_path / "data.json").write_text('{"words": {"bad": 2}}')
    assert "0.8909  no" in command("run", target, tmp_path / "data.json").stdout  # the logistic function of 2.1


def test_a_state_starts_at_zero(tmp_path):
    def accumulate(x, total):
        return mb.coreml_update_state(state=total, value=mb.add(x=mb.read_state(input=total), y=mb.square(x=x)))

    inputs = {"x": mb.placeholder((3,), types.fp16), "total": mb.state_tensor_placeholder((3,), types.fp16)}
    package(accumulate, inputs).save(str(source := tmp_path / "in.mlpackage"))
    checks = {"data": {"x": [1, 2, 3]}, "expect": {load_spec(str(source)).description.output[0].name: [1, 4, 9]}}
    assert convert_file(source, tmp_path / "out.onnx", verify=True, **checks).verification
