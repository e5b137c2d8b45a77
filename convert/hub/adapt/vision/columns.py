"""Which operators compute one column of a tensor. That tells a score from a class number, and pixels from fractions."""

from translators.ir.dims import product
from translators.ir.graph import Node, Value, is_integer, present
from translators.ir.match import RESHAPES

INTEGER = "integer"


def makers(y: Value, axis: int, column: int) -> set[str]:
    """The last operators that changed the column's values, or `INTEGER` where they were whole numbers."""
    found, fresh = set[str](), [(y, y.axis(axis), column % y.size(axis))]
    while fresh:
        x, axis, column = fresh.pop()
        if is_integer(x.dtype):
            found.add(INTEGER)
        elif x.producer and (sources := _sources(x.producer, x, axis, column)):
            fresh += sources
        else:
            found.add(x.producer.op if x.producer else "Constant")
    return found


def _sources(node: Node[Value], y: Value, axis: int, column: int) -> list[tuple[Value, int, int]]:
    """Where the column was before a node that only moves values. Empty if the node does more, or it cannot be told."""
    inputs = present(node.inputs)
    if not inputs or any(x.known_shape is None for x in inputs):
        return []
    x = inputs[0]
    if node.op == "Cast":
        return [(x, axis, column)]
    if node.op == "Transpose":
        return [(x, (node.attributes.get("perm") or range(x.rank)[::-1])[axis], column)]
    if node.op in RESHAPES:
        alike = [other for other, size in enumerate(x.shape) if size == y.shape[axis]]
        if len(alike) > 1:
            alike = [other for other in alike if product(x.shape[other:]) == product(y.shape[axis:])]
        return [(x, other, column) for other in alike[:1]]
    if node.op == "Concat" and y.axis(node.attributes["axis"]) == axis:
        return _in_parts(inputs, axis, column)
    if node.op == "Concat":
        return [(part, axis, column) for part in inputs]
    if node.op in ("Gather", "GatherElements"):
        gathered, added = x.axis(node.attributes.get("axis", 0)), y.rank - x.rank
        if axis < gathered:
            return [(x, axis, column)]
        return [(x, axis - added, column)] if axis > gathered + added else []
    if node.op in ("Slice", "Split") and x.shape[axis] == y.shape[axis]:
        return [(x, axis, column)]
    if node.op == "Split" and isinstance(x.shape[axis], int):
        before = node.outputs[: node.outputs.index(y)]
        return [] if None in before else [(x, axis, column + sum(part.size(axis) for part in present(before)))]
    return []


def _in_parts(parts: list[Value], axis: int, column: int) -> list[tuple[Value, int, int]]:
    for part in parts:
        if not isinstance(size := part.shape[axis], int):
            break
        if column < size:
            return [(part, axis, column)]
        column -= size
    return []
