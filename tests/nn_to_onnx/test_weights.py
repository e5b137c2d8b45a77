"""Compressed weights, as Apple's quantizer writes them and as it reads them back."""

import copy

import numpy as np
import pytest
from coremltools.models.neural_network import quantization_utils
from support.nn_cases import layer, network
from support.onnx_cases import W
from support.running import assert_same, run, to_onnx

from convert import ConversionError, ConversionWarning

WINDOW = {"kernelSize": [3, 2], "nGroups": 1, "valid": {}, "hasBias": True}
LSTM_PARTS = {"WeightMatrix": (64, 3), "RecursionMatrix": (64, 64), "BiasVector": (64,)}
X = {"x": W(1, 3, 5, 4)}


def dense(**parameters):
    return network({"x": [3]}, "y", layer("innerProduct", "x", "y", inputChannels=3, outputChannels=2, **parameters))


def quantized(bits, mode):
    spec = network(
        {"x": X["x"].shape},
        "y",
        layer("convolution", "x", "a", outputChannels=5, kernelChannels=3, weights=W(5, 3, 3, 2), bias=W(5), **WINDOW),
        layer(
            "convolution",
            "a",
            "b",
            outputChannels=3,
            kernelChannels=5,
            weights=W(5, 3, 3, 2),
            bias=W(3),
            isDeconvolution=True,
            **WINDOW,
        ),
        layer("innerProduct", "b", "y", inputChannels=60, outputChannels=7, weights=W(7, 60)),
    )
    quantization_utils._quantize_nn_spec(spec.neuralNetwork, bits, mode)
    return spec


@pytest.mark.parametrize("bits", range(1, 9))
@pytest.mark.parametrize("mode", ["_linear_quantization", "_lookup_table_quantization_linear"])
def test_quantized_weights_equal_apples_reading(bits, mode):
    spec = quantized(bits, mode)
    assert all(not layer.convolution.weights.floatValue for layer in spec.neuralNetwork.layers)
    restored = copy.deepcopy(spec)
    quantization_utils._quantize_nn_spec(restored.neuralNetwork, None, "_dequantize_network")
    assert_same(run(to_onnx(spec), X), run(to_onnx(restored), X), atol=1e-4)


def test_float16_weights():
    half = W(2, 3).astype(np.float16)
    assert_same(run(to_onnx(dense(weights={"float16Value": half.tobytes()})), {"x": W(3)}), [half.astype(float) @ W(3)])


def test_int8_weights_warn_that_the_input_is_not_rounded():
    codes = np.array([[-128, 5, 127], [0, -7, 1]], np.int8)
    weights = {
        "int8RawValue": codes.tobytes(),
        "quantization": {"numberOfBits": 8, "linearQuantization": {"scale": [0.5]}},
    }
    with pytest.warns(ConversionWarning, match="rounds its input to 8 bits"):
        model = to_onnx(dense(weights=weights, int8DynamicQuantize=True))
    assert_same(run(model, {"x": W(3)}), [codes / 2 @ W(3)])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (W(5), "holds 5 values, where 6 are needed"),
        ({}, "holds 0 values"),
        ({"rawValue": b"ab", "quantization": {"numberOfBits": 9}}, "9 bits"),
        (
            {"rawValue": b"ab", "quantization": {"numberOfBits": 2, "lookupTableQuantization": {"floatValue": [1]}}},
            "1 entries for 2 bits",
        ),
        (
            {"rawValue": b"abcdef", "quantization": {"numberOfBits": 8, "linearQuantization": {"scale": [1, 2, 3]}}},
            "3 scales",
        ),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ConversionError, match=message):
        to_onnx(dense(weights=weights))


def test_a_float16_lstm_with_a_forget_bias():
    """The reader adds that bias to the stored ones, which are packed."""
    gates = [f"{gate}{part}" for gate in ("inputGate", "forgetGate", "blockInput", "outputGate") for part in LSTM_PARTS]
    shapes = dict(zip(gates, list(LSTM_PARTS.values()) * 4, strict=True))
    weights = {name: W(*shape, dtype=np.float16).astype(np.float32) / 8 for name, shape in shapes.items()}
    functions = [{"sigmoid": {}}, {"tanh": {}}, {"tanh": {}}]
    settings = {"inputVectorSize": 3, "outputVectorSize": 64, "params": {"hasBiasVectors": True, "forgetBias": True}}
    lstm = layer("uniDirectionalLSTM", "x", "y", activations=functions, weightParams=weights, **settings)
    spec = network({"x": [2, 1, 3, 1, 1]}, "y", lstm)
    halved = copy.deepcopy(spec)
    quantization_utils._quantize_nn_spec(halved.neuralNetwork, 16, "_linear_quantization")
    feed = {"x": W(2, 1, 3, 1, 1)}
    assert_same(run(to_onnx(halved), feed), run(to_onnx(spec), feed))
