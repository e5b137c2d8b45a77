"""PyTorch's `y[mask] = values` and `masked_scatter`, as a Where.

Exporters write them with a list of the selected points. That list is empty whenever the mask selects nothing, and
neither Core ML nor MXNet can be relied on to hold an empty tensor.
"""

from convert.hub.passes.rewrite import rewrite
from translators.analysis.schema import ELEMENTWISE
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, INT, Graph, Node, Value, padded, present
from translators.ir.match import Op, Through, made_by, match

_DEEPEST_FORMULA = 8


def select_by_masks(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    if not any(node.op == "NonZero" for node in graph.all_nodes()):
        return graph
    return rewrite(g, graph, lambda node: _as_where(g, node))


def _as_where(g: OnnxBuilder, node: Node[Value]) -> list[Value] | None:
    if node.op != "ScatterND" or node.attributes.get("reduction", "none") != "none":
        return None
    y, points, updates = tensors = present(node.inputs)
    found = match(Op("Transpose", Op("NonZero", "mask")), points)
    if found is None or any(x.known_shape is None or x.guessed for x in (*tensors, found["mask"])):
        return None
    if not found["mask"].rank or found["mask"].shape != y.shape[: found["mask"].rank]:
        return None
    mask = g.cast(found["mask"], BOOL)
    values = _Selection(g, mask, points, y).spread(updates)
    return None if values is None else [g.Where(g.unsqueeze(mask, range(mask.rank, y.rank)), values, y)]


class _Selection:
    """The `points` of `y` that `mask` selects."""

    def __init__(self, g: OnnxBuilder, mask: Value, points: Value, y: Value) -> None:
        self._g, self._mask, self._points, self._y = g, mask, points, y

    def spread(self, rows: Value, depth: int = 0) -> Value | None:
        """A tensor that broadcasts to `y`, and has one of these rows at each selected point.

        None if the rows cannot be had without the list of points.
        """
        if rows.rank < 1 + self._y.rank - self._mask.rank or rows.shape[0] == 1:  # the same for all points
            return self._g.Squeeze(rows, [0]) if rows.shape[:1] == (1,) else rows
        if node := made_by(rows, "GatherND"):
            x, points = present(node.inputs)
            if points is self._points and x.known_shape == self._y.shape and not node.attributes.get("batch_dims"):
                return x
        found = match(Through(Op("Expand", "row", name="all")), rows)
        if found and (repeated := self._repeated(found["row"], found["all"] is not rows, depth)):
            return repeated
        if depth == 0 and (source := _whole_of_prefix(rows)):
            return self._in_turn(source)
        if rows.shape[0] != self._points.shape[0]:
            return self._in_turn(rows) if depth == 0 else None
        return self._formula(rows, depth)

    def _repeated(self, row: Value, is_reshaped: bool, depth: int) -> Value | None:
        """For rows that are `row` over and over."""
        g = self._g
        if row.known_shape is None:
            return None
        if all(dim == 1 for dim in row.shape):
            return g.scalar(row)
        if not is_reshaped and row.rank <= self._y.rank - self._mask.rank:
            return row
        if self._mask.rank < self._y.rank or row.rank != 1:
            return None
        if row.shape[0] == self._points.shape[0]:  # it was long enough already
            return self.spread(row, depth)
        return g.Gather(row, g.Mod(self._turns(), row.size(0))) if isinstance(row.shape[0], int) else None

    def _formula(self, rows: Value, depth: int) -> Value | None:
        """As in `y[mask] += 1`. Only floats can safely be computed at the points that are not selected."""
        node = made_by(rows, ELEMENTWISE)
        if node is None or depth == _DEEPEST_FORMULA or any(x.dtype.kind in "iu" for x in present(node.inputs)):
            return None
        operands = {x: self.spread(x, depth + 1) for x in present(node.inputs)}
        if None in operands.values():
            return None
        return self._g.op(node.op, *(x and operands[x] for x in node.inputs), **node.attributes)

    def _turns(self) -> Value:
        """At each selected point, how many come before it. Elsewhere 0."""
        g = self._g
        flags = g.Reshape(g.cast(self._mask, INT), [-1])
        return g.Reshape(g.CumSum(flags, 0, exclusive=1) * flags, g.Shape(self._mask), allowzero=1)

    def _in_turn(self, source: Value) -> Value:
        if not isinstance(source.shape[0], int):  # it may have no row for the points that are not selected to read
            source = self._g.pad(source, {0: (0, 1)})
        return self._g.Gather(source, self._turns())


def _whole_of_prefix(rows: Value) -> Value | None:
    """The tensor whose first rows these are."""
    if (node := made_by(rows, "Slice")) is None:
        return None
    source, starts, _, axes, steps = padded(node.inputs, 5)
    expected = ((starts, [0]), (axes, [0]), (steps, [1]))
    is_prefix = all(x is None or (x.const is not None and x.const.tolist() == value) for x, value in expected)
    return source if is_prefix and source.known_shape is not None else None
