import numpy as np
import pytest
from coremltools.models.neural_network.quantization_utils import _dequantize_wp
from support.onnx_cases import W, parse
from support.running import assert_same, run
from support.targets import CORE_ML, Converted

from convert import ConversionError, convert_onnx, pipeline
from convert.formats.table import ONNX, format_named
from convert.options.declared import Options


def gaussian(*shape):
    return np.random.default_rng(list(shape)).normal(0, 0.1, shape).astype(np.float32)


def model_of(inputs, body, **weights):
    return parse(f"g ({inputs}) => (float y) {{ {body} }}", **weights)


DENSE = model_of("float[64,64] x", "y = MatMul(x, w)", w=gaussian(64, 48))
IDENTITY = {"x": np.eye(64)}  # so that the output is the weights
LAYERS = {
    "conv": (model_of("float[1,8,5,5] x", "y = Conv(x, w, b)", w=gaussian(16, 8, 3, 3), b=W(16)), W(1, 8, 5, 5)),
    "conv1d": (model_of("float[1,9,5] x", "y = Conv(x, w)", w=gaussian(15, 9, 3)), W(1, 9, 5)),
    "deconv": (
        model_of("float[1,8,5,5] x", "y = ConvTranspose <group=2> (x, w)", w=gaussian(8, 7, 3, 3)),
        W(1, 8, 5, 5),
    ),
    "gemm": (model_of("float[2,64] x", "y = Gemm(x, w, b)", w=gaussian(64, 20), b=W(20)), W(2, 64)),
    "rank4": (model_of("float[1,2,3,64] x", "y = MatMul(x, w)", w=gaussian(64, 20)), W(1, 2, 3, 64)),
    "embedding": (model_of("int32[5] x", "y = Gather(w, x)", w=gaussian(50, 32)), np.array([0, 49, 3, 3, 7])),
    "lstm": (
        model_of(
            "float[3,1,32] x",
            "y = LSTM <hidden_size=32> (x, w, r, b)",
            w=gaussian(1, 128, 32),
            r=W(1, 128, 32) / 8,
            b=W(1, 256),
        ),
        W(3, 1, 32),
    ),
}


def stored_weights(result, to):
    """The dense layer's, expanded by Apple's code."""
    if to == "mlpackage":
        (op,) = (op for op in result.package.ops() if op.op_type.startswith("constexpr_"))
        return op.materialized_val_inference().T
    weights = result.spec.neuralNetwork.layers[0].batchedMatmul.weights
    _dequantize_wp(weights, (48, 64))
    return np.reshape(weights.floatValue, (48, 64)).T


def export(model, to, **options):
    return pipeline.convert(ONNX.open_model(model), format_named(to), Options(**options))


@pytest.mark.parametrize("to", CORE_ML)
@pytest.mark.parametrize(
    # The palettes' errors are the least possible for a normal distribution, as shares of its deviation.
    ("scheme", "bits", "noise"),
    [
        *(("int8", 8, 0.006), ("int4", 4, 0.1), ("palette:1", 1, 0.603), ("palette:2", 2, 0.343)),
        *(("palette:3", 3, 0.186), ("palette:4", 4, 0.098), ("palette:6", 6, 0.026), ("palette:8", 8, 0.007)),
    ],
)
def test_schemes(to, scheme, bits, noise):
    result, original = Converted(DENSE, to, quantize=scheme), gaussian(64, 48)
    (read_back,), weights = run(result.back, IDENTITY), stored_weights(result, to)
    assert_same([read_back], [weights])
    assert (weights - original).std() < 1.05 * noise * original.std()
    done = export(DENSE, to, quantize=scheme, precision="float32").compression
    assert done.worst_error == pytest.approx(abs(weights - original).max(), rel=1e-3)
    assert (
        original.size * (4 - bits / 8) - 1100 < done.bytes_before - done.bytes_after <= original.size * (4 - bits / 8)
    )


@pytest.mark.parametrize("to", CORE_ML)
def test_the_sizes_are_the_files(to, tmp_path):
    def saved(**options):
        convert_onnx(DENSE, to, **options).save(path := tmp_path / f"m.{to}")
        return sum(f.stat().st_size for f in [path, *path.rglob("*")] if f.is_file() and f.suffix != ".json")

    done = export(DENSE, to, quantize="int8").compression
    assert done.bytes_after == pytest.approx(saved(quantize="int8"), abs=128)
    assert done.bytes_before == pytest.approx(saved(), rel=0.1)


