"""Forms that onnxruntime runs although ONNX's specification forbids them."""

from support.onnx_cases import W, X, case, table

test_forms = table(
    case("STFT", X("N", 32), 4, W(8), 8, opset=17),
    case("CumSum", X("N", 4), [1]),
    case("Trilu", X("N", 4, 4), [1]),
)
