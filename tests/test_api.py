import copy
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from coremltools.models.utils import load_spec
from support.nn_cases import layer, network
from support.onnx_cases import W, parse
from support.running import FIXTURES, assert_same, run, to_onnx

from convert import ConversionError, convert_coreml, convert_file, convert_onnx

ONNX, MLMODEL = FIXTURES / "shapes.onnx", FIXTURES / "shapes.mlmodel"
SAMPLES = np.load(FIXTURES / "shapes.npz")


def test_a_model_may_be_a_proto_or_a_path_and_is_left_unchanged():
    model, spec, shapes = onnx.load(ONNX), load_spec(str(MLMODEL)), {"image": [2, 1, 12, 12]}
    before = copy.deepcopy((model, spec, shapes))
    assert convert_onnx(model, input_shapes=shapes).spec == convert_onnx(str(ONNX), input_shapes=shapes).spec
    assert convert_coreml(spec, input_shapes=shapes) == convert_coreml(MLMODEL, input_shapes=shapes)
    assert (model, spec, shapes) == before


def test_onnxmltools_arguments():
    model = convert_coreml(MLMODEL, "mine", [("image", SimpleNamespace(shape=[None, 1, 12, 12]))], "about")
    assert (model.graph.name, model.doc_string, model.opset_import[0].version) == ("mine", "about", 18)


@pytest.mark.parametrize("opset", range(7, 25))
def test_target_opset(opset):
    model = to_onnx(MLMODEL, target_opset=opset)
    assert model.opset_import[0].version == opset
    assert_same(run(model, {"image": SAMPLES["images"]})[:1], [SAMPLES["probabilities"]])


@pytest.mark.parametrize("opset", [11, 12, 13, 17])
def test_layers_whose_operators_changed_between_opsets(opset):
    spec = network(
        {"x": [1, 4, 3, 3]},
        "y",
        layer("softmax", "x", "a"),
        layer("upperTriangular", "a", "b", k=1),
        layer("layerNormalization", "b", "c", normalizedShape=[3], eps=0.1, gamma=W(3), beta=W(3)),
        layer("upsample", "c", "d", scalingFactor=[2, 2], mode="BILINEAR"),
        layer("split", "d", "e f", nOutputs=2),
        layer("greaterEqual", "e f", "g"),
        layer("multiply", "g e", "h"),
        layer("reduceMean", "h", "y", axes=[-1]),
    )
    feed = {"x": W(1, 4, 3, 3)}
    assert_same(run(to_onnx(spec, target_opset=opset), feed), run(to_onnx(spec), feed))


def test_a_layer_that_an_old_opset_cannot_express():
    spec = network({"x": [3], "i": [1], "u": [1]}, "y", layer("scatter", "x i u", "y", mode="SCATTER_MAX"))
    with pytest.raises(ConversionError, match=r"(?s)scatter.*opset 8 lacks.*'y'.*leave the opset out"):
        convert_coreml(spec, target_opset=8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: convert_onnx(ONNX, to="tflite"), "to='tflite'"),
        (lambda: convert_onnx(b"bytes"), "must be a path, not bytes"),
        (lambda: convert_coreml(onnx.ModelProto()), "must be a path, not ModelProto"),
        (lambda: convert_coreml(MLMODEL, target_opset=3), "opset must be a number from 7"),
        (lambda: convert_coreml(MLMODEL, initial_types=["image"]), "initial_types"),
        (lambda: convert_onnx(onnx.ModelProto()), "no graph"),
        (lambda: convert_onnx(ONNX, input_shapes={"imgae": (1,)}), "no input 'imgae'.*did you mean 'image'"),
        (lambda: convert_onnx(ONNX, input_shapes={"image": (1, 3, 12, 12)}), r"\[1, 3, 12, 12\] does not fit"),
        (lambda: convert_onnx(ONNX, input_shapes={"image": (0, 1, 12, 12)}), "size 0"),
        (lambda: convert_onnx(ONNX, input_shapes={"image": 12}), "sequence of sizes"),
        (lambda: convert_onnx(ONNX, input_shapes=[1, 2]), "must map"),
        (lambda: convert_file("absent.onnx", "out.mlmodel"), "'absent.onnx' cannot be read"),
        (lambda: convert_file(ONNX, "out.pt"), "'out.pt' is not in a supported format"),
        (lambda: convert_file(ONNX, ONNX), "would destroy"),
        (lambda: convert_file(ONNX, "absent/out.mlmodel"), "folder does not exist"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ConversionError, match=message):
        call()


@pytest.mark.parametrize(("source", "target"), [(ONNX, "out.mlmodel"), (MLMODEL, "out.onnx")])
class TestFiles:
    @pytest.mark.parametrize(("length", "message"), [(0, "is empty"), (500, "cut short")])
    def test_a_damaged_source(self, source, target, length, message, tmp_path):
        (damaged := tmp_path / source.name).write_bytes(source.read_bytes()[:length])
        with pytest.raises(ConversionError, match=message):
            convert_file(damaged, tmp_path / target)
        assert os.listdir(tmp_path) == [source.name]

    @pytest.mark.parametrize(
        ("failure", "raised"),
        [(OSError(28, "No space left"), ConversionError), (KeyboardInterrupt(), KeyboardInterrupt)],
    )
    def test_a_failed_write_leaves_the_old_target(self, source, target, failure, raised, tmp_path, monkeypatch):
        def fail(_descriptor):
            raise failure

        (tmp_path / target).write_text("old")
        monkeypatch.setattr(os, "fsync", fail)
        with pytest.raises(raised):
            convert_file(source, tmp_path / target)
        assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {target: "old"}

    def test_an_old_target_is_replaced_by_the_same_bytes_each_time(self, source, target, tmp_path):
        path = tmp_path / f"né {target.upper()}"
        convert_file(source, path)
        first = path.read_bytes()
        path.write_text("old")
        convert_file(str(source), str(path))
        assert (path.read_bytes(), os.listdir(tmp_path)) == (first, [path.name])


def test_a_refusal_leaves_the_old_target(tmp_path):
    onnx.save(parse("g (float[2] x) => (y) { y = Unique(x) }"), tmp_path / "in.onnx")
    (target := tmp_path / "out.mlmodel").write_text("old")
    with pytest.raises(ConversionError, match="Unique"):
        convert_file(tmp_path / "in.onnx", target)
    assert (target.read_text(), len(os.listdir(tmp_path))) == ("old", 2)


def test_save(tmp_path):
    network = convert_onnx(ONNX, to="mlmodel")
    network.save(path := Path(tmp_path, "out.mlmodel"))
    assert load_spec(str(path)) == network.spec


def test_weights_past_the_protobuf_limit_go_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr("convert.formats.onnx.model.LARGEST_PROTO", 1000)
    spec = network(
        {"x": [30]}, "y", layer("innerProduct", "x", "y", inputChannels=30, outputChannels=40, weights=W(40, 30))
    )
    (tmp_path / "in.mlmodel").write_bytes(spec.SerializeToString())
    convert_file(tmp_path / "in.mlmodel", tmp_path / "out.onnx")
    assert sorted(os.listdir(tmp_path)) == ["in.mlmodel", "out.onnx", "out.onnx.data"]
    assert_same(run(onnx.load(tmp_path / "out.onnx"), {"x": W(30)}), [W(40, 30) @ W(30)])
