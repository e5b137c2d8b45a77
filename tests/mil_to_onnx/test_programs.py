"""Control flow, states, functions, interfaces and the package itself."""

import json
import shutil

import coremltools as ct
import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from coremltools.converters.mil.mil import Builder as mb
from coremltools.converters.mil.mil import types
from support.mil_cases import check, package
from support.onnx_cases import W, X, given
from support.running import assert_same, run, to_onnx

from convert import ConversionError, ConversionWarning, convert_coreml
from convert.cli import main

PASSES = {"pass_pipeline": ct.PassPipeline.DEFAULT}


@pytest.mark.parametrize("flag", [0, 1])
def test_cond(flag):
    def build(x, choice):
        pred = mb.cast(x=mb.squeeze(x=choice), dtype="bool")
        return mb.cond(pred=pred, _true_fn=lambda: mb.add(x=x, y=1.0), _false_fn=lambda: mb.mul(x=x, y=3.0))

    check(build, {"x": X("N", 2), "choice": given([flag], np.int32)}, lambda x, _: x + 1 if flag else x * 3)


@pytest.mark.parametrize("count", [0, 5])
def test_while_loop(count):
    def build(x, n):
        return mb.while_loop(
            _cond=lambda i, _: mb.less(x=i, y=mb.squeeze(x=n)),
            _body=lambda i, y: (mb.add(x=i, y=1), mb.mul(x=y, y=2.0)),
            loop_vars=(0, x),
        )[1]

    check(build, {"x": X(3), "n": given([count], np.int32)}, lambda x, _: x * 2**count)


def test_a_list_grows():
    def build(x):
        rows = mb.list_write(ls=mb.make_list(init_length=1, elem_shape=(2,)), index=0, value=x)
        rows = mb.list_scatter(ls=rows, indices=[2, 1], value=W(2, 2))
        return mb.list_gather(ls=rows, indices=[1, 0]), mb.list_read(ls=rows, index=2), mb.list_length(ls=rows)

    check(build, {"x": X(2)}, lambda x: [np.stack([W(2, 2)[1], x]), W(2, 2)[0], 3])


@pytest.mark.parametrize("is_among_the_inputs", [False, True])
def test_a_state_becomes_an_input_and_an_output(is_among_the_inputs):
    def build(x, total):
        added = mb.coreml_update_state(state=total, value=mb.add(x=mb.read_state(input=total), y=x))
        return mb.mul(x=added, y=np.float16(2), name="y")

    inputs = {"x": X(2, dtype=np.float16), "total": mb.state_tensor_placeholder((2,), dtype=types.fp16)}
    spec = package(build, inputs).get_spec()
    if is_among_the_inputs:
        spec.description.input.insert(0, spec.description.state.pop())
    model = convert_coreml(spec)
    assert [output.name for output in model.graph.output] == ["y", "total_out"]
    assert_same(run(model, {"x": [1, 2], "total": [10, 20]}), [[22, 44], [11, 22]])


def test_functions(tmp_path):
    functions = ct.utils.MultiFunctionDescriptor()
    for name in ("sin", "cos"):
        package(lambda x, op=name: getattr(mb, op)(x=x), {"x": X(3)}).save(path := str(tmp_path / f"{name}.mlpackage"))
        functions.add_function(path, "main", name)
    functions.default_function_name = "cos"
    ct.utils.save_multifunction(functions, source := str(tmp_path / "both.mlpackage"))
    with pytest.warns(ConversionWarning, match="only the default function 'cos'.*'sin'"):
        assert_same(run(to_onnx(source), {"x": W(3)}), [np.cos(W(3))])
    assert CliRunner().invoke(main, [source, str(tmp_path / "out.onnx"), "--function", "sin"]).exit_code == 0
    assert_same(run(onnx.load(tmp_path / "out.onnx"), {"x": W(3)}), [np.sin(W(3))])
    with pytest.raises(ConversionError, match="no function 'tan', only 'sin', 'cos'"):
        convert_coreml(source, function="tan")


@pytest.mark.parametrize("labels", [["cat", "dög", "eel"], [7, 8, 9]])
def test_a_classifier(labels):
    model = package(lambda x: mb.softmax(x=x), {"x": X(1, 3)}, classifier_config=ct.ClassifierConfig(labels), **PASSES)
    converted = to_onnx(model)
    label, scores = run(converted, {"x": np.log([[0.2, 0.7, 0.1]])})
    assert label.ravel().tolist() == [labels[1]]
    np.testing.assert_allclose(scores.ravel(), [0.2, 0.7, 0.1], 1e-5)
    assert json.loads({entry.key: entry.value for entry in converted.metadata_props}["class_labels"]) == labels


def test_an_image_input_keeps_its_scaling():
    image = ct.ImageType("x", (1, 3, 2, 2), scale=0.5, bias=[1, 2, 3])
    model = to_onnx(package(lambda x: mb.relu(x=x), {"x": X(1, 3, 2, 2)}, inputs=[image], **PASSES))
    pixels = np.arange(12).reshape(1, 3, 2, 2)
    assert_same(run(model, {"x": pixels}), [pixels / 2 + np.reshape([1, 2, 3], (3, 1, 1))])


@pytest.fixture
def saved(tmp_path):
    package(lambda x: mb.add(x=x, y=W(20)), {"x": X(20)}).save(str(tmp_path / "in.mlpackage"))
    return tmp_path / "in.mlpackage"


def test_the_manifest_leads_to_the_spec(saved):
    manifest, folder = saved / "Manifest.json", saved / "Data/com.apple.CoreML"
    (folder / "model.mlmodel").rename(folder / "Other.mlmodel")
    folder.rename(saved / "Data/org.example")
    text = manifest.read_text().replace("com.apple.CoreML", "org.example").replace("model.mlmodel", "Other.mlmodel")
    manifest.write_text(text)
    assert_same(run(to_onnx(saved), {"x": np.zeros(20)}), [W(20)])
    assert manifest.read_text() == text


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weight.bin", lambda path: path.unlink(), "weight file .* is missing"),
        ("weight.bin", lambda path: path.write_bytes(path.read_bytes()[:150]), "cannot be read"),
        ("weight.bin", lambda path: path.write_bytes(b""), "is empty"),
        ("Manifest.json", lambda path: path.unlink(), "is not a package"),
        ("Manifest.json", lambda path: path.write_text("[]"), "does not lead to a model"),
        (
            "Manifest.json",
            lambda path: path.write_text(path.read_text().replace("com.apple.CoreML", "../..")),
            "outside",
        ),
        ("Data", shutil.rmtree, "cannot be read"),
    ],
)
def test_a_damaged_package(saved, name, damage, message):
    damage(next(saved.rglob(name)))
    with pytest.raises(ConversionError, match=message):
        convert_coreml(saved)


def test_a_spec_without_its_weights(saved):
    with pytest.raises(ConversionError, match="pass the package's path"):
        convert_coreml(ct.utils.load_spec(str(next(saved.rglob("model.mlmodel")))))


def test_unknown_ops_and_arguments_are_all_named():
    spec = package(lambda x: mb.sin(x=mb.cos(x=x, name="first"), name="second"), {"x": X(3)}).get_spec()
    first, second = spec.mlProgram.functions["main"].block_specializations["CoreML8"].operations
    first.inputs["phase"].arguments.add(name="x")
    second.type = "mystery"
    with pytest.raises(ConversionError, match=r"(?s)2 nodes.*'phase'.*'first'.*mystery.*'second'"):
        convert_coreml(spec)
