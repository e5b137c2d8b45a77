import numpy as np
from support.onnx_cases import W, X
from support.ort_cases import assert_follows, ort, ort_table

SCALE, OTHER, ZERO = np.float32(0.0213), np.float32(0.0371), np.uint8(120)
WEIGHTS, SCALES = W(6, 4, dtype=np.uint8, low=0, high=255), W(4, low=0.01, high=0.02)
ZEROS = W(4, dtype=np.uint8, low=100, high=150)


def codes(*shape, dtype=np.uint8):
    return X(*shape, dtype=dtype, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max)


SIGNED = codes("N", 5, dtype=np.int8)

test_quantized = ort_table(
    ort("DynamicQuantizeMatMul", X("N", 3, 6), WEIGHTS, SCALES, ZEROS, W(4)),
    ort("DynamicQuantizeMatMul", X("N", 6), W(6, 4, dtype=np.int8, low=-60, high=60), SCALE),
    ort("MatMulIntegerToFloat", codes("N", 6), WEIGHTS, SCALE, SCALES, ZERO, ZEROS, W(4)),
    ort("MatMulIntegerToFloat", codes(2, 3, 6), codes(2, 6, 4), SCALE, OTHER),
    ort("QLinearAdd", SIGNED, SCALE, np.int8(3), SIGNED, SCALE * 2, np.int8(-5), OTHER),
    ort("QLinearSigmoid", SIGNED, SCALE, None, np.float32(0.01), None),
    ort("QLinearWhere", X("N", 5, dtype=bool, low=0, high=1), *(codes("N", 5), SCALE, ZERO) * 2, OTHER, ZERO),
    ort("QLinearAveragePool", codes(1, 5, 6, 3), SCALE, ZERO, OTHER, ZERO, kernel_shape=[2, 3], channels_last=1),
    ort(
        "QLinearConv",
        *(codes("N", 5, 6, 3), SCALE, ZERO),
        *(W(4, 3, 2, 2, dtype=np.uint8, low=0, high=255), SCALES / 9, ZERO),
        *(OTHER, ZERO, W(4, dtype=np.int32, low=-900, high=900)),
        channels_last=1,
        pads=[1, 0, 0, 1],
    ),
)


def test_mean():
    assert_follows(
        ort("QLinearReduceMean", codes("N", 5), SCALE, ZERO, OTHER, ZERO, axes=[1], keepdims=0),
        lambda x: [np.round((x.mean(1) - 120) * SCALE / OTHER) + 120],
    )
