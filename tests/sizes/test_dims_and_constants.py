"""`--dim`, `--constant`, and shapes as people type them."""

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from support.onnx_cases import W, parse
from support.running import assert_same, run
from support.sized import declared, decoder

from convert import (
    ConversionError,
    ConversionWarning,
    convert_coreml,
    convert_file,
    convert_onnx,
    run_model,
    verify_model,
)
from convert.commands.conversion import conversion

MERGED = parse(
    """g (float[N,3] x, float[N,3] past, bool[1] cached) => (y, kept) {
        y, kept = If<then_branch = t () => (a, e) { a = Add(x, past) e = Identity(nothing) },
                     else_branch = f () => (b, k) { b = Neg(x) k = Relu(x) }>(cached)
    }""",
    nothing=np.zeros((0, 3), np.float32),
)


def command(*words):
    return CliRunner().invoke(conversion, list(map(str, words)))


def saved(model, folder):
    onnx.save(model, path := folder / "in.onnx")
    return path


def shapes_of(model):
    return {x.name: [d.dim_param or d.dim_value for d in x.type.tensor_type.shape.dim] for x in model.graph.input}


@pytest.mark.parametrize("names", ["optimum", "onnxruntime"])
def test_pinned_parts_pin_their_sum(names):
    dims = {"batch_size": 2, "sequence_length": "3", "past_sequence_length": np.int64(5)}
    found = declared(convert_onnx(decoder(2, names), "mlpackage", dims=dims))
    assert list(found.values()) == [((2, 3), []), ((2, 8), []), ((2, 5, 4), []), ((2, 5, 4), [])]


@pytest.mark.parametrize("past", ["4:20", range(4, 21)])
def test_ranges_reach_every_input_and_their_sum(past):
    dims = {"batch_size": 1, "sequence_length": 1, "past_sequence_length": past}
    found = declared(convert_onnx(decoder(2), "mlpackage", dims=dims))
    assert [ranges[1:2] for _, ranges in found.values()] == [[], [(5, 21)], [(4, 20)], [(4, 20)]]
    assert found["mask"][0][1] == found["past1"][0][1] + 1


def test_other_dimensions_keep_their_names():
    result = convert_onnx(decoder(1), "onnx", dims={"batch_size": 1}).whole()
    assert shapes_of(result)["mask"] == [1, "past_sequence_length + sequence_length"]


