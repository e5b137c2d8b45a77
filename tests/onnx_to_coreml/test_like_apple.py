"""Layers with weights, field for field against Apple's builder: a check that owes nothing to our own reader."""

import numpy as np
import pytest
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder
from support.onnx_cases import W, parse
from support.running import to_spec

BLOBS = {"input_name": "x", "output_name": "y"}
KERNEL, MATRIX, BIAS = W(4, 2, 3, 2), W(4, 3), W(4)
PADS = {"padding_top": 1, "padding_left": 2, "padding_bottom": 3, "padding_right": 0}
WEIGHTS = {"kernel": KERNEL, "matrix": MATRIX, "bias": BIAS, "positive": BIAS + 2}
WEIGHTS |= {"w": W(1, 8, 3), "r": W(1, 8, 2), "b": np.append(W(1, 8), np.zeros((1, 8), "f"), 1), "p": W(1, 6)}
WEIGHTS |= {"w3": W(1, 6, 3), "r3": W(1, 6, 2)}


def gates(name, order):
    parts = np.split(WEIGHTS[name][0][: 2 * len(order)], len(order))
    return [parts[i] for i in order]


LSTM_ORDER = (0, 2, 1, 3)  # Apple's builder takes input, forget, output, cell; ONNX has input, output, forget, cell
STATES = {"hidden_size": 2, "input_size": 3, "input_names": ["x"], "output_names": ["y"], "output_all": True}


@pytest.mark.parametrize(
    ("shape", "node", "add"),
    [
        (
            "1,4,8,8",
            "Conv<group=2, strides=[2,1], dilations=[1,2], pads=[1,2,3,0]>(x, kernel, bias)",
            lambda b: b.add_convolution(
                "",
                2,
                4,
                3,
                2,
                2,
                1,
                "valid",
                2,
                KERNEL.transpose(2, 3, 1, 0),
                BIAS,
                True,
                dilation_factors=[1, 2],
                **PADS,
                **BLOBS,
            ),
        ),
        (
            "1,4,8,8",
            "ConvTranspose<group=2, strides=[2,1]>(x, kernel, bias)",
            lambda b: b.add_convolution(
                "", 4, 4, 3, 2, 2, 1, "valid", 2, KERNEL.transpose(2, 3, 0, 1), BIAS, True, True, (17, 9), **BLOBS
            ),
        ),
        (
            "1,4,8,8",
            "AveragePool<kernel_shape=[4,3], strides=[2,1], pads=[1,2,3,0]>(x)",
            lambda b: b.add_pooling("", 4, 3, 2, 1, "AVERAGE", "VALID", exclude_pad_area=True, **PADS, **BLOBS),
        ),
        (
            "1,4,8,8",
            "BatchNormalization<epsilon=0.5>(x, bias, positive, bias, positive)",
            lambda b: b.add_batchnorm("", 4, BIAS, BIAS + 2, BIAS, BIAS + 2, epsilon=0.5, **BLOBS),
        ),
        (
            "2,3",
            "Gemm<transB=1>(x, matrix, bias)",
            lambda b: b.add_inner_product("", MATRIX, BIAS, 3, 4, True, **BLOBS),
        ),
        (
            "2,4",
            "MatMul(x, matrix)",
            lambda b: b.add_batched_mat_mul("", ["x"], "y", weight_matrix_rows=4, weight_matrix_columns=3, W=MATRIX),
        ),
        (
            "2,4,3",
            "LayerNormalization<axis=1>(x, matrix, matrix)",
            lambda b: b.add_layer_normalization("", "x", "y", [4, 3], MATRIX, MATRIX),
        ),
        (
            "5,1,3",
            'LSTM<hidden_size=2>(x, w, r, b, "", "", "", p)',
            lambda b: b.add_unilstm(
                "",
                gates("r", LSTM_ORDER),
                gates("w", LSTM_ORDER),
                gates("b", LSTM_ORDER),
                peep=gates("p", LSTM_ORDER[:3]),
                cell_clip_threshold=65504,
                **STATES,
            ),
        ),
        (
            "5,1,3",
            "GRU<hidden_size=2>(x, w3, r3)",
            lambda b: b.add_gru(
                "", gates("r3", range(3)), gates("w3", range(3)), None, inner_activation="SIGMOID", **STATES
            ),
        ),
    ],
)
def test_the_layer_equals_apples(shape, node, add):
    apple = add(NeuralNetworkBuilder([("x", datatypes.Array(1))], [("y", None)], disable_rank5_shape_mapping=True))
    kind = apple.WhichOneof("layer")
    spec = to_spec(parse(f"g (float[{shape}] x) => (y) {{ y = {node} }}", **WEIGHTS))
    (ours,) = (layer for layer in spec.neuralNetwork.layers if layer.HasField(kind))
    assert getattr(ours, kind) == getattr(apple, kind)