@pytest.mark.parametrize("to", CORE_ML)
@pytest.mark.parametrize(("scheme", "share"), [("int8", 0.015), ("int4", 0.16), ("palette:6", 0.05)])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers(to, layer, scheme, share):
    model, x = LAYERS[layer]
    (got,), (expected,) = run(Converted(model, to, quantize=scheme).back, {"x": x}), run(model, {"x": x})
    assert 0 < (got - expected).std() < share * expected.std()


@pytest.mark.parametrize("scheme", ["int8", "int4", "palette:4"])
@pytest.mark.parametrize("to", CORE_ML)
def test_beside_float16_at_the_newest_version(to, scheme):
    model, x = LAYERS["conv"]
    result = Converted(
        model, to, quantize=scheme, precision="float16", **({"min_ios": 18} if to == "mlpackage" else {})
    )
    (got,), (expected,) = run(result.back, {"x": x}), run(model, {"x": x})
    assert (got - expected).std() < 0.1 * expected.std()


def test_a_neural_network_in_float16():
    result = Converted(DENSE, "mlmodel", precision="float16")
    assert len(result.spec.neuralNetwork.layers[0].batchedMatmul.weights.float16Value) == 2 * 64 * 48
    np.testing.assert_array_equal(run(result.back, IDENTITY)[0], gaussian(64, 48).astype(np.float16))


@pytest.mark.parametrize("table", [np.arange(3001, 3201).reshape(100, 2), gaussian(100, 2) * 1e7])
def test_what_float16_cannot_hold_is_kept(table):
    model = model_of("int32[2] x", "y = Gather(w, x)", w=table.astype(np.float32))
    feed = {"x": [0, 99]}
    assert_same(run(Converted(model, "mlmodel", precision="float16").back, feed), run(model, feed), rtol=0)


@pytest.mark.parametrize("to", CORE_ML)
def test_only_learned_weights_are_approximated(to):
    model = parse("g (float[1,32,1] x) => (float y) { y = DFT(x) }")
    feed = {"x": W(1, 32, 1)}
    assert_same(run(Converted(model, to, quantize="palette:2").back, feed), run(model, feed), atol=1e-4)
    assert export(model, to, quantize="palette:2").compression.tensors == 0


CODES = np.random.default_rng(0).integers(-128, 128, (64, 48)).astype(np.int8)
BYTES = CODES.view(np.uint8)
QUANTIZED = {
    "per-channel": model_of(
        "float[64,64] x", "w = DequantizeLinear(q, s, z)  y = MatMul(x, w)", q=CODES, s=W(48, low=0.01), z=CODES[0]
    ),
    "per-tensor": model_of(
        "float[64,64] x", "w = DequantizeLinear(q, s, z)  y = MatMul(x, w)", q=BYTES, s=0.013, z=np.uint8(7)
    ),
    "integer": model_of(
        "float[64,64] x",
        "a, s, z = DynamicQuantizeLinear(x)  p = MatMulInteger(a, q, z)  y = Cast <to=1> (p)",
        q=CODES,
    ),
    "table": model_of(
        "float[64,64] x",
        "i = ArgMax <keepdims=0> (x)  r = Gather(q, i)  y = DequantizeLinear(r, s, z)",
        q=BYTES,
        s=0.013,
        z=np.uint8(7),
    ),
}


@pytest.mark.parametrize("to", CORE_ML)
@pytest.mark.parametrize("form", QUANTIZED)
def test_int8_stays_int8(to, form):
    model = QUANTIZED[form]
    assert_same(run(Converted(model, to).back, IDENTITY), run(model, IDENTITY), rtol=1e-5)
    done = export(model, to, precision="float32").compression
    assert done.bytes_before - done.bytes_after > 0.85 * 3 * CODES.size


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("mlmodel", {"quantize": "int3"}, "int8, int4 or palette"),
        ("mlpackage", {"quantize": "palette:5"}, "1, 2, 3, 4, 6 or 8 bits"),
        ("mlpackage", {"quantize": "int4", "min_ios": 17}, "--min-ios 18"),
        ("mlpackage", {"quantize": "int8", "min_ios": 15}, "--min-ios 16"),
        ("mxnet", {"quantize": "int8"}, r"is for \.mlmodel.* \.mlpackage and \.onnx"),
        ("onnx", {"quantize": "palette:4"}, "int8 or int4"),
    ],
)
def test_bad_options(to, options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(DENSE, to, **options)
