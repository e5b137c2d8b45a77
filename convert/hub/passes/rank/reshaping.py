"""Operators that keep a tensor's elements and only arrange them, or that make a tensor from a shape."""

from collections.abc import Sequence
from itertools import chain

from convert.hub.passes.rank.views import Rule, Views, runs
from translators.analysis.elements import elements_of
from translators.analysis.simplify import permutation
from translators.ir.graph import INT, Node, Size, Value, present


def _shape(views: Views, node: Node[Value]) -> list[Value]:
    sizes = views.sizes(present(node.inputs)[0])
    return [views.g.value(sizes[node.attributes.get("start") : node.attributes.get("end")], INT)]


def _size(views: Views, node: Node[Value]) -> list[Value]:
    return [views.g.value(views.count(views.sizes(present(node.inputs)[0])), INT)]


def _reshape(views: Views, node: Node[Value]) -> list[Value]:
    x, y, sizes = present(node.inputs)[0], present(node.outputs)[0], _resolved_sizes(views, node)
    if views.is_wide(x):
        return [views.reshape(x, sizes)]
    views.g.record(node)  # it is a view already
    views.note(y, x, sizes)
    return [y]


def _resolved_sizes(views: Views, node: Node[Value]) -> list[Size]:
    """A Reshape's target without its entries of 0 and -1, which may be known only at run time."""
    g, (x, target), (y,) = views.g, present(node.inputs), present(node.outputs)
    old_sizes, known = views.sizes(x), elements_of(target)
    sizes = views.entries(target)
    undecided = []
    for axis, dim in enumerate(y.shape):
        entry = None if known is None else known[axis]
        zero_copies = axis < x.rank and not node.attributes.get("allowzero")
        if isinstance(dim, int):
            sizes[axis] = dim
        elif entry == 0 and zero_copies:
            sizes[axis] = old_sizes[axis]
        elif entry == -1:
            sizes[axis] = -1
        elif entry is None:
            undecided.append(axis)
            if zero_copies:
                sizes[axis] = g.Where(g.Equal(sizes[axis], 0), old_sizes[axis], sizes[axis])
    if -1 in sizes:
        sizes[sizes.index(-1)] = views.count(old_sizes) // views.count(size for size in sizes if size != -1)
    elif undecided:
        rest = views.count(old_sizes) // g.Max(-views.count(sizes), 1)
        for axis in undecided:
            sizes[axis] = g.Where(g.Equal(sizes[axis], -1), rest, sizes[axis])
    return sizes


def _flatten(views: Views, node: Node[Value]) -> list[Value]:
    (x,) = present(node.inputs)
    axes, axis = range(x.rank), node.attributes.get("axis", 1)
    return [views.merged(x, [axes[:axis], axes[axis:]])]


def _squeeze(views: Views, node: Node[Value]) -> list[Value] | None:
    x, *given = present(node.inputs)
    if not given:
        return [views.reshape(x, [size for size in x.static_shape if size != 1])]
    if given[0].const is None:
        return None
    dropped = {x.axis(axis) for axis in given[0].const.ravel().tolist()}
    return [views.reshape(x, [size for axis, size in enumerate(views.sizes(x)) if axis not in dropped])]


def _unsqueeze(views: Views, node: Node[Value]) -> list[Value] | None:
    (x, axes), (y,) = present(node.inputs), present(node.outputs)
    if axes.const is None:
        return None
    sizes = views.sizes(x)
    for axis in sorted(y.axis(axis) for axis in axes.const.ravel().tolist()):
        sizes.insert(axis, 1)
    return [views.reshape(x, sizes)]


def _transpose(views: Views, node: Node[Value]) -> list[Value]:
    (x,) = present(node.inputs)
    return [transposed(views, x, permutation(x, node.attributes.get("perm")))]


def transposed(views: Views, x: Value, perm: Sequence[int]) -> Value:
    """Any permutation, as transposes within the limit. Axes of size 1 need no moving."""
    sizes = views.sizes(x)
    wanted = [axis for axis in perm if sizes[axis] != 1]
    order = sorted(wanted)
    while order != wanted:
        before, after = _next_move(order, wanted, views.max_rank)
        view = views.reshape(x, [views.count(sizes[axis] for axis in block) for block in before])
        x = views.g.Transpose(view, perm=[before.index(block) for block in after])
        order = list(chain(*after))
    return views.reshape(x, [sizes[axis] for axis in perm])


def _next_move(order: list[int], wanted: list[int], max_rank: int) -> tuple[list[list[int]], list[list[int]]]:
    """Blocks of axes, in their order before and after one transpose. Axes that stay neighbours are one block."""
    shifts = [wanted.index(axis) - position for position, axis in enumerate(order)]
    blocks = [[order[position] for position in run] for run in runs(shifts)]
    final = sorted(blocks, key=lambda block: wanted.index(block[0]))
    if len(blocks) <= max_rank:
        return blocks, final
    # There are too many, so only the first block that is out of place is brought forward.
    place = 1 if blocks[0] == final[0] else 0
    found = blocks.index(final[place])
    head, passed, tail = (list(chain(*part)) for part in (blocks[:place], blocks[place:found], blocks[found + 1 :]))
    before, after = [head, passed, blocks[found], tail], [head, blocks[found], passed, tail]
    return [block for block in before if block], [block for block in after if block]


def _constant_of_shape(views: Views, node: Node[Value]) -> list[Value]:
    sizes = views.entries(present(node.inputs)[0])
    return [views.reshape(views.g.ConstantOfShape([views.count(sizes)], **node.attributes), sizes)]


def _random(views: Views, node: Node[Value]) -> list[Value]:
    sizes: list[Size] = node.attributes["shape"]
    flat = views.g.op(node.op, **{**node.attributes, "shape": [views.count(sizes)]})
    return [views.reshape(flat, sizes)]


RULES: dict[str, Rule] = {
    "ConstantOfShape": _constant_of_shape,
    "Flatten": _flatten,
    "RandomNormal": _random,
    "RandomUniform": _random,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": _size,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
