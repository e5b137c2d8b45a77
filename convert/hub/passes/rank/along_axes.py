"""Operators that work along some axes, and do not care how the others are divided."""

from convert.hub.passes.rank.reshaping import transposed
from convert.hub.passes.rank.views import Rule, Views, runs
from translators.analysis.schema import REDUCTIONS
from translators.ir.graph import Node, Value, padded, present


def _attribute(node: Node[Value], name: str) -> int:
    value: int = {**node.defaults, **node.attributes}[name]
    return value


def _along_one_axis(views: Views, node: Node[Value]) -> list[Value] | None:
    """The first input is the data, and the attribute `axis` says along which."""
    x, *others = present(node.inputs)
    if "axis" not in node.attributes and "axis" not in node.defaults:
        return None
    axis = x.axis(_attribute(node, "axis"))
    narrow, new_axis = views.around(x, axis)
    results = views.g.multi(node.op, len(node.outputs), narrow, *others, **{**node.attributes, "axis": new_axis})
    return [views.restored(y, x, axis) for y in results]


def _arg_extreme(views: Views, node: Node[Value]) -> list[Value]:
    (x,) = present(node.inputs)
    axis, sizes = x.axis(_attribute(node, "axis")), views.sizes(x)
    narrow, new_axis = views.around(x, axis)
    y = views.g.op(node.op, narrow, **{**node.attributes, "axis": new_axis, "keepdims": 1})
    sizes[axis : axis + 1] = [1] if _attribute(node, "keepdims") else []
    return [views.reshape(y, sizes)]


def _cumulative(views: Views, node: Node[Value]) -> list[Value] | None:
    x, axis = present(node.inputs)
    if axis.const is None:
        return None
    narrow, new_axis = views.around(x, x.axis(axis.const.item()))
    return [views.reshape(views.g.op(node.op, narrow, new_axis, **node.attributes), views.sizes(x))]


def _concat(views: Views, node: Node[Value]) -> list[Value]:
    parts = present(node.inputs)
    axis = parts[0].axis(node.attributes["axis"])
    narrow, new_axes = zip(*(views.around(part, axis) for part in parts), strict=True)
    return [views.restored(views.g.Concat(*narrow, axis=new_axes[0]), parts[0], axis)]


def _chosen_axes(x: Value, axes: Value | None, count: int) -> list[int] | None:
    """The axes that an optional input lists, or else the first `count`. None if they are chosen at run time."""
    if axes is None:
        return list(range(count))
    return None if axes.const is None else [x.axis(axis) for axis in axes.const.ravel().tolist()]


def _slice(views: Views, node: Node[Value]) -> list[Value] | None:
    g = views.g
    x, starts, ends, given_axes, steps = padded(node.inputs, 5)
    if (axes := _chosen_axes(x, given_axes, starts.size(0))) is None:
        return None
    strides = [1] * len(axes) if steps is None else views.entries(steps)
    for axis, start, end, step in zip(axes, views.entries(starts), views.entries(ends), strides, strict=True):
        narrow, new_axis = views.around(x, axis)
        x = views.restored(g.Slice(narrow, [start], [end], [new_axis], [step]), x, axis)
    return [x]


def _pad(views: Views, node: Node[Value]) -> list[Value] | None:
    x, pads, fill, given_axes = padded(node.inputs, 4)
    if (axes := _chosen_axes(x, given_axes, x.rank)) is None:
        return None
    amounts, mode = views.entries(pads), node.attributes.get("mode", "constant")
    for axis, before, after in zip(axes, amounts[: len(axes)], amounts[len(axes) :], strict=True):
        if (before, after) != (0, 0):
            narrow, new_axis = views.around(x, axis)
            x = views.restored(views.g.pad(narrow, {new_axis: (before, after)}, fill, mode), x, axis)
    return [x]


def _tile(views: Views, node: Node[Value]) -> list[Value]:
    x, repeats = present(node.inputs)
    for axis, count in enumerate(views.entries(repeats)):
        if count != 1:
            narrow, new_axis = views.around(x, axis)
            counts = [count if other == new_axis else 1 for other in range(narrow.rank)]
            x = views.restored(views.g.Tile(narrow, counts), x, axis)
    return [x]


def _reduction(views: Views, node: Node[Value]) -> list[Value] | None:
    x, given_axes = padded(node.inputs, 2)
    if (reduced := _chosen_axes(x, given_axes, 0)) is None:
        return None
    if not reduced and not _attribute(node, "noop_with_empty_axes"):
        reduced = list(range(x.rank))
    sizes, kept = views.sizes(x), [axis for axis in range(x.rank) if axis not in reduced]
    groups = runs([axis in reduced for axis in range(x.rank)])
    if reduced and len(groups) <= views.max_rank:
        narrow = views.merged(x, groups)
        new_axes = [position for position, group in enumerate(groups) if group[0] in reduced]
    else:
        narrow = views.merged(transposed(views, x, kept + reduced), [range(len(kept)), range(len(kept), x.rank)])
        new_axes = [1]
    y = views.g.op(node.op, narrow, new_axes)
    if _attribute(node, "keepdims"):
        return [views.reshape(y, [1 if axis in reduced else size for axis, size in enumerate(sizes)])]
    return [views.reshape(y, [sizes[axis] for axis in kept])]


def _per_channel(views: Views, node: Node[Value]) -> list[Value]:
    """The first two axes have a meaning, and all others are treated alike."""
    x, *others = present(node.inputs)
    y = views.g.op(node.op, views.merged(x, [[0], [1], range(2, x.rank)]), *others, **node.attributes)
    sizes = views.sizes(x)
    return [views.reshape(y, [*sizes[:2], *[1] * (x.rank - 2)] if node.op.startswith("Global") else sizes)]


def _over_last_axes(views: Views, node: Node[Value]) -> list[Value] | None:
    """A normalization over the axes from `axis` on, whose parameters have only those."""
    x, *parameters = present(node.inputs)
    axis = x.axis(_attribute(node, "axis"))
    last = range(axis, x.rank)
    if len(last) >= views.max_rank or any(parameter.rank > len(last) for parameter in parameters):
        return None
    narrow = views.merged(x, [range(axis), *([other] for other in last)])
    y, *statistics = views.g.multi(node.op, len(node.outputs), narrow, *parameters, **{**node.attributes, "axis": 1})
    sizes = views.sizes(x)
    return [views.reshape(y, sizes), *(views.reshape(s, [*sizes[:axis], *[1] * len(last)]) for s in statistics)]


RULES: dict[str, Rule] = {
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_extreme),
    **dict.fromkeys(("Compress", "Hardmax", "LogSoftmax", "LpNormalization", "Softmax"), _along_one_axis),
    **dict.fromkeys(("Split", "TopK"), _along_one_axis),
    **dict.fromkeys(("CumProd", "CumSum"), _cumulative),
    **dict.fromkeys(("BatchNormalization", "GroupNormalization", "InstanceNormalization", "LRN"), _per_channel),
    **dict.fromkeys(("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "ReverseSequence"), _per_channel),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _over_last_axes),
    "Concat": _concat,
    "Pad": _pad,
    "Slice": _slice,
    "Tile": _tile,
}
