"""Quantized activations, in models that onnxruntime's quantizer writes."""

import numpy as np
import onnx
import pytest
from coremltools.converters.mil.mil import Builder as mb
from coremltools.converters.mil.mil import types
from onnxruntime import quantization
from support.mil_cases import package as apples_package
from support.onnx_cases import W, X, parse
from support.ort_cases import standard
from support.programs import Package
from support.running import assert_same, run, to_onnx
from support.targets import CORE_ML, Converted

from convert import ConversionWarning, convert_file, inspect_model

NETWORK = parse(
    """g (float[2,4,8,8] x) => (float[2,10] y) {
        a = Conv <pads=[1,1,1,1]> (x, w1, b1)  r = Relu(a)  p = MaxPool <kernel_shape=[2,2], strides=[2,2]> (r)
        c = Conv(p, w2)  s = Add(c, p)  f = Flatten(s)  y = MatMul(f, w3)
    }""",
    w1=W(8, 4, 3, 3) / 4,
    b1=W(8),
    w2=W(8, 8, 1, 1) / 2,
    w3=W(128, 10) / 8,
)
FEED = {"x": W(2, 4, 8, 8)}


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self._left = [FEED]

    def get_next(self):
        return self._left.pop() if self._left else None


def quantized(folder, quantize, *arguments, **options):
    onnx.save(NETWORK, folder / "float.onnx")
    quantize(folder / "float.onnx", folder / "int8.onnx", *arguments, **options)
    return onnx.load(folder / "int8.onnx")


def noise(model, reference):
    (got,), (expected,) = run(model, FEED), run(reference, FEED)
    return (got - expected).std() / expected.std()


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", list(quantization.QuantFormat))
def test_fixed_scales_become_native_ops(form, per_channel, tmp_path):
    options = {"quant_format": form, "per_channel": per_channel, "activation_type": quantization.QuantType.QUInt8}
    options["reduce_range"] = True  # or else onnxruntime's own products saturate on some processors
    model = quantized(tmp_path, quantization.quantize_static, Samples(), **options)
    with pytest.warns(ConversionWarning, match="needs iOS 17"):
        package = Package(model)
    kinds = package.kinds()
    assert kinds.count("quantize") == kinds.count("dequantize") >= 6
    assert kinds.count("constexpr_affine_dequantize") == 3
    assert [op.op_type for op in package.ops() if op.outputs[0].dtype == types.fp32] == ["cast"]
    assert not {"round", "clip", "real_div"} & set(kinds)
    assert noise(to_onnx(package.path), model) < 0.02  # some values move by one of the 256 levels


@pytest.mark.parametrize(
    ("scale", "zero", "axis"),
    [(0.01, np.int8(-3), 1), ([0.01, 0.03], np.uint8([120, 7]), -1), (1e-6, np.uint8(128), 1), (0.02, None, 0)],
)
def test_apple_computes_what_onnxruntime_does(scale, zero, axis):
    inputs = "s" if zero is None else "s, z"
    body = f"q = QuantizeLinear <axis={axis}> (x, {inputs})  y = DequantizeLinear <axis={axis}> (q, {inputs})"
    model = parse(f"g (float[50,2] x) => (float y) {{ {body} }}", s=scale, **({} if zero is None else {"z": zero}))
    x = W(50, 2) * np.float32(200 * np.max(scale))
    package = Package(model, precision="float32", min_ios=17)
    first, second = package.ops()
    assert (first.op_type, second.op_type) == ("quantize", "dequantize")
    assert_same(run(to_onnx(package.path), {"x": x}), run(model, {"x": x}), atol=0)
    assert Package(model).ops("dequantize")[0].scale.dtype == (types.fp32 if scale == 1e-6 else types.fp16)


def test_an_earlier_ios_rounds_with_float_ops(tmp_path):
    model = quantized(tmp_path, quantization.quantize_static, Samples())
    package = Package(model, min_ios=16, precision="float32")
    assert "quantize" not in package.kinds()
    assert_same(run(to_onnx(package.path), FEED), run(model, FEED))


def dynamic(folder, **options):
    return quantized(folder, quantization.quantize_dynamic, weight_type=quantization.QuantType.QUInt8, **options)


def with_its_weights(model):
    """The float network, with the weights that `model` has."""
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    (network := onnx.ModelProto()).CopyFrom(NETWORK)
    for tensor in network.graph.initializer:
        if f"{tensor.name}_quantized" in arrays:
            codes, zero, scale = (arrays[f"{tensor.name}_{part}"] for part in ("quantized", "zero_point", "scale"))
            tensor.CopyFrom(onnx.numpy_helper.from_array((codes.astype(np.float32) - zero) * scale, tensor.name))
    return network


@pytest.mark.parametrize("to", [*CORE_ML, "onnx"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_float_activations(per_channel, to, tmp_path):
    model = dynamic(tmp_path, per_channel=per_channel)
    if to == "onnx":
        back = standard(model, float_activations=True)
    else:
        back = (result := Converted(model, to, float_activations=True)).back
        assert "activations" not in result.warnings
    assert_same(run(back, FEED), run(with_its_weights(model), FEED))
    assert not {"Round", "DynamicQuantizeLinear"} & {node.op_type for node in back.graph.node}
    assert max(len(tensor.raw_data) for tensor in back.graph.initializer) == 128 * 10  # a byte for each weight


@pytest.mark.parametrize("to", CORE_ML)
def test_dynamic_quantization_is_mentioned(to, tmp_path):
    assert "--float-activations drops that" in Converted(dynamic(tmp_path), to).warnings


def test_what_cannot_be_dropped_is_kept_and_named():
    model = parse("g (float[2,3] x) => (uint8 y) { y, s, z = DynamicQuantizeLinear(x) }")
    with pytest.warns(ConversionWarning, match="leaves 1 DynamicQuantizeLinear node"):
        converted = standard(model, float_activations=True)
    assert_same(run(converted, {"x": W(2, 3)}), run(model, {"x": W(2, 3)}))
    with pytest.warns(ConversionWarning, match="has no effect"):
        standard(NETWORK, float_activations=True)


def test_a_package_keeps_its_quantize_ops_around_a_reshape(tmp_path):
    def build(x):
        codes = mb.quantize(input=mb.cast(x=x, dtype="fp16"), scale=np.float16(1 / 64), output_dtype="int8")
        return mb.dequantize(input=mb.reshape(x=codes, shape=[6, 4]), scale=np.float16(1 / 64))

    apples_package(build, {"x": X(2, 3, 4)}, 17).save(str(source := tmp_path / "a.mlpackage"))
    convert_file(source, target := tmp_path / "b.mlpackage")
    assert "round" not in inspect_model(target).operators
    x = W(2, 3, 4) * 3
    assert_same(run(to_onnx(target), {"x": x}), [np.rint(x * 64).clip(-128, 127).reshape(6, 4) / 64])
