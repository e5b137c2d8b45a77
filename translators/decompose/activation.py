from registry import Unsupported, decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, Value


@decompose("Hardmax")
def hardmax(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
    return g.cast(g.Equal(g.ArgMax(x, axis=axis), g.along(g.arange(g.dim(x, axis)), axis, x.rank)), x.dtype)


@decompose("Dropout", ignore={"seed": "nothing is drawn outside training"})
def dropout(g: OnnxBuilder, x: Value, ratio: Value | None = None, training_mode: int = 0) -> list[Value]:
    if training_mode and (ratio is None or ratio.const is None or ratio.const.any()):
        raise Unsupported("input 'training_mode' is true", "export the model in evaluation mode")
    return [x, g.full(g.Shape(x), 1, BOOL)]


@decompose("Mish")
def mish(g: OnnxBuilder, x: Value) -> Value:
    return x * g.Tanh(g.Softplus(x))
