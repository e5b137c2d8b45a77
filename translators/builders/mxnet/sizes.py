"""Sizes that are not fixed. MXNet takes no shape as data, so each size is copied from a tensor that has it."""

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from registry import UnknownShape
from translators.analysis.elements import elements_of
from translators.builders.mxnet.builder import Entry, MxnetBuilder
from translators.builders.mxnet.flow import while_loop
from translators.builders.mxnet.limits import LARGEST_EXACT_SCALAR, check_shape
from translators.ir.dims import Dim, Symbol
from translators.ir.graph import FLOAT, INT, DType, Value

Extent = Dim | Entry  # an entry is a vector of that length


def extents(g: MxnetBuilder, sizes: Value) -> list[Extent]:
    """The entries of a vector of sizes."""
    known = elements_of(sizes)
    dims = [None] * sizes.size(0) if known is None else list(known.flat)
    return [dim if is_at_hand(dim, g) else count_up_to(g, g.cut(sizes, 0, i, i + 1)) for i, dim in enumerate(dims)]


def spread(g: MxnetBuilder, x: Value, targets: dict[int, Extent]) -> Value:
    """`x`, with some axes of size 1 broadcast to these sizes."""
    if fixed := {axis: size for axis, size in targets.items() if isinstance(size, int) and size != 1}:
        x = g.broadcast_axis(x, axis=list(fixed), size=list(fixed.values()))
    for axis, size in targets.items():
        if not isinstance(size, int):
            like, like_axis = _witness(g, size)
            x = g.broadcast_like(x, like, lhs_axes=[axis], rhs_axes=[like_axis])
    return x


def full(g: MxnetBuilder, sizes: Sequence[Extent], number: float, dtype: DType = FLOAT) -> Value:
    if 0 in sizes:
        check_shape(sizes)  # which refuses an empty tensor
    if isinstance(number, int) and abs(number) > LARGEST_EXACT_SCALAR:
        return spread(g, g.entry(np.full([1] * len(sizes), number, dtype)), dict(enumerate(sizes)))
    fixed = [size if isinstance(size, int) else 1 for size in sizes]
    seed = g.op("_full", shape=fixed or [1], value=number, dtype=dtype)
    return spread(g, seed, {axis: size for axis, size in enumerate(sizes) if not isinstance(size, int)})


def arange(g: MxnetBuilder, count: Extent) -> Entry:
    if isinstance(count, int):
        return g.op("_arange", start=0, stop=count, dtype=INT)
    return g.op("_contrib_arange_like", full(g, [count], 0, INT), axis=0)


def _witness(g: MxnetBuilder, size: Symbol | Entry) -> tuple[Entry, int]:
    if isinstance(size, Entry):
        return size, 0
    if size not in g.witnesses:
        if not all(factor in g.witnesses for factor in _factors(size)):
            raise UnknownShape("it needs a size that no tensor has, and MXNet's operators take no shape as data")
        g.witnesses[size] = g.Reshape(full(g, [size.factor, *_factors(size)], 0), shape=[-1]), 0
    return g.witnesses[size]


def _factors(size: Symbol) -> list[Symbol]:
    return [Symbol(1, (name,)) for name in size.unknowns]


def is_at_hand(size: Dim | None, g: MxnetBuilder) -> TypeGuard[Dim]:
    """Whether the size is fixed, or can be copied from tensors. Any other must be counted as the model runs."""
    if isinstance(size, Symbol):
        return size in g.witnesses or all(factor in g.witnesses for factor in _factors(size))
    return size is not None


def count_up_to(g: MxnetBuilder, count: Value) -> Entry:
    """0, 1, ... below a number that is data: a vector is doubled until it is long enough, and then cut."""
    count = g.cast(count, INT)
    (long_enough,) = while_loop(
        g,
        [g.entry(np.zeros(1, INT))],
        lambda row: g.broadcast_lesser(g.shape_array(row, gives=INT), count),
        lambda row: [g.concat([row, row], 0)],
    )
    steps = g.op("_contrib_arange_like", long_enough, axis=0)
    return g.op("_contrib_boolean_mask", steps, g.broadcast_lesser(steps, count))
