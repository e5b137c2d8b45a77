"""Packed weights from ONNX in each kind of layer, and --quantize for an ONNX target. onnxruntime is the judge."""

import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.onnx_cases import W, parse
from support.ort_cases import standard
from support.programs import Package
from support.running import assert_same, run, to_onnx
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


@pytest.mark.parametrize("to", [*CORE_ML, "onnx", "mxnet"])
@pytest.mark.parametrize("block", [0, 32, 48])
@pytest.mark.parametrize("dtype", [ml_dtypes.int2, ml_dtypes.uint4, np.int8, np.uint16, ml_dtypes.float8_e4m3fn])
def test_every_type_of_dequantize_linear(dtype, block, to, tmp_path):
    """From a file, in which the weights stay until they are written. With blocks of 48 the last one is short."""
    is_float = dtype == ml_dtypes.float8_e4m3fn
    limits = (ml_dtypes.finfo if is_float else ml_dtypes.iinfo)(dtype)
    counts = (-(-128 // block), 160) if block else (160,)
    codes, zeros = (W(*shape, low=int(limits.min), high=int(limits.max)) for shape in ((128, 160), counts))
    weights = {"codes": np.rint(codes).astype(dtype), "s": W(*counts) / float(limits.max)}
    weights["z"] = np.zeros(counts, dtype) if is_float else np.rint(zeros).astype(dtype)
    body = f"w = DequantizeLinear <axis={0 if block else 1}, block_size={block}> (codes, s, z)  y = MatMul(x, w)"
    onnx.save(
        parse(f"g (float[128,128] x) => (float y) {{ {body} }}", opset=25, **weights), source := tmp_path / "a.onnx"
    )
    convert_file(source, target := tmp_path / ("m-symbol.json" if to == "mxnet" else f"m.{to}"))
    convert_file(target, back := tmp_path / "back.onnx")
    scale, zero = (
        x.astype(np.float32).repeat(block or 1, 0)[:128] if block else x.astype(np.float32)
        for x in (weights["s"], weights["z"])
    )
    expected = (weights["codes"].astype(np.float32) - zero) * scale
    assert_same(run(onnx.load(back), {"x": np.eye(128)}), [expected], rtol=2**-9 if to == "mlpackage" else 1e-4)


@pytest.mark.parametrize("to", [*CORE_ML, "onnx"])
def test_a_sparse_initializer_stays_sparse(to):
    places, values = np.arange(0, 128 * 96, 7), W(1756)
    model = parse("g (float[128,128] x) => (float y) { y = MatMul(x, w) }")
    parts = onnx.numpy_helper.from_array(values, "w"), onnx.numpy_helper.from_array(places)
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [128, 96]))
    back = standard(model) if to == "onnx" else Converted(model, to).back
    assert_same(run(back, {"x": np.eye(128)}), run(model, {"x": np.eye(128)}))
    assert to == "mlmodel" or initializer_bytes(back) < 4 * 128 * 96 / 4


@pytest.mark.parametrize("ios", [16, 18])
def test_packed_constants_that_are_not_a_layers_weights(ios):
    body = """b = DequantizeLinear(bias, s)  t = DequantizeLinear(table, s)  w = Cast <to=1> (halves)
        c = Conv(x, k, b)  f = Reshape(c, rows)  d = Gemm(f, w, b)  n = LayerNormalization(d, b, b)  y = Add(n, t)"""
    weights = {"bias": W(64, low=-99, high=99, dtype=np.int8), "table": W(4, 64, low=-99, high=99, dtype=np.int8)}
    weights |= {"s": 0.01, "halves": W(64, 64, dtype=np.float16), "k": W(64, 2, 1, 1), "rows": [4, 64]}
    model = parse(f"g (float[1,2,2,2] x) => (float y) {{ {body} }}", **weights)
    package = Package(model, min_ios=ios, keep_float32=["Conv", "Gemm", "LayerNormalization", "Add"])
    assert "constexpr_cast" in package.kinds()
    assert_same(run(to_onnx(package.path), {"x": W(1, 2, 2, 2)}), run(model, {"x": W(1, 2, 2, 2)}), atol=5e-3)


@pytest.mark.parametrize("to", [*CORE_ML, "onnx"])
def test_weights_in_branches(to):
    branch = "g{0} () => (float[2,32] r{0}) {{ w{0} = DequantizeLinear(c{0}, s)  r{0} = MatMul(x, w{0}) }}"
    body = f"y = If <then_branch = {branch.format(1)}, else_branch = {branch.format(2)}> (flag)"
    codes = W(128, 32, low=-99, high=99, dtype=np.int8)
    model = parse(f"g (float[2,128] x, bool flag) => (float[2,32] y) {{ {body} }}", c1=codes, c2=-codes, s=0.01)
    back = standard(model) if to == "onnx" else Converted(model, to).back
    for flag in (False, True):
        assert_same(run(back, feed := {"x": W(2, 128), "flag": flag}), run(model, feed))
    assert initializer_bytes(back) < 1.2 * initializer_bytes(model)


def test_a_plugin_is_given_plain_arrays(tmp_path):
    (plugin := tmp_path / "my_ops.py").write_text(
        "import numpy as np\n"
        "from registry import Array, decompose\n"
        "@decompose('my.ops::Dense')\n"
        "def dense(g, x, w: Array):\n"
        "    return g.MatMul(x, np.frombuffer(w, np.float32).reshape(w.shape))\n"
    )
    codes = W(128, 32, low=-99, high=99, dtype=np.int8)
    body = "w = DequantizeLinear(codes, s)  y = my.ops.Dense(x, w)"
    model = parse(f"g (float[2,128] x) => (float[2,32] y) {{ {body} }}", codes=codes, s=0.01)
    model.opset_import.add(domain="my.ops", version=1)
    with pytest.warns(ConversionWarning, match="grow from 4,100 to 16,384 bytes"):
        converted = standard(model, plugins=[plugin])
    assert_same(run(converted, {"x": W(2, 128)}), [W(2, 128) @ (codes * np.float32(0.01))])


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("transposed", [0, 1])
def test_a_large_weight_is_quantized_by_its_own_rows(bits, transposed):
    """It is read in several parts, and each output's weights have another size."""
    weights = W(640, 1500) * 10 ** W(1500, low=-3, high=3)
    body = f"y = Gemm <transB={transposed}> (x, w)"
    model = parse(f"g (float[640,640] x) => (float y) {{ {body} }}", w=weights.T if transposed else weights)
    (stored,) = run(standard(model, quantize=f"int{bits}"), {"x": np.eye(640)})
    half_a_step = abs(weights).max(0) / (2**bits - 1)
    assert (abs(stored - weights) <= 1.001 * half_a_step).all()


@pytest.mark.parametrize("outlier", [1e6, np.inf, np.nan])
def test_what_float16_cannot_hold_is_not_quantized_in_it(outlier):
    weights = W(128, 32)
    weights[3, 3] = outlier
    model = parse("g (float[2,128] x) => (float y) { y = MatMul(x, w) }", w=weights)
    small = standard(model, quantize="int8", precision="float16")
    assert "DequantizeLinear" not in [node.op_type for node in small.graph.node]
    assert_same(run(small, {"x": W(2, 128)}), run(model, {"x": W(2, 128)}), rtol=0.01, atol=0.02)
