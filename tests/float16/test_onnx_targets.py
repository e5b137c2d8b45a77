"""`--precision` and `--io-precision` for ONNX, on onnxruntime with its optimizations and on ONNX's reference."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from support.float16 import run_strictly
from support.onnx_cases import W, parse
from support.running import FIXTURES, assert_same, run

from convert import ConversionWarning, convert_file, convert_onnx

LOWEST = np.finfo(np.float32).min


def halved(model, **options):
    result = convert_onnx(model, "onnx", **{"precision": "float16", **options}).whole()
    onnx.checker.check_model(result, full_check=True)
    return result


def optimized(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def assert_keeps_the_result(model, feed, **options):
    result = halved(model, **options)
    for got in (optimized(result, feed), run_strictly(result, feed)):
        assert_same(got, run(model, feed), 1e-2, 1e-2)
    return result


def types_of(model):
    """Returns the type of each operator's result."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {x.name: x.type.tensor_type.elem_type for x in (*graph.value_info, *graph.output)}
    return {node.op_type: types[node.output[0]] for node in graph.node if node.op_type != "Cast"}


def port_types(model):
    return [x.type.tensor_type.elem_type for x in (*model.graph.input, *model.graph.output)]


@pytest.mark.parametrize("opset", [None, 11, 23])
def test_half_the_size_behind_the_same_interface(opset):
    model = parse("g (float[N,64] x) => (y) { h = MatMul(x, a) r = Relu(h) y = Gemm(r, b) }", a=W(64, 64), b=W(64, 64))
    result = assert_keeps_the_result(model, {"x": W(2, 64) * 0.1}, opset=opset)
    assert result.ByteSize() < 0.52 * model.ByteSize()
    assert set(types_of(result).values()) == {TensorProto.FLOAT16}
    assert port_types(result) == [TensorProto.FLOAT] * 2


@pytest.mark.parametrize("source", ["shapes.onnx", "shapes-symbol.json"])
def test_a_trained_model(source, tmp_path):
    samples, target = np.load(FIXTURES / "shapes.npz"), tmp_path / "m.onnx"
    convert_file(FIXTURES / source, target, precision="float16", input_shapes={"image": samples["images"].shape})
    got = optimized(onnx.load(target), {"image": samples["images"]})
    assert_same(got[:1], [samples["probabilities"]], 0, 1e-2)


def test_weights_in_branches_are_halved_too():
    model = parse(
        """g (float[1,64] x, bool c) => (y) { y = If(c) <
            then_branch = t () => (float[1,64] p) { p = MatMul(x, a) },
            else_branch = e () => (float[1,64] q) { q = MatMul(x, b) }> }""",
        a=W(64, 64),
        b=W(64, 64),
    )
    for c in (True, False):
        result = assert_keeps_the_result(model, {"x": W(1, 64) * 0.1, "c": np.array(c)})
    assert result.ByteSize() < 0.55 * model.ByteSize()


CENTRING = "m = ReduceMean(h, last) c = Sub(h, m)"
NORM = "s = Pow(c, two) v = ReduceMean(s, last) e = Add(v, eps) r = Sqrt(e) n = Div(c, r) y = Mul(n, gain)"


@pytest.mark.parametrize(
    "body",
    [
        "h = Mul(x, large) p = Softmax(h) y = Log(p)",
        f"h = Mul(x, larger) {CENTRING} {NORM.replace('y = ', 'a = ')} y = Add(a, gain)",
        f"c = Mul(x, larger) {NORM}",
        "s = Add(x, mask) y = Softmax(s)",
        "r = Relu(x) t = Transpose<perm=[1, 0, 2]>(r) y = MatMul(t, w)",
        "r = Relu(x) t = Transpose<perm=[1, 2, 0]>(r) y = MatMul(t, w)",
        'y = ScatterElements<reduction="add">(x, places, x)',
        "t = Reshape(x, image) y = Resize(t, , thirds)",
    ],
)
def test_forms_that_float16_or_onnxruntime_would_lose(body):
    weights = {"large": 15.0, "larger": 1000.0, "two": 2.0, "eps": 1e-12, "last": [-1], "gain": W(4), "w": W(4, 4)}
    weights |= {"mask": np.float32([[0], [0], [LOWEST], [0]]) * np.ones(4, "f"), "places": np.zeros((4, 4, 4), int)}
    weights |= {"image": [1, 1, 1, 64], "thirds": np.float32([1, 1, 1, 1.01562])}
    model, feed = parse(f"g (float[4,4,4] x) => (y) {{ {body} }}", 18, **weights), {"x": W(4, 4, 4)}
    assert_same(optimized(halved(model), feed), run(model, feed), 2e-2, 2e-2)


def test_nodes_kept_by_a_pattern():
    model = parse("g (float[3] x) => (y) { a = Exp(x) b = Sqrt(a) y = Tanh(b) }")
    for node, name in zip(model.graph.node, ["/head[0]/a", "/head[0]/b", "/tail/c"], strict=True):
        node.name = name
    result = assert_keeps_the_result(model, {"x": np.float32([12, 0, 1])}, keep_float32="/head[0]/*")
    assert types_of(result) == {"Exp": TensorProto.FLOAT, "Sqrt": TensorProto.FLOAT, "Tanh": TensorProto.FLOAT16}
    with pytest.warns(ConversionWarning, match="no effect"):
        halved(model, precision=None, keep_float32="Exp")


@pytest.mark.parametrize("precision", ["float16", "float32", None])
def test_float16_ports(precision):
    model = parse("g (float[3] x, int64[2] i) => (y, z) { y = Gather(x, i) t = Tanh(x) z = ArgMax(t) }")
    result, x = halved(model, precision=precision, io_precision="float16"), np.float16([0.5, -2, 1])
    assert port_types(result) == [TensorProto.FLOAT16, TensorProto.INT64] * 2
    assert types_of(result)["Tanh"] == (TensorProto.FLOAT16 if precision == "float16" else TensorProto.FLOAT)
    assert [y.tolist() for y in optimized(result, {"x": x, "i": np.array([2, 1])})] == [[1, -2], [2]]


def test_a_float16_source_is_widened():
    model = parse("g (float16[2] x) => (y) { e = Exp(x) y = Mul(e, k) }", k=np.float16([2**-10]))
    result, x = halved(model, precision="float32", io_precision="float32"), np.float32([12, 1])
    assert_same(run_strictly(result, {"x": x}), [np.exp(x) / 1024])
