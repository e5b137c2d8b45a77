import numpy as np
from support.onnx_cases import W, X, case, given, table

U8, I8 = np.uint8, np.int8
CONTRIB = {"domain": "com.microsoft"}


def codes(*shape):
    return X(*shape, dtype=U8, low=0, high=256)


def weights(*shape):
    return W(*shape, dtype=I8, low=-60, high=60)


def scaled(x, scale=0.05, zero=120):
    return x, scale, np.array(zero, U8)


test_standard = table(
    case("QuantizeLinear", given([0.25, 0.75, 1.25, -0.25, 500, -500]), 0.5, np.array(3, I8)),
    case("QuantizeLinear", X("N", 3, 2), [0.1, 0.02, 0.3], np.array([0, 128, 250], U8)),
    case("QuantizeLinear", X(2, 6), W(2, 2, low=0.01), opset=21, block_size=3, axis=1),
    case("DequantizeLinear", codes(2, "W"), [0.1, 0.2], np.array([3, 250], U8), axis=0),
    case("DynamicQuantizeLinear", X("N", "W"), outputs=3),
    case("DynamicQuantizeLinear", given([0.0, 0.0]), outputs=3),
    case(
        "MatMulInteger", codes("N", 5), weights(5, 3), np.array(9, U8), np.array([1, -2, 3], I8), layer="batchedMatmul"
    ),
    case(
        "ConvInteger",
        codes("N", 2, "H", "W"),
        W(3, 2, 3, 3, dtype=U8, low=0, high=255),
        np.array(9, U8),
        pads=[1, 1, 1, 1],
    ),
    case("QLinearMatMul", *scaled(codes("N", 5)), weights(5, 3), 0.011, np.array(0, I8), 0.13, np.array(128, U8)),
    case(
        "QLinearConv",
        *scaled(codes("N", 2, 5, 5)),
        weights(3, 2, 3, 3),
        [0.011, 0.023, 0.007],
        np.zeros(3, I8),
        0.31,
        np.array(128, U8),
        np.array([50, -700, 0], np.int32),
        pads=[1, 0, 1, 0],
        layer="convolution",
    ),
)

test_onnxruntime_quantizer = table(
    *(
        case(op, *scaled(codes("N", 4)), *scaled(codes(4), 0.0313, 7), 0.1137, np.array(99, U8), **CONTRIB)
        for op in ("QLinearAdd", "QLinearMul")
    ),
    case("QLinearSigmoid", *scaled(codes("N", 4)), 1 / 255, np.array(0, U8), **CONTRIB),
    case("QLinearLeakyRelu", *scaled(codes("N", 4)), 0.0313, np.array(30, U8), alpha=0.2, **CONTRIB),
    case("QLinearSoftmax", *scaled(codes("N", 4)), 1 / 256, np.array(0, U8), axis=-1, **CONTRIB, opset_=13),
    case(
        "QLinearGlobalAveragePool", *scaled(codes("N", 2, 3, 3)), 0.0313, np.array(128, U8), channels_last=0, **CONTRIB
    ),
    case("QLinearAveragePool", *scaled(codes("N", 2, 4, 4)), 0.0313, np.array(128, U8), kernel_shape=[3, 3], **CONTRIB),
    case(
        "QLinearConcat",
        0.0713,
        np.array(128, U8),
        *scaled(codes(2, 3)),
        *scaled(codes(1, 3), 0.0313, 7),
        axis=0,
        **CONTRIB,
    ),
    case(
        "QGemm",
        *scaled(codes("N", 5)),
        weights(3, 5),
        0.011,
        np.array(0, I8),
        np.array([5, -900, 0], np.int32),
        0.1137,
        np.array(128, U8),
        transB=1,
        **CONTRIB,
    ),
)
