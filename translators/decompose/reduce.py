import math

from registry import decompose
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value, is_integer


def _register_arg(op: str) -> None:
    @decompose(op)
    def last_index(g: OnnxBuilder, x: Value, *, axis: int, keepdims: int, select_last_index: int) -> Value | None:
        if not select_last_index:
            return None
        return g.dim(x, axis) - 1 - g.op(op, g.flip(x, axis), axis=axis, keepdims=keepdims)


_register_arg("ArgMax")
_register_arg("ArgMin")


@decompose("ReduceMean")
def integer_mean(
    g: OnnxBuilder, x: Value, axes: Value | None = None, *, keepdims: int, noop_with_empty_axes: int
) -> Value | None:
    if not is_integer(x.dtype):
        return None
    total = g.ReduceSum(x, axes, keepdims=keepdims, noop_with_empty_axes=noop_with_empty_axes)
    return g.Div(total, g.cast(g.count(g.dims(x)) // g.count(g.dims(total)), x.dtype))


@decompose("CumSum")
def cum_sum(g: OnnxBuilder, x: Value, axis: Value, *, exclusive: int, reverse: int) -> Value | None:
    """An axis that is chosen at run time picks among the sums along each."""
    if axis.const is not None:
        return None
    y, *others = (g.CumSum(x, candidate, exclusive=exclusive, reverse=reverse) for candidate in range(x.rank))
    for candidate, other in enumerate(others, 1):
        y = g.Where(g.Equal(g.Mod(g.scalar(axis), x.rank), candidate), other, y)
    return y


@decompose("CumProd")
def cum_prod(g: OnnxBuilder, x: Value, axis: int, *, exclusive: int, reverse: int) -> Value:
    size = x.size(axis)

    def shifted(y: Value, distance: int) -> Value:
        padded = g.pad(y, {axis: (0, distance) if reverse else (distance, 0)}, 1)
        return g.slice(padded, axis, distance) if reverse else g.slice(padded, axis, 0, size)

    y = shifted(x, 1) if exclusive else x
    for round_number in range((size - 1).bit_length()):  # each round doubles how many factors an element has
        y = y * shifted(y, 2**round_number)
    return y


@decompose("LogCumSumExp")
def log_cum_sum_exp(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
    def step(total: Value, item: Value) -> list[Value]:
        gap = g.Where(g.Equal(total, item), 0, g.Abs(total - item))  # equal infinities have no difference
        total = g.Max(total, item) + g.Softplus(-gap)
        return [total, total]  # the next state, and this step's row

    rows = g.move_axis(x, axis, 0)
    start = g.full(g.dims(rows)[1:], -math.inf, x.dtype)
    _, totals = flow.scan(g, [start], [rows], step)
    return g.move_axis(totals, 0, axis)
