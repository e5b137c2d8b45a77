"""Gathers and scatters, whose data, indices or results may each be wide."""

from convert.hub.passes.rank.views import Rule, Views, identity
from translators.ir.graph import INT, Node, Size, Value, present


def _gather(views: Views, node: Node[Value]) -> list[Value]:
    x, indices = present(node.inputs)
    axis, sizes = x.axis(node.attributes.get("axis", 0)), views.sizes(x)
    narrow, new_axis = views.around(x, axis)
    positions = views.merged(indices, [range(indices.rank)]) if indices.rank else indices
    sizes[axis : axis + 1] = views.sizes(indices)
    return [views.reshape(views.g.Gather(narrow, positions, axis=new_axis), sizes)]


def _differing_axes(views: Views, x: Value, indices: Value, axis: int) -> list[int]:
    """Those other than `axis` on which the indices may be shorter than the data."""
    pairs = enumerate(zip(views.sizes(x), views.sizes(indices), strict=True))
    return [other for other, (a, b) in pairs if other != axis and identity(a) != identity(b)]


def _gather_elements(views: Views, node: Node[Value]) -> list[Value]:
    x, indices = present(node.inputs)
    axis, sizes = x.axis(node.attributes.get("axis", 0)), views.sizes(indices)
    for other in _differing_axes(views, x, indices, axis):
        narrow, new_axis = views.around(x, other)
        x = views.restored(views.g.slice(narrow, new_axis, 0, sizes[other]), x, other)
    (narrow, new_axis), (positions, _) = views.around(x, axis), views.around(indices, axis)
    return [views.reshape(views.g.GatherElements(narrow, positions, axis=new_axis), sizes)]


def _scatter_elements(views: Views, node: Node[Value]) -> list[Value] | None:
    x, indices, _ = operands = present(node.inputs)
    axis = x.axis(node.attributes.get("axis", 0))
    if _differing_axes(views, x, indices, axis):
        return None
    narrow, new_axes = zip(*(views.around(operand, axis) for operand in operands), strict=True)
    y = views.g.ScatterElements(*narrow, **{**node.attributes, "axis": new_axes[0]})
    return [views.reshape(y, views.sizes(x))]


def _strides(views: Views, sizes: list[Size]) -> list[Size]:
    return [views.count(sizes[axis + 1 :]) for axis in range(len(sizes))]


def _table_and_points(views: Views, x: Value, indices: Value) -> tuple[Value, Value]:
    """`x` with the axes that are not indexed merged, and a list of the points that `indices` names in that."""
    g, depth, sizes = views.g, indices.size(-1), views.sizes(x)
    points = views.merged(indices, [range(indices.rank - 1), [indices.rank - 1]])
    indexed, width = sizes[:depth], views.count(sizes[depth:])
    if depth < views.max_rank:
        return views.reshape(x, [*indexed, width]), points
    from_the_front = g.Where(g.Less(points, 0), points + indexed, points)
    offsets = g.ReduceSum(from_the_front * _strides(views, indexed), [1])
    return views.reshape(x, [views.count(indexed), width]), offsets


def _gather_nd(views: Views, node: Node[Value]) -> list[Value] | None:
    if node.attributes.get("batch_dims"):
        return None
    x, indices = present(node.inputs)
    rows = views.g.GatherND(*_table_and_points(views, x, indices))
    return [views.reshape(rows, views.sizes(indices)[:-1] + views.sizes(x)[indices.size(-1) :])]


def _scatter_nd(views: Views, node: Node[Value]) -> list[Value]:
    x, indices, updates = present(node.inputs)
    table, points = _table_and_points(views, x, indices)
    rows = views.merged(updates, [range(indices.rank - 1), range(indices.rank - 1, updates.rank)])
    return [views.reshape(views.g.ScatterND(table, points, rows, **node.attributes), views.sizes(x))]


def _non_zero(views: Views, node: Node[Value]) -> list[Value]:
    g, (x,) = views.g, present(node.inputs)
    sizes = views.sizes(x)
    offsets = g.NonZero(views.merged(x, [range(x.rank)]))
    strides, lengths = (g.along(g.value(column, INT), 0, 2) for column in (_strides(views, sizes), sizes))
    return [g.Mod(offsets // strides, lengths)]


RULES: dict[str, Rule] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "NonZero": _non_zero,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
}
