"""`convert run`, and the inputs that it and `verify` make or read."""

import contextlib
import io
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image
from support import real_mxnet
from support.onnx_cases import W, parse
from support.running import run
from support.verifying import TARGETS, as_json, command, converted, network, save

from convert import ConversionError, convert_file, run_model

X = W(2, 2, 8, 8)


@pytest.mark.parametrize("to", TARGETS)
def test_outputs_and_tensors_are_saved(to, tmp_path):
    model = converted(network(), tmp_path / "model", to, input_shapes={"x": X.shape}, precision="float32")
    np.save(tmp_path / "x.npy", X)
    status, report = as_json("run", model, tmp_path / "x.npy", "--save", tmp_path / "out.npz", "--all-tensors")
    exposed = network()
    exposed.graph.output.add(name="b")
    saved, ending = np.load(tmp_path / "out.npz"), "_output" * (to == "mxnet")
    for name, expected in zip("yb", run(exposed, {"x": X}), strict=True):
        np.testing.assert_allclose(saved[name + ending], expected, atol=1e-5)
    assert (status, report["engine"]) == (0, "onnxruntime" if to == "onnx" else "read-back")
    assert report["outputs"][0]["max"] == pytest.approx(saved["y" + ending].max())


def test_real_mxnet_takes_its_shapes_from_the_data(tmp_path):
    symbol = real_mxnet.save_symbol("S.sin(S.dot(x, m, name='dot'))", tmp_path / "net", ["x"], {"m": W(3, 4)})
    for python, engine in ((None, "read-back"), (real_mxnet.python(), "MXNet 1.9.1")):
        done = run_model(symbol, W(2, 3), tensors="dot_output", mxnet_python=python)
        assert done.engine == engine
        np.testing.assert_allclose(done.tensors["dot_output"], W(2, 3) @ W(3, 4), rtol=1e-5)
    with pytest.raises(ConversionError, match="--input-shape x="):
        run_model(symbol)


@pytest.fixture
def colours(tmp_path):
    """A model that scores each channel by its mean, and a picture that is mostly blue."""
    Image.new("RGB", (9, 7), (51, 102, 255)).save(tmp_path / "sky.png")
    text = "g (float[1,3,4,4] x) => (y) { a = GlobalAveragePool(x) y = Flatten(a) }"
    return save(text, tmp_path / "in.onnx"), tmp_path / "sky.png"


def test_top_labels_for_an_image(colours, tmp_path):
    model, picture = colours
    convert_file(
        model, target := tmp_path / "out.mlmodel", image="x", color="bgr", std=1, labels=["blue", "green", "red"]
    )
    assert "top labels\n  1.0000  blue\n  0.4000  green\n  0.2000  red\n" in command("run", target, picture).stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [0.2, 0.4, 1]), ({"image": "x", "mean": 0.2, "std": 0.5, "color": "bgr"}, [1.6, 0.4, 0])],
)
def test_an_image_for_a_plain_tensor(options, expected, colours):
    done = run_model(*colours, labels=list("abc"), **options)
    np.testing.assert_allclose(done.outputs["y"], [expected], atol=1e-6)
    assert (done.top_labels[0][0], bool(done.notes)) == (("a", False) if options else ("c", True))


def test_an_image_keeps_its_size_where_the_model_lets_it(colours, tmp_path):
    model = save("g (uint8[N,H,W,3] x) => (y) { y = Identity(x) }", tmp_path / "any.onnx")
    np.testing.assert_array_equal(run_model(model, colours[1]).outputs["y"], np.full((1, 7, 9, 3), (51, 102, 255)))


def test_random_inputs_suit_their_uses(tmp_path):
    text = """g (int64[1,500] ids, int64[1,500] attention_mask, uint8[500] bytes, int64 rate, float[9] x)
        => (a, b, c, d, e) {
        flat = Flatten(ids) a = Gather(table, flat) b = Neg(attention_mask)
        c = Identity(bytes) d = Equal(rate, usual) e = Log(x)
    }"""
    inputs = run_model(save(text, tmp_path / "in.onnx", table=W(30, 2), usual=16000)).inputs
    mask = inputs["attention_mask"].ravel().tolist()
    assert (mask, set(mask)) == (sorted(mask, reverse=True), {0, 1})
    assert inputs["x"].min() > 0
    inputs = run_model(save(text.replace("Log", "Sin"), tmp_path / "in.onnx", table=W(30, 2), usual=16000)).inputs
    assert (set(inputs["ids"].flat), inputs["rate"], inputs["bytes"].max() > 200) == (set(range(30)), 16000, True)


