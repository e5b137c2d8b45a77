from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def _register_flattening(op: str) -> None:
    @upgrade(f"{op}-1", f"{op}-11")
    def over_all_later_axes(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
        if all(dim == 1 for dim in x.shape[x.axis(axis) + 1 :]):
            return g.op(op, x, axis=axis)
        return g.Reshape(g.op(op, g.Flatten(x, axis=axis), axis=1), g.Shape(x))


for _op in ("Hardmax", "LogSoftmax", "Softmax"):
    _register_flattening(_op)


@upgrade("PRelu-1", "PRelu-6")
def prelu(g: OnnxBuilder, x: Value, slope: Value) -> Value:
    if slope.rank == 1 and x.rank > 1:  # in these versions a vector has a slope for each channel
        slope = g.along(slope, 1, x.rank)
    return g.PRelu(x, slope)


@upgrade("ScaledTanh-1")
def scaled_tanh(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return alpha * g.Tanh(beta * x)


@upgrade("ParametricSoftplus-1")
def parametric_softplus(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return alpha * g.Softplus(beta * x)


@upgrade(
    *("Dropout-1", "Dropout-6", "Dropout-7", "Dropout-10"),
    ignore={"ratio": "only training drops anything", "is_test": "runtimes treat these versions as inference"},
)
def dropout(_: OnnxBuilder, x: Value) -> Value:
    return x
