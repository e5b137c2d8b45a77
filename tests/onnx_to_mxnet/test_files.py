"""The two files, and the model's interface in them."""

import os
import warnings

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import real_mxnet
from support.checkpoints import Checkpoint, assert_runs_in_mxnet
from support.onnx_cases import W, parse
from support.running import FIXTURES, assert_same, run, to_spec

from convert import ConversionError, ConversionWarning, convert_file, convert_mxnet, convert_onnx

NETWORK = parse(
    """g (float[N,2,4,4] data) => (prob_output) {
        c = Conv(data, k) n = BatchNormalization(c, v, b, b, v) f = Flatten(n) d = Gemm(f, w) prob_output = Softmax(d)
    }""",
    **{"k": W(3, 2, 3, 3), "v": W(3, low=1, high=2), "b": W(3), "w": W(12, 5)},
)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def notes(model, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        written = Checkpoint(model, **options)
    return written, "\n".join(str(note.message) for note in caught if note.category is ConversionWarning)


def test_module_and_gluon_load_it():
    written, warned = notes(NETWORK)
    code = f"""
symbol, arguments, states = mx.model.load_checkpoint(prefix := {str(written.path).removesuffix("-symbol.json")!r}, 0)
module = mx.mod.Module(symbol, label_names=None)
module.bind([("data", x.shape)], for_training=False)
module.set_params(arguments, states)
block = mx.gluon.SymbolBlock.imports(prefix + "-symbol.json", ["data"], prefix + "-0000.params")
results = [module.predict(mx.nd.array(x)), block(mx.nd.array(x)), np.array(symbol.list_outputs())]
"""
    *results, names = real_mxnet.run_code(code, x=(x := W(3, 2, 4, 4)))
    assert_same(results, run(NETWORK, {"data": x}) * 2)
    assert (names.tolist(), warned) == (["prob_output"], "")


def test_gluon_runs_a_model_whose_shapes_are_not_planned():
    model = parse("g (float[N] x) => (y) { t = Relu(x) at = NonZero(t) y = Gather(x, at) }")
    prefix = str((written := Checkpoint(model)).path).removesuffix("-symbol.json")
    block = f"mx.gluon.SymbolBlock.imports({str(written.path)!r}, ['x'], {prefix + '-0000.params'!r})"
    assert_same(real_mxnet.run_code(f"results = [{block}(mx.nd.array(x))]", x=W(9)), run(model, {"x": W(9)}))


def test_nodes_are_named_after_the_sources_tensors():
    assert {"c", "n", "f", "d", "k", "w"} <= {node["name"] for node in Checkpoint(NETWORK).nodes}


def test_the_file_records_the_order_types_and_sizes_of_its_interface():
    model = parse("g (uint8[N,3] b, bool[1] c, int64[2,1,1] a) => (z, y) { z = Neg(a) y = Where(c, b, b) }")
    written = assert_runs_in_mxnet(model, {"a": [[[1]], [[2]]], "b": np.ones((4, 3)), "c": [True]})
    back = convert_mxnet(written.path).graph
    assert [node["name"] for node in written.nodes[:3]] == ["b", "c", "a"]
    inputs, outputs = ({x.name: x.type.tensor_type for x in ports} for ports in (back.input, back.output))
    assert [inputs[name].elem_type for name in "bca"] == [TensorProto.UINT8, TensorProto.BOOL, TensorProto.INT64]
    assert [(name, y.elem_type) for name, y in outputs.items()] == [
        ("z_output", TensorProto.INT64),
        ("y_output", TensorProto.UINT8),
    ]
    assert [dim.dim_value for dim in inputs["b"].shape.dim] == [0, 3]


def test_every_change_to_the_interface_is_warned_of():
    model = parse("g (int16[2] x, float s, float[1] idle) => (y, s, k, y2) { y = Add(x, x) y2 = Identity(y) }", k=W(2))
    model.doc_string = "A model"
    helper.set_model_props(model, {"author": "Us", "task": "none"})
    written, warned = notes(model)
    for expected in (
        "input 'x' has the type int32, since MXNet has no int16",
        "output 'y' has the type int32",
        "input 's' has the shape [1]",
        "output 's' has the shape [1]",
        "input 'idle', so MXNet does not take it",
        "'y' is 'y_output', 's' is 's_1_output', 'k' is 'k_output', 'y2' is 'y2_output'",
        "left out: description, author, 'task'",
    ):
        assert expected in warned
    assert_same(written.run({"x": [1, 20000], "s": 3}), [[2, 40000 - 2**16], 3, W(2), [2, 40000 - 2**16]])


def test_names_stay_text():
    names = ['é "猫"\\:/', "bell\a", "bell_"]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in names]
    nodes = [helper.make_node("Concat", [*names, "w\0"], ["y\n"], name="\b", axis=0)]
    output = helper.make_tensor_value_info("y\n", TensorProto.FLOAT, [4])
    graph = helper.make_graph(nodes, "g", inputs, [output], [numpy_helper.from_array(np.float32([4]), "w\0")])
    written, warned = notes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]))
    assert "input 'bell\\x07' is renamed 'bell__1'" in warned
    assert_same(written.run({names[0]: [1], "bell__1": [2], "bell_": [3]}), [[1, 2, 3, 4]])