def test_random_inputs_fall_on_both_sides_of_a_trees_threshold(tmp_path):
    model = parse("""g (float[64,2] x) => (y) { y = ai.onnx.ml.TreeEnsembleRegressor<
        n_targets=1, nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[1,0,0], nodes_truenodeids=[1,0,0],
        nodes_modes=["BRANCH_LEQ","LEAF","LEAF"], nodes_values=[5000.0,0.0,0.0], nodes_falsenodeids=[2,0,0],
        target_treeids=[0,0], target_nodeids=[1,2], target_ids=[0,0], target_weights=[1.0,2.0]>(x) }""")
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    assert set(run_model(save(model, tmp_path / "in.onnx")).outputs["y"].flat) == {1, 2}


def npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.npy", npy(np.zeros((2, 4), int)), "has the shape [2, 4], and the model takes ['N', 3]"),
        ("x.npy", npy(np.full((2, 3), 0.5)), "values that the model's type, int32, cannot hold"),
        ("x.npy", npy(np.full((2, 3), "a")), "has the type <U1, and the model takes int32"),
        ("x.npy", npy(np.array([{}], object)), "is not a NumPy file of plain arrays"),
        ("x.npz", b"PK\x03\x04 cut short", "is not a NumPy file of plain arrays"),
        ("x.json", b'{"y": [1], "z": [2]}', "nothing for the input 'x': it holds 'y', 'z'"),
        ("x.json", b"[1, 2]", "is not a JSON object"),
        ("x.png", b"text", "it is not a .npy file, a .npz file or an image"),
        ("x.npy", None, "cannot be read: No such file"),
    ],
    ids=range(9),
)
def test_bad_data(name, content, message, tmp_path):
    model = save("g (int32[N,3] x) => (y) { y = Neg(x) }", tmp_path / "in.onnx")
    if content:
        (tmp_path / name).write_bytes(content)
    result = command("run", model, tmp_path / name)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_file_for_each_input_and_awkward_names(tmp_path):
    model = save(
        'g (float[2] a, float[2] b) => (file, "x/y") { file = Sub(a, b) "x/y" = Neg(a) }', tmp_path / "in.onnx"
    )
    for name, value in {"one": [1, 2], "two": [5, 9]}.items():
        np.save(tmp_path / name, value)
    result = command("run", model, f"b={tmp_path}/one.npy", f"a={tmp_path}/two.npy", "--save", tmp_path / "out.npz")
    assert "output  file  float32 [2]  4, 7" in result.stdout
    assert {name: y.tolist() for name, y in np.load(tmp_path / "out.npz").items()} == {"file": [4, 7], "x/y": [-5, -9]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"save": "in.onnx"}, "must end in .npz"),
        ({"save": "x.npz"}, "would destroy"),
        ({"tensors": ["bb"]}, "no tensor 'bb'"),
        ({"labels": ["only"]}, "there are 1 labels"),
        ({"quantize": "int8"}, "has no effect on a run"),
    ],
)
def test_bad_options(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", x=X)
    with pytest.raises(ConversionError, match=message):
        run_model(save(network(), "in.onnx"), "x.npz", **options)


@pytest.mark.parametrize(("location", "message"), [("in.data", None), ("../in.data", "outside"), ("gone", "missing")])
def test_external_data(location, message, tmp_path):
    (folder := tmp_path / "model").mkdir()
    model = parse("g (float[2,32] x) => (float[2,32] y) { y = MatMul(x, m) }", m=W(32, 32))
    onnx.save(model, path := folder / "in.onnx", save_as_external_data=True, location="in.data")
    shutil.copy(folder / "in.data", tmp_path)
    next(x for x in model.graph.initializer[0].external_data if x.key == "location").value = location
    path.write_bytes(model.SerializeToString())
    with pytest.raises(ConversionError, match=message) if message else contextlib.nullcontext():
        np.testing.assert_allclose(run_model(path, W(2, 32)).outputs["y"], W(2, 32) @ W(32, 32), atol=1e-5)
