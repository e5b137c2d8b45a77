from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

_FLOAT_LIMIT = 3.4e38  # Clip-6 spells "no bound" as the largest float


def _register_broadcasting(op: str, *versions: int) -> None:
    @upgrade(*(f"{op}-{version}" for version in versions), ignore={"consumed_inputs": "a hint about memory reuse"})
    def aligned_at_axis(g: OnnxBuilder, a: Value, b: Value, *, broadcast: int, axis: int | None = None) -> Value:
        if broadcast and axis is not None and b.rank:
            b = g.unsqueeze(b, range(b.rank, a.rank - a.axis(axis)))
        return g.op(op, a, b)


for _op in ("Add", "Div", "Mul", "Sub"):
    _register_broadcasting(_op, 1, 6)
for _op in ("And", "Equal", "Greater", "Less", "Or", "Pow", "Xor"):
    _register_broadcasting(_op, 1)


@upgrade("Clip-1", "Clip-6")
def clip(g: OnnxBuilder, x: Value, *, min: float = -_FLOAT_LIMIT, max: float = _FLOAT_LIMIT) -> Value:
    return g.Clip(x, min if min > -_FLOAT_LIMIT else None, max if max < _FLOAT_LIMIT else None)


@upgrade("CastLike")
def cast_like(g: OnnxBuilder, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    """Settled here, so that a constant stays one although `like` is not."""
    return g.cast(x, like.dtype, saturate=saturate, round_mode=round_mode)


@upgrade("Affine-1")
def affine(_: OnnxBuilder, x: Value, *, alpha: float = 1.0, beta: float = 0.0) -> Value:
    return x * alpha + beta


@upgrade("Scale-1")
def scale(_: OnnxBuilder, x: Value, *, scale: float = 1.0) -> Value:
    return x * scale


@upgrade("ImageScaler-1")
def image_scaler(g: OnnxBuilder, x: Value, *, scale: float = 1.0, bias: list[float] | None = None) -> Value:
    return x * scale + g.along(g.value(bias or [0.0], x.dtype), 1, x.rank)