def test_an_inputs_own_shape_comes_first_and_may_name_dimensions():
    model = parse("g (float[N,S] a, float[N,S] b) => (y, z) { y = Relu(a) z = Relu(b) }")
    result = convert_onnx(model, "onnx", input_shapes={"a": ("M", 7)}, dims={"S": 3, "M": 2}).whole()
    assert shapes_of(result) == {"a": [2, 7], "b": ["N", 3]}


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ({"sequence_lenght": 1}, "no dimension 'sequence_lenght'.*did you mean 'sequence_length'"),
        ({"batch_size": 0}, "positive number"),
        ({"batch_size": "9:2"}, "must rise"),
        ({"batch_size": 1.5}, "positive number"),
        (["batch_size"], "must map"),
    ],
)
def test_bad_dims(dims, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(decoder(1), dims=dims)


def test_verification_keeps_to_the_dims(tmp_path):
    source, dims = saved(decoder(2), tmp_path), {"sequence_length": 2, "past_sequence_length": "3:9"}
    found = convert_file(source, tmp_path / "out.onnx", dims=dims, verify=True).verification
    assert found.status == "passed"
    assert all(x["ids"][1] == 2 and 3 <= x["past0"][1] <= 9 for x in found.input_shapes)


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
@pytest.mark.parametrize(("value", "inputs", "outputs"), [(True, ["x", "past"], 1), ("False", ["x"], 2)])
def test_a_switch_leaves_one_branch(value, inputs, outputs, to, tmp_path):
    source, target = saved(MERGED, tmp_path), tmp_path / f"out.{to}"
    with pytest.warns(ConversionWarning, match="are left out: '(kept|past)'"):
        done = convert_file(source, target, constants={"cached": value}, precision="float32")
    assert ([x.name for x in done.inputs], len(done.outputs)) == (inputs, outputs)
    feeds = {"x": W(2, 3), "past": W(2, 3), "cached": np.array([value is True])}
    assert_same(run(convert_coreml(target), {name: feeds[name] for name in inputs}), run(MERGED, feeds)[:outputs])
    assert verify_model(source, target).status == "passed"


def test_one_number_fills_an_input_to_the_sizes_of_another(tmp_path):
    model = parse("g (float[N,S] x, int64[N,S] kinds) => (y) { k = Gather(w, kinds) y = Concat<axis=0>(x, k) }", w=W(3))
    x = W(2, 5)
    done = convert_file(saved(model, tmp_path), tmp_path / "out.mlmodel", constants={"kinds": 2}, verify=True)
    assert done.verification.status == "passed"
    expected = run(model, {"x": x, "kinds": np.full((2, 5), 2)})
    assert_same(run(convert_coreml(tmp_path / "out.mlmodel"), {"x": x}), expected)


def test_one_number_follows_an_input_that_is_pinned():
    model, x = parse("g (float[N,S] x, float[N,S] z) => (y) { y = Concat<axis=1>(x, z) }"), W(2, 3)
    result = convert_onnx(model, "onnx", constants={"z": 7}, input_shapes={"x": (2, 3)}).whole()
    assert_same(run(result, {"x": x}), [np.concatenate([x, np.full_like(x, 7)], 1)])


def test_a_constant_is_fed_to_an_mxnet_source(tmp_path):
    model = parse("g (float[2,3] x, float[1] scale) => (y) { y = Mul(x, scale) }")
    convert_file(saved(model, tmp_path), source := tmp_path / "m-symbol.json")
    found = run_model(source, {"x": (x := W(2, 3))}, constants={"scale": 2.5})
    assert_same(list(found.outputs.values()), [x * 2.5])


def test_a_file_gives_a_constant_and_its_shape(tmp_path):
    source, x, z = (
        saved(parse("g (float[N,3] x, float[3,M] z) => (y) { y = MatMul(x, z) }"), tmp_path),
        W(2, 3),
        W(3, 4),
    )
    np.save(tmp_path / "z.npy", z)
    assert command(source, tmp_path / "out.onnx", "--constant", f"z={tmp_path / 'z.npy'}").exit_code == 0
    assert_same(run(onnx.load(tmp_path / "out.onnx"), {"x": x}), [x @ z])


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"cahced": True}, "no input 'cahced'.*did you mean 'cached'"),
        ({"y": 1}, "no input 'y'"),
        ({"cached": 2}, "bool, cannot hold"),
        ({"cached": "yes"}, "true, false or a .npy file"),
        ({"cached": "missing.npy"}, "missing.npy' cannot be read"),
        ({"cached": [True, False]}, r"\[1\].*\[2\]|\[2\].*\[1\]"),
        ({"x": 1e300}, "float32, cannot hold"),
        ({"x": 1, "past": 1}, "--input-shape x="),
    ],
)
def test_bad_constants(constants, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(MERGED, "onnx", constants=constants)


@pytest.mark.parametrize(
    ("typed", "shape"),
    [
        *((text, [1, 3, 22, 24]) for text in ("1x3x22x24", "[1,3,22,24]", "(1, 3, 22, 24)", "1 3 22 24", "1X3X22X24")),
        ("torch.Size([1, 3, 22, 24])", [1, 3, 22, 24]),
        ("1 \N{MULTIPLICATION SIGN} 3 \N{MULTIPLICATION SIGN} 22 \N{MULTIPLICATION SIGN} 24", [1, 3, 22, 24]),
        ("Nx3xHxW", ["N", 3, "H", "W"]),
        ("['batch', 3, max_len, 24,]", ["batch", 3, "max_len", 24]),
        ("(-1, 3, None, 24)", ["x_0", 3, "x_2", 24]),
    ],
)
def test_shapes_as_people_type_them(typed, shape, tmp_path):
    model = parse("g (float[A,B,C,D] x) => (y) { y = Relu(x) }")
    assert command(saved(model, tmp_path), tmp_path / "out.onnx", "--input-shape", f"x={typed}").exit_code == 0
    assert shapes_of(onnx.load(tmp_path / "out.onnx"))["x"] == shape
    assert shapes_of(convert_onnx(model, "onnx", input_shapes={"x": typed}).whole())["x"] == shape


@pytest.mark.parametrize("typed", ["1x", "[1,3", "1x0x2", "1.5,2", "1;3", "(1,3]", "1x3,4"])
def test_what_is_no_shape_is_wrong_usage(typed, tmp_path):
    assert command("in.onnx", tmp_path / "out.onnx", "--input-shape", f"x={typed}").exit_code == 2
