from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from registry import onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.limits import MOST_ELEMENTS
from translators.builders.mxnet.sizes import arange, extents
from translators.ir.graph import DOUBLE, FLOAT, INT, Value, is_integer
from translators.onnx_to_mxnet.numbers import wrapped
from translators.onnx_to_mxnet.pad import padded

Reducer = Callable[..., Value]  # of an operator's name and a tensor, over the node's axes

_LONGEST_FLOAT_INDEXED = 2**24


def _log_sum_exp(g: MxnetBuilder, x: Value, reduced: Reducer) -> Value:
    """The largest element is taken out first, unless it is infinite."""
    limit = float(np.finfo(g.type_of(x)).max)
    shift = g.scalar_op("minimum", g.scalar_op("maximum", reduced("max", x, keepdims=True), -limit), limit)
    total = reduced("sum", g.exp(g.broadcast_sub(x, shift)), keepdims=True)
    return reduced("max", g.broadcast_add(g.log(total), shift))


_REDUCTIONS: dict[str, Callable[[MxnetBuilder, Value, Reducer], Value]] = {
    "Max": lambda _, x, reduced: reduced("max", x),
    "Mean": lambda _, x, reduced: reduced("mean", x),
    "Min": lambda _, x, reduced: reduced("min", x),
    "Prod": lambda _, x, reduced: reduced("prod", x),
    "Sum": lambda _, x, reduced: reduced("sum", x),
    "L2": lambda g, x, reduced: g.sqrt(reduced("sum", g.square(x))),
    "LogSumExp": _log_sum_exp,
}


def _register_reduction(kind: str) -> None:
    @onnx_to_mxnet(f"Reduce{kind}")
    def reduction(
        g: MxnetBuilder, x: Value, axes: list[int] | None = None, *, keepdims: Literal[0, 1], noop_with_empty_axes: int
    ) -> Value:
        default = [] if noop_with_empty_axes else range(x.rank)
        chosen = sorted({x.axis(axis) for axis in axes or default})

        def reduced(op: str, y: Value, keepdims: bool = bool(keepdims)) -> Value:
            return g.op(op, y, axis=chosen, keepdims=keepdims) if chosen else y

        needs_floats = is_integer(x.dtype) and kind in ("L2", "LogSumExp")
        y = _REDUCTIONS[kind](g, g.cast(x, DOUBLE) if needs_floats else x, reduced)
        return wrapped(g, y, x.dtype) if kind in ("Prod", "Sum") else y


def _register_arg(op: str) -> None:
    @onnx_to_mxnet(op)
    def arg(g: MxnetBuilder, x: Value, *, axis: int, keepdims: Literal[0, 1]) -> Value:
        """The index has the type of the data."""
        size = x.shape[axis]
        is_exact = g.type_of(x) != FLOAT or (isinstance(size, int) and size <= _LONGEST_FLOAT_INDEXED)
        return g.op(op.lower(), x if is_exact else g.cast(x, DOUBLE), axis=x.axis(axis), keepdims=bool(keepdims))


for _kind in _REDUCTIONS:
    _register_reduction(_kind)
_register_arg("ArgMax")
_register_arg("ArgMin")


def _shifted(g: MxnetBuilder, x: Value, axis: int, rank: int, mode: Literal["constant", "edge"]) -> Value:
    """One place further along the axis."""
    before = [1 if other == axis else 0 for other in range(rank)]
    return g.cut(padded(g, x, before, [0] * rank, mode=mode), axis, 0, -1)


@onnx_to_mxnet("TopK", ignore={"sorted": "a sorted result is right either way"})
def top_k(g: MxnetBuilder, x: Value, k: Value, *, axis: int, largest: int) -> list[Value]:
    """MXNet orders equal values at random. So the runs of equal values are numbered, and sorted by run and index."""
    axis = x.axis(axis)
    (count,) = extents(g, k)
    sort = partial(g.multi, "topk", axis=axis, k=0, dtype=INT)
    values, indices = sort([g.type_of(x), INT], x, ret_typ="both", is_ascend=not largest)
    is_new = g.cast(g.broadcast_not_equal(values, _shifted(g, values, axis, x.rank, "edge")), INT)
    runs = g.scalar_op("mul", g.op("_np_cumsum", is_new, axis=axis), MOST_ELEMENTS)
    (keys,) = sort([INT], g.broadcast_add(runs, indices), ret_typ="value", is_ascend=True)
    results = [values, g.broadcast_sub(keys, runs)]
    if isinstance(count, int):
        return [g.cut(y, axis, 0, count) for y in results]
    return [g.take(y, arange(g, count), axis=axis) for y in results]


@onnx_to_mxnet("CumSum")
def cum_sum(g: MxnetBuilder, x: Value, axis: int, *, exclusive: int, reverse: int) -> Value:
    axis = x.axis(axis)
    y: Value = g.op("_np_cumsum", g.reverse(x, axis=axis) if reverse else x, axis=axis)
    y = _shifted(g, y, axis, x.rank, "constant") if exclusive else y
    return wrapped(g, g.reverse(y, axis=axis) if reverse else y, x.dtype)


@onnx_to_mxnet("Unique")
def unique(g: MxnetBuilder, x: Value, *, sorted: int, axis: int | None = None) -> list[Value]:
    along = None if axis is None else x.axis(axis)
    wanted = dict.fromkeys(("return_index", "return_inverse", "return_counts"), True)
    values, first, inverse, counts = g.multi("_npi_unique", [g.type_of(x), INT, INT, INT], x, axis=along, **wanted)
    if sorted:
        return [values, first, inverse, counts]
    order = g.argsort(first, dtype=INT)
    ranks = g.take(g.argsort(order, dtype=INT), inverse)
    return [g.take(values, order, axis=along or 0), g.take(first, order), ranks, g.take(counts, order)]
