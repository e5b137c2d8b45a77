"""The engine that calls Core ML, through coremltools' real MLModel over a stand-in for its proxy."""

import warnings

import coremltools as ct
import numpy as np
import pytest
from coremltools.models.neural_network import NeuralNetworkBuilder
from PIL import Image
from support.core_ml_proxy import on_a_mac
from support.onnx_cases import W
from support.programs import require_apples_package_code
from support.verifying import save

from convert import ConversionError, convert_file, run_model, verify_model
from convert.running.engines import runner

Array = ct.models.datatypes.Array


@pytest.fixture
def pair(tmp_path):
    source = save("g (float[2,3] x) => (y) { y = Relu(x) }", tmp_path / "in.onnx")
    convert_file(source, target := tmp_path / "out.mlmodel")
    return source, target


def relu(x):
    return {"y": np.maximum(x, 0)}


def saved(builder, folder):
    (path := folder / "in.mlmodel").write_bytes(builder.spec.SerializeToString())
    return path


def test_core_ml_judges_the_target(pair, monkeypatch):
    on_a_mac(monkeypatch, relu)
    found = verify_model(*pair)
    assert (found.status, found.target_engine) == ("passed", "Core ML")
    on_a_mac(monkeypatch, lambda x: {"y": x})
    assert verify_model(*pair).status == "different"


def test_a_model_that_does_not_compile_is_said_not_to_load(pair, monkeypatch):
    on_a_mac(monkeypatch, compile_error="unknown layer")
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        found = verify_model(*pair)
    assert (found.status, found.divergence) == ("unverified", None)
    assert 'Core ML does not load it: Error compiling model: "unknown layer".' in found.notes[-1]
    as_source = verify_model(*pair[::-1], data={"x": W(2, 3)})
    assert (as_source.status, as_source.source_engine) == ("unverified", "read-back")
    assert "Core ML does not load it" in as_source.notes[0]


def test_a_model_that_is_newer_than_the_mac_is_read_back(pair, monkeypatch):
    on_a_mac(monkeypatch, newest_version=3)
    found = verify_model(*pair)
    assert (found.status, found.target_engine) == ("passed", "read-back")
    assert any("newer than the Core ML of this macOS, since it is for iOS 13" in note for note in found.notes)
    assert run_model(pair[1]).engine == "read-back"


def test_a_coremltools_without_its_compiled_part_is_read_back(pair, monkeypatch):
    monkeypatch.setattr(ct.models.model, "_MLModelProxy", None)
    monkeypatch.setattr(runner, "has_core_ml", lambda: True)
    found = verify_model(*pair)
    assert found.target_engine == "read-back"
    assert any("cannot call Core ML" in note for note in found.notes)


def test_a_failing_prediction_gives_core_mls_words(pair, monkeypatch):
    def fail(**_):
        raise RuntimeError("Error computing NN outputs.")

    on_a_mac(monkeypatch, fail)
    with pytest.raises(ConversionError, match="Error computing NN outputs"):
        run_model(pair[1])


def test_arrays_are_writable_contiguous_and_of_a_type_that_core_ml_has(tmp_path, monkeypatch):
    source = save("g (float[2,3] x, int64[2,3] n) => (y) { f = Cast<to=1>(n) y = Add(x, f) }", tmp_path / "in.onnx")
    convert_file(source, target := tmp_path / "out.mlmodel")
    on_a_mac(monkeypatch, lambda x, n: {"y": x + n})
    data = {"x": W(3, 2).T[::-1], "n": np.broadcast_to(np.arange(3), (2, 3))}
    found = verify_model(source, target, data=data)
    assert (found.status, found.target_engine) == ("passed", "Core ML")


def running_total(folder):
    """Under the old shape mapping, with the input [3]."""
    builder = NeuralNetworkBuilder([("x", Array(3))], [("y", Array(3)), ("last", Array(3))])
    weights = {"W_h": np.eye(3), "W_x": np.eye(3), "b": None, "hidden_size": 3, "input_size": 3}
    builder.add_simple_rnn(
        "total", **weights, activation="LINEAR", input_names=["x"], output_names=["y", "last"], output_all=True
    )
    return saved(builder, folder)


