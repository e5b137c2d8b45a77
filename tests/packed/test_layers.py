"""Packed weights from ONNX in each kind of layer, and --quantize for an ONNX target. onnxruntime is the judge."""

import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.onnx_cases import W, parse
from support.ort_cases import standard
from support.running import assert_same, run
from support.targets import CORE_ML, Converted

from convert import ConversionWarning, convert_file

# Each with its input, its node, its weight's shape, and the weight's axis of outputs.
LAYERS = {
    "conv": ("float[1,16,5,5]", "y = Conv(x, w)", (24, 16, 3, 3), 0),
    "1-D conv": ("float[1,16,9]", "y = Conv(x, w)", (24, 16, 7), 0),
    "conv and batch norm": (
        "float[1,16,5,5]",
        "c = Conv(x, w)  y = BatchNormalization(c, v, v, v, v)",
        (24, 16, 3, 3),
        0,
    ),
    "deconv": ("float[1,16,3,3]", "y = ConvTranspose <group=2> (x, w)", (16, 24, 3, 3), None),
    "matmul": ("float[2,3,128]", "y = MatMul(x, w)", (128, 24), 1),
    "weights first": ("float[128,3]", "y = MatMul(w, x)", (24, 128), 0),
    "gemm": ("float[2,128]", "y = Gemm <transB=1, alpha=0.5> (x, w, v)", (24, 128), 0),
    "split": (
        "float[2,128]",
        "a, b = Split <axis=1, num_outputs=2> (w)  p = MatMul(x, a)  q = MatMul(x, b)  y = Mul(p, q)",
        (128, 48),
        1,
    ),
    "embedding": ("int32[5]", "y = Gather(w, x)", (48, 64), None),
    "tied": ("int32[5]", "e = Gather(w, x)  t = Transpose(w)  y = MatMul(e, t)", (48, 64), None),
    "lstm": ("float[3,1,32]", "y = LSTM <hidden_size=32> (x, w, w)", (1, 128, 32), 1),
    "gru": ("float[3,1,32]", "y = GRU <hidden_size=32> (x, w, w)", (1, 96, 32), 1),
}


def layer(name, dtype=None):
    """With float weights, or with weights of that type."""
    declared, body, shape, axis = LAYERS[name]
    weights = {"v": W(24, low=0.5)} if "v" in body.split("(")[-1] else {}
    if dtype is None:
        weights["w"] = np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)
    else:
        limits, scales = ml_dtypes.iinfo(dtype), () if axis is None else (shape[axis],)
        body = f"w = DequantizeLinear <axis={axis or 0}> (codes, s, z)  {body}"
        weights["codes"] = W(*shape, low=limits.min, high=limits.max).astype(np.int16).astype(dtype)
        weights |= {"s": np.asarray(W(*scales, low=0.5) / 2**limits.bits), "z": np.full(scales, 3, dtype)}
    model = parse(f"g ({declared} x) => (float y) {{ {body} }}", opset=21, **weights)
    sizes = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    return model, {"x": np.array([0, 47, 3, 3, 7]) if "int32" in declared else W(*sizes)}


def initializer_bytes(model):
    return sum(tensor.ByteSize() for tensor in model.graph.initializer)


@pytest.mark.parametrize("to", [*CORE_ML, "onnx"])
@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.int4])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_keep_their_weights_packed(name, dtype, to):
    model, feed = layer(name, dtype)
    if to == "onnx":
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            back, warned = standard(model), ""
    else:
        back, warned = (result := Converted(model, to)).back, result.warnings
    assert_same(run(back, feed), run(model, feed))
    if (name, to) == ("weights first", "mlmodel"):  # no layer has its weights on that side
        assert "grow" in warned
    else:
        assert "grow" not in warned
        copies = 2 if name in ("tied", "lstm", "gru") else 1
        assert initializer_bytes(back) < copies * initializer_bytes(model) + 2500  # biases, and tables that unpack


@pytest.mark.parametrize(("scheme", "noise", "size"), [("int8", 0.015, 0.4), ("int4", 0.2, 0.3)])
@pytest.mark.parametrize("name", LAYERS)
def test_quantize_for_onnx(name, scheme, noise, size):
    model, feed = layer(name)
    small = standard(model, quantize=scheme)
    (got,), (expected,) = run(small, feed), run(model, feed)
    assert 0 < (got - expected).std() < noise * expected.std()
    assert initializer_bytes(small) < size * initializer_bytes(model)


@pytest.mark.parametrize(("scheme", "opset", "kind"), [("int8", 18, TensorProto.INT8), ("int4", 21, TensorProto.INT4)])
def test_quantize_writes_dequantize_linear(scheme, opset, kind):
    model = parse("g (float[2,128] x) => (float y) { y = MatMul(x, w) }", w=W(128, 256))
    small = standard(model, quantize=scheme)
    assert [node.op_type for node in small.graph.node] == ["DequantizeLinear", "MatMul"]
    assert (small.opset_import[0].version, small.graph.initializer[0].data_type) == (opset, kind)
    worst = abs(run(small, {"x": np.eye(2, 128)})[0] - W(128, 256)[:2]).max()
    assert worst <= 1 / (2 ** int(scheme[-1]) - 1)  # half a step, for weights from -1 to 1


@pytest.mark.parametrize("opset", [7, 13, 18])
def test_a_given_opset_is_kept(opset):
    model, feed = layer("matmul", ml_dtypes.int4)
    with pytest.warns(ConversionWarning, match=f"opset {opset} lacks .* grow from"):
        converted = standard(model, opset=opset)
    assert converted.opset_import[0].version == opset
    assert_same(run(converted, feed), run(model, feed))


def test_quantize_beside_float16_and_kept_nodes():
    model = parse(
        "g (float[2,128] x) => (float y) { [first] h = MatMul(x, a)  y = MatMul(h, b) }", a=W(128, 64), b=W(64, 96)
    )
    small = standard(model, quantize="int8", precision="float16", keep_float32=["first"])
    assert {tuple(x.dims): x.data_type for x in small.graph.initializer if len(x.dims) == 2} == {
        (128, 64): TensorProto.FLOAT,
        (64, 96): TensorProto.INT8,
    }
    (got,), (expected,) = run(small, {"x": W(2, 128)}), run(model, {"x": W(2, 128)})
    assert (got - expected).std() < 0.01 * expected.std()


@pytest.mark.parametrize("target", ["m.onnx", "m.mlmodel", "m.mlpackage"])
@pytest.mark.parametrize("options", [{"quantize": "int4"}, {"precision": "float16"}])
def test_threads_leave_the_bytes_as_they_are(target, options, tmp_path, monkeypatch):
    model = parse("g (float[1,1024] x) => (float[1,1500] y) { y = MatMul(x, w) }", w=W(1024, 1500))
    onnx.save(model, source := tmp_path / "source.onnx")

    def written(folder):
        folder.mkdir()
        convert_file(source, folder / target, **options)
        return [file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()]

    with_threads = written(tmp_path / "two")
    monkeypatch.setattr("translators.ir.parallel._THREADS", 10**6)  # too few blocks to start any
    assert written(tmp_path / "one") == with_threads
