"""Operators that broadcast. Neighbouring axes are merged where every operand treats them alike."""

import math
from collections.abc import Hashable, Sequence

from convert.hub.passes.rank.views import Rule, Views, identity, runs
from translators.analysis.schema import ELEMENTWISE
from translators.ir.graph import Node, Size, Value, present

Sizes = list[Size]


def _left_padded(shapes: Sequence[Sizes]) -> list[Sizes]:
    rank = max(map(len, shapes))
    return [[*[1] * (rank - len(sizes)), *sizes] for sizes in shapes]


def _stretched(column: Sequence[Size]) -> list[Size]:
    """The distinct sizes other than 1 that operands have on one axis."""
    return list({identity(size): size for size in column if size != 1}.values())


def _broadcast_sizes(views: Views, shapes: Sequence[Sizes]) -> Sizes:
    sizes: Sizes = []
    for column in zip(*shapes, strict=True):
        size, *others = _stretched(column) or [1]
        for other in others:
            if isinstance(size, Value):
                size = other if isinstance(other, int) else views.g.Where(views.g.Equal(size, 1), other, size)
        sizes.append(size)
    return sizes


def _alike_axes(shapes: Sequence[Sizes]) -> list[list[int]]:
    labels: list[Hashable] = []
    for axis, column in enumerate(zip(*shapes, strict=True)):
        distinct = len(_stretched(column))
        if distinct == 0:
            labels.append(None)
        elif distinct == 1:
            labels.append(tuple(size == 1 for size in column))
        else:  # a size may be 1 at run time, so this axis joins no other
            labels.append(axis)
    return runs(labels)


def _expanded_along(views: Views, x: Value, sizes: Sizes, axis: int, size: Size) -> tuple[Value, Sizes]:
    """`x`, read as a tensor of these sizes, broadcast along one axis. Also returns its new sizes."""
    if identity(sizes[axis]) != identity(size):
        before, after = views.count(sizes[:axis]), views.count(sizes[axis + 1 :])
        x = views.g.Expand(views.reshape(x, [before, sizes[axis], after]), [1, size, 1])
    return x, [*sizes[:axis], size, *sizes[axis + 1 :]]


def _smallest_first(sizes: Sizes) -> list[int]:
    """The axes, by how much broadcasting along each makes an operand grow."""
    growth = [size if isinstance(size, int) else math.inf for size in sizes]
    return sorted(range(len(sizes)), key=growth.__getitem__)


def _aligned(views: Views, operands: Sequence[Value], kept: int = 0) -> tuple[list[Value], Sizes]:
    """Operands within the limit that broadcast as these do, and the sizes to which these broadcast.

    The last `kept` axes of each take no part. Where merging is not enough, operands are broadcast beforehand.
    """
    tails = [views.sizes(x)[x.rank - kept :] for x in operands]
    shapes = _left_padded([views.sizes(x)[: x.rank - kept] for x in operands])
    sizes = _broadcast_sizes(views, shapes)
    tensors = list(operands)
    varying = [i for i, shape in enumerate(shapes) if any(size != 1 for size in shape)]
    for axis in _smallest_first(sizes):
        if len(_alike_axes(shapes)) + kept <= views.max_rank:
            break
        for i in varying:
            tensors[i], expanded = _expanded_along(views, tensors[i], shapes[i] + tails[i], axis, sizes[axis])
            shapes[i] = expanded[: len(sizes)]
    groups = _alike_axes(shapes)
    for i, shape in enumerate(shapes):
        merged = [views.count(shape[axis] for axis in group) for group in groups] if i in varying else []
        tensors[i] = views.reshape(tensors[i], merged + tails[i])
    return tensors, sizes


def _elementwise(views: Views, node: Node[Value]) -> list[Value]:
    operands = present(node.inputs)
    tensors = [x for x in operands if x.rank]
    if len(tensors) == 1:  # nothing is broadcast, so any shape will do
        narrow, sizes = [views.data(x) for x in operands], views.sizes(tensors[0])
    else:
        narrow, sizes = _aligned(views, operands)
    narrow_of = dict(zip(operands, narrow, strict=True))
    inputs = [None if x is None else narrow_of[x] for x in node.inputs]
    return [views.reshape(views.g.op(node.op, *inputs, **node.attributes), sizes)]


def _mat_mul(views: Views, node: Node[Value]) -> list[Value]:
    a, b = present(node.inputs)
    rows = views.sizes(a)[-2:-1]
    columns = views.sizes(b)[-1:] if b.rank > 1 else []
    matrices = [views.g.Unsqueeze(a, [0]) if a.rank == 1 else a, views.g.Unsqueeze(b, [1]) if b.rank == 1 else b]
    narrow, batch = _aligned(views, matrices, kept=2)
    return [views.reshape(views.g.MatMul(*narrow), batch + rows + columns)]


def _expand(views: Views, node: Node[Value]) -> list[Value]:
    x, target = present(node.inputs)
    shape, wanted = _left_padded([views.sizes(x), views.entries(target)])
    sizes = _broadcast_sizes(views, [shape, wanted])
    for axis in _smallest_first(sizes):
        if len(_alike_axes([shape, sizes])) <= views.max_rank:
            break
        x, shape = _expanded_along(views, x, shape, axis, sizes[axis])
    groups = _alike_axes([shape, sizes])
    narrow = views.reshape(x, [views.count(shape[axis] for axis in group) for group in groups])
    y = views.g.Expand(narrow, [views.count(sizes[axis] for axis in group) for group in groups])
    return [views.reshape(y, sizes)]


RULES: dict[str, Rule] = {
    **dict.fromkeys(ELEMENTWISE | {"RandomNormalLike", "RandomUniformLike"}, _elementwise),
    "Expand": _expand,
    "MatMul": _mat_mul,
}
