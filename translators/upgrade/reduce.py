from registry import upgrade
from translators.analysis.schema import REDUCTIONS
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def _register_reduction(op: str, versions: tuple[int, ...]) -> None:
    @upgrade(*(f"{op}-{version}" for version in versions))
    def with_axes_attribute(g: OnnxBuilder, x: Value, *, keepdims: int, axes: list[int] | None = None) -> Value:
        return g.op(op, x, axes or None, keepdims=keepdims)


for _op in sorted(REDUCTIONS):
    _register_reduction(_op, (1, 11) if _op == "ReduceSum" else (1, 11, 12, 13))


@upgrade("TopK-1")
def top_k(g: OnnxBuilder, x: Value, *, k: int, axis: int) -> list[Value]:
    return g.multi("TopK", 2, x, [k], axis=axis)