def test_a_weight_that_is_used_twice_is_stored_once():
    model = parse(
        """g (int64[N] ids) => (y) {
            e = Gather(table, ids) t = Transpose(table) scores = MatMul(e, t) again = MatMul(scores, table)
            y = Gemm<transB=1>(again, table)
        }""",
        table=W(7, 5),
    )
    assert list(assert_runs_in_mxnet(model, {"ids": [0, 6, -2]}).params) == ["arg:table"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(string[2] x) => (y) { y = Identity(x) }", "input 'x' cannot be converted: it works on text"),
        ("(float[2] x) => (y) { y = Slice(x, one, one) }", "output 'y' cannot be converted: .* empty tensor"),
        ("(float[65536,32768] x) => (y) { y = Relu(x) }", "input 'x' .* 2147483648 elements"),
    ],
)
def test_what_mxnet_cannot_hold(text, message):
    with pytest.raises(ConversionError, match=message):
        Checkpoint(parse(f"g {text}", one=[1]))


def test_a_long_chain():
    chain = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(5001))
    assert_same(Checkpoint(parse(f"g (float[2] t0) => (t5001) {{ {chain} }}")).run({"t0": W(2)}), [-W(2)])


def test_either_name_writes_the_same_bytes(tmp_path):
    for name in ("m-symbol.json", "m-0000.params"):
        (tmp_path / name[2]).mkdir()
        convert_file(FIXTURES / "shapes.onnx", tmp_path / name[2] / name)
    assert contents(tmp_path / "s") == contents(tmp_path / "0")
    assert set(contents(tmp_path / "s")) == {"m-symbol.json", "m-0000.params"}


@pytest.mark.parametrize("name", ["m.json", "m.params", "m-0007.params"])
def test_a_name_that_mxnet_would_not_find(name, tmp_path):
    with pytest.raises(ConversionError, match=r"write to 'm-symbol\.json'"):
        convert_file(FIXTURES / "shapes.onnx", tmp_path / name)
    assert not contents(tmp_path)


def test_a_higher_epoch_is_warned_of(tmp_path):
    (tmp_path / "m-0012.params").touch()
    with pytest.warns(ConversionWarning, match=r"'m-0012\.params' has a higher epoch"):
        convert_onnx(NETWORK, to="mxnet").save(tmp_path / "m-symbol.json")


def test_a_failed_write_leaves_the_old_pair(tmp_path, monkeypatch):
    convert_file(FIXTURES / "shapes.onnx", target := tmp_path / "m-symbol.json")
    before = contents(tmp_path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ConversionError, match="No space left"):
        convert_onnx(NETWORK, to="mxnet").save(target)
    assert contents(tmp_path) == before


def test_a_core_ml_classifier_gives_its_labels_position(tmp_path):
    model = parse("g (float[1,3] x) => (y) { y = Softmax(x) }")
    (source := tmp_path / "m.mlmodel").write_bytes(to_spec(model, labels=["a", "b", "c"]).SerializeToString())
    with pytest.warns(ConversionWarning, match="label's position"):
        convert_file(source, target := tmp_path / "m-symbol.json")
    label, probabilities = real_mxnet.run_files(target, {"x": (x := np.float32([[0, 2, 1]]))})
    assert_same([label, probabilities], [[1], *run(model, {"x": x})])
