from support.onnx_cases import W, X, case, table

SHAPES = (("N", 4), ("N", 4, "W"), ("N", 4, "H", "W"), ("N", 4, "D", "H", "W"))
STATISTICS = (W(4), W(4) + 1, W(4) * 2, W(4, low=0.5))

test_norm = table(
    *(case("BatchNormalization", X(*shape), *STATISTICS, epsilon=0.1, layer="batchnorm") for shape in SHAPES[:3]),
    case("BatchNormalization", X(*SHAPES[3]), *STATISTICS, opset=9),
    case("BatchNormalization", X("N", 4), *STATISTICS[:3], W(4, low=1e-6, high=2e-6), epsilon=0.0),
    case("BatchNormalization", X("N", 4, 2), X(4), *STATISTICS[1:]),
    case("BatchNormalization", X("N", 4, 2), W(4, 2), W(4, 2), W(4, 2), W(4, 2, low=0.5), opset=7, spatial=0),
    *(
        case("InstanceNormalization", X(*shape), W(4), W(4) + 1, epsilon=0.1, layer="batchnorm")
        for shape in SHAPES[1:3]
    ),
    case("InstanceNormalization", X(*SHAPES[3]), W(4), W(4)),
    case("LayerNormalization", X("N", "S", 6), W(6), W(6) + 1, layer="layerNormalization"),
    case("LayerNormalization", X("N", 3, 4), W(3, 4), axis=1, epsilon=0.1, layer="layerNormalization"),
    case("LayerNormalization", X("N", 3, 4), X(4), X(4), outputs=3),
    case("GroupNormalization", X("N", 6, "H", "W"), W(6), W(6) + 1, opset=21, num_groups=3),
    case("GroupNormalization", X("N", 6, "H", "W"), W(3), W(3) + 1, opset=18, num_groups=3, judge="reference"),
    case("RMSNormalization", X("N", "S", 6), W(6), opset=23),
    case("MeanVarianceNormalization", X(*SHAPES[2])),
    *(case("LpNormalization", X("N", 4, 3), p=p, axis=1) for p in (1, 2)),
    case("LRN", X("N", 6, "H", "W"), size=3, alpha=0.5, beta=0.6, bias=2.0, layer="lrn"),
)