def test_a_vector_given_in_full_has_its_channels_in_the_middle(tmp_path, monkeypatch):
    source, shapes = running_total(tmp_path), {"input_shapes": {"x": (4, 2, 3, 1, 1)}}
    convert_file(source, target := tmp_path / "out.onnx", **shapes)
    calls = on_a_mac(monkeypatch, lambda x: {"y": x.cumsum(0), "last": x.sum(0, keepdims=True)})
    found = verify_model(source, target, **shapes)
    assert (found.status, found.source_engine) == ("passed", "Core ML")
    assert {call["x"].shape for call in calls} == {(4, 2, 3, 1, 1)}


def test_a_batch_is_given_one_item_at_a_time(tmp_path, monkeypatch):
    builder = NeuralNetworkBuilder([("x", Array(3))], [("y", Array(3))])
    builder.add_activation("relu", "RELU", "x", "y")
    calls, x = on_a_mac(monkeypatch, relu), W(5, 3)
    found = run_model(saved(builder, tmp_path), {"x": x}, input_shapes={"x": (5, 3)})
    assert (found.engine, [call["x"].shape for call in calls]) == ("Core ML", [(3,)] * 5)
    np.testing.assert_array_equal(found.outputs["y"], np.maximum(x, 0))


@pytest.mark.parametrize(("kept", "status"), [(0, "passed"), (2, "passed"), (1, "different")])
def test_a_repeated_label_has_the_score_of_one_of_its_classes(kept, status, tmp_path, monkeypatch):
    source = save("g (float[1,3] x) => (y) { y = Softmax(x) }", tmp_path / "in.onnx")
    convert_file(source, target := tmp_path / "out.mlmodel", labels=["crane", "heron", "crane"])

    def predict(x):
        scores = np.exp(x[0]) / np.exp(x[0]).sum()
        label = "heron" if scores.argmax() == 1 else "crane"
        return {"classLabel": label, "y": {"crane": scores[kept], "heron": scores[1]}}

    on_a_mac(monkeypatch, predict)
    found = verify_model(source, target)
    assert (found.status, found.target_engine) == (status, "Core ML")


def test_core_ml_is_given_pictures_and_its_dictionaries_are_put_in_order(tmp_path, monkeypatch):
    source = save("g (float[1,3,2,2] x) => (y) { a = GlobalAveragePool(x) y = Flatten(a) }", tmp_path / "in.onnx")
    convert_file(source, target := tmp_path / "out.mlmodel", image="x", color="bgr", labels=["blue", "green", "red"])

    def predict(x):
        """As coremltools documents it: a PIL image in, which is always RGB, and a label and a dictionary out."""
        scores = dict(zip(("red", "green", "blue"), np.asarray(x).mean((0, 1)), strict=True))
        return {"classLabel": max(scores, key=scores.get), "y": scores}

    on_a_mac(monkeypatch, predict)
    found = verify_model(source, target)
    assert (found.status, found.target_engine) == ("passed", "Core ML")
    Image.new("RGB", (2, 2), (9, 5, 1)).save(tmp_path / "red.png")
    assert run_model(target, tmp_path / "red.png").top_labels == (("red", 9), ("green", 5), ("blue", 1))


def test_a_classical_model_is_given_plain_numbers(tmp_path, monkeypatch):
    spec = ct.proto.Model_pb2.Model(specificationVersion=1)
    spec.description.input.add(name="size", type={"doubleType": {}})
    spec.description.output.add(name="price", type={"doubleType": {}})
    spec.description.predictedFeatureName = "price"
    spec.glmRegressor.weights.add(value=[3])
    spec.glmRegressor.offset.append(1)
    (source := tmp_path / "in.mlmodel").write_bytes(spec.SerializeToString())
    convert_file(source, target := tmp_path / "out.onnx")
    calls = on_a_mac(monkeypatch, lambda size: {"price": 3 * size + 1})
    found = verify_model(source, target)
    assert (found.status, found.source_engine) == ("passed", "Core ML")
    assert {type(call["size"]) for call in calls} == {float}


def test_a_package_with_float16_ports(tmp_path, monkeypatch):
    require_apples_package_code()
    source = save("g (float[2,3] x) => (y) { y = Relu(x) }", tmp_path / "in.onnx")
    convert_file(source, target := tmp_path / "out.mlpackage", io_precision="float16")
    on_a_mac(monkeypatch, relu)
    found = verify_model(source, target)
    assert (found.status, found.target_engine) == ("passed", "Core ML")
