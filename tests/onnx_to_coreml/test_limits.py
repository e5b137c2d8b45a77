"""The builder refuses what Apple's validator rejects."""

import numpy as np
import pytest
from support.onnx_cases import W, parse

from convert import ConversionError, convert_onnx
from translators.builders.coreml.nn import NeuralNetworkBuilder


@pytest.mark.parametrize(
    ("emit", "message"),
    [
        (lambda g, x: g.expandDims(x, axes=[0, 1, 2], rank=6), "rank 6"),
        (lambda g, x: g.pooling(x, valid={}), "rank 4 or more"),
        (lambda g, x: g.pooling(g.unsqueeze(x, [0])), "without a type of padding"),
        (lambda g, x: g.topK(x, K=1), "with 1 outputs"),
        (lambda g, x: g.concatND(x, axis=0), "with inputs of the ranks"),
        (lambda g, x: g.transpose(x, axes=[]), "without axes"),
        (lambda g, x: g.squeeze(x, [0, 0]), "an axis twice"),
        (lambda g, x: g.flattenTo2D(x, axis=3), "along axis 3"),
        (lambda g, x: g.clip(x, minVal=1.0, maxVal=0.0), "not in order"),
        (
            lambda g, x: g.multi(
                "gru", [5, 5], g.unsqueeze(x, [3, 4]), inputVectorSize=2, outputVectorSize=1, resetGateBiasVector=W(2)
            ),
            "resetGateBiasVector has 2 values, where 1 are needed",
        ),
        (lambda g, x: g.addBroadcastable(x, np.zeros(0)), "empty tensor"),
    ],
)
def test_a_layer_that_breaks_a_rule(emit, message):
    g = NeuralNetworkBuilder()
    with pytest.raises(ConversionError, match=message):
        g.network(lambda: emit(g, g.variable(3)))


def test_weights_of_the_wrong_size():
    with pytest.raises(ConversionError, match="bias has 3 values, where 4 are needed"):
        convert_onnx(parse("g (float[1,2,5] x) => (y) { y = Conv(x, w, b) }", w=W(4, 2, 1), b=W(3)))
