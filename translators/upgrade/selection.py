from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.selection import constant_selection


@upgrade("Compress")
def compress(g: OnnxBuilder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    if condition.const is None or condition.rank != 1:
        return g.Compress(x, condition, axis=axis)
    return constant_selection(g, x, condition.const, axis)
