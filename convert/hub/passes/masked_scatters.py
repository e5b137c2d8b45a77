"""PyTorch's `y[mask] = values` and `masked_scatter`, as a Where.

Exporters write them with a list of the selected points. That list is empty whenever the mask selects nothing, and
neither Core ML nor MXNet can be relied on to hold an empty tensor.
"""

from convert.hub.passes.rewrite import rewrite
from translators.analysis.schema import ELEMENTWISE
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, INT, Graph, Node, Value, padded, present
from translators.ir.match import Op, Through, behind, made_by, match

_POINTS = Op("Transpose", Op("NonZero", "mask"))
_DEEPEST_FORMULA = 8


def select_by_masks(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    if not graph.has("NonZero"):
        return graph
    return rewrite(g, graph, lambda node: _as_where(g, node))


def _as_where(g: OnnxBuilder, node: Node[Value]) -> list[Value] | None:
    if node.op != "ScatterND" or node.attributes.get("reduction", "none") != "none":
        return None
    y, points, updates = tensors = present(node.inputs)
    found = match(_POINTS, points)
    if found is None or any(x.known_shape is None or x.guessed for x in (*tensors, found["mask"])):
        return None
    mask = found["mask"]
    if not mask.rank or mask.shape != y.shape[: mask.rank]:
        return None
    selection = _Selection(g, mask, y)
    source = _whole_of_prefix(updates) or updates
    values = selection.computed_in_place(source) or _computed_by_rows(g, mask, y, source)
    if values is None and source.shape[0] != points.shape[0]:  # otherwise it needs the list of points anyway
        values = selection.dealt_in_turn(source)
    if values is None:
        return None
    return [g.Where(g.unsqueeze(g.cast(mask, BOOL), range(mask.rank, y.rank)), values, y)]


def _whole_of_prefix(rows: Value) -> Value | None:
    """The tensor whose first rows these are."""
    if (node := made_by(rows, "Slice")) is None:
        return None
    source, starts, _, axes, steps = padded(node.inputs, 5)
    expected = ((starts, [0]), (axes, [0]), (steps, [1]))
    is_prefix = all(x is None or (x.const is not None and x.const.tolist() == value) for x, value in expected)
    return source if is_prefix and source.known_shape is not None else None


def _computed_by_rows(g: OnnxBuilder, mask: Value, y: Value, elements: Value) -> Value | None:
    """Where the mask selects whole rows, exporters expand it to the shape of `y`, and flatten the rows."""
    found = match(Op("Expand", Op("Unsqueeze", "rows", name="column")), mask)
    if found is None or mask.rank != y.rank or found["rows"].known_shape is None:
        return None
    row_mask, rows = found["rows"], behind(elements)[-1]
    rank = row_mask.rank
    if found["column"].shape != y.shape[:rank] + (1,) * (y.rank - rank):
        return None
    if rows.known_shape is None or rows.shape[1:] != y.shape[rank:]:
        return None
    return _Selection(g, row_mask, y).computed_in_place(rows)


class _Selection:
    """The points of `y` that `mask` selects. Each is to be given a row, which may be a single element.

    Both methods return a tensor that broadcasts to `y`, and has the right row at each selected point.
    """

    def __init__(self, g: OnnxBuilder, mask: Value, y: Value) -> None:
        self._g, self._mask, self._y = g, mask, y
        self._row_rank = y.rank - mask.rank

    def computed_in_place(self, rows: Value, depth: int = 0) -> Value | None:
        """For rows that are all alike, or that follow from what other tensors hold at the selected points."""
        if rows.known_shape is None or depth == _DEEPEST_FORMULA:
            return None
        if rows.rank <= self._row_rank:  # an operand of a formula, which broadcasts over the points
            return rows
        if rows.shape[0] == 1:
            return self._g.Squeeze(rows, [0])
        return self._gathered(rows) or self._expanded(rows, depth) or self._formula(rows, depth)

    def dealt_in_turn(self, rows: Value) -> Value:
        """The first selected point gets the first of these rows, and so on."""
        if not isinstance(rows.shape[0], int):  # there may be no row for the other points to read
            rows = self._g.pad(rows, {0: (0, 1)})
        return self._g.Gather(rows, self._turns())

    def _gathered(self, rows: Value) -> Value | None:
        found = match(Op("GatherND", "x", _POINTS, name="rows"), rows)
        if found is None or found["mask"] is not self._mask or found.node("rows").attributes.get("batch_dims"):
            return None
        return found["x"] if found["x"].known_shape == self._y.shape else None

    def _expanded(self, rows: Value, depth: int) -> Value | None:
        found = match(Through(Op("Expand", "x", name="expanded")), rows)
        if found is None or found["x"].known_shape is None:
            return None
        g, x = self._g, found["x"]
        if all(dim == 1 for dim in x.shape):
            return g.scalar(x)
        if found["expanded"] is rows:
            return self.computed_in_place(x, depth + 1)
        if self._row_rank == 0 and x.rank == 1 and isinstance(x.shape[0], int):  # a vector, over and over
            return g.Gather(x, g.Mod(self._turns(), x.size(0)))
        return None

    def _formula(self, rows: Value, depth: int) -> Value | None:
        """As in `y[mask] += 1`. Only floats can safely be computed at the points that are not selected."""
        node = made_by(rows, ELEMENTWISE)
        if node is None or any(x.dtype.kind in "iu" for x in present(node.inputs)):
            return None
        operands = {x: self.computed_in_place(x, depth + 1) for x in present(node.inputs)}
        if None in operands.values():
            return None
        return self._g.op(node.op, *(x and operands[x] for x in node.inputs), **node.attributes)

    def _turns(self) -> Value:
        """At each selected point, how many come before it. Elsewhere 0."""
        g = self._g
        flags = g.Reshape(g.cast(g.cast(self._mask, BOOL), INT), [-1])
        return g.Reshape(g.CumSum(flags, 0, exclusive=1) * flags, g.Shape(self._mask), allowzero=1)
