"""ONNX's sequences of tensors, which vanish at import. Only their items reach the graph."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from registry import Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, DType, Size, Value


class TensorSequence(Value):
    def __init__(self) -> None:
        super().__init__(np.dtype(object), None)


class TensorList(TensorSequence):
    """A sequence whose length is known."""

    def __init__(self, items: Iterable[Value]) -> None:
        super().__init__()
        self.items = list(items)


class Layout(NamedTuple):
    """What the items of a packed sequence have in common."""

    dtype: DType
    sizes: tuple[int | None, ...]  # None where the size is not fixed, or differs between items
    front: int = 0  # each item is stored with this axis moved to the front

    @property
    def stored_sizes(self) -> list[int | None]:
        """A scalar is stored as one entry."""
        sizes = list(self.sizes) or [1]
        return [sizes.pop(self.front), *sizes]


class PackedSequence(TensorSequence):
    """A sequence whose length is known only at run time, as two tensors that a loop can carry.

    `data` has the items' elements end to end, and `shapes` a row of stored sizes for each item.
    Targets cannot hold an empty tensor, so both start with a spare item of one element.
    """

    def __init__(self, layout: Layout, data: Value, shapes: Value) -> None:
        super().__init__()
        self.layout, self.data, self.shapes = layout, data, shapes
        self.guessed = data.guessed or shapes.guessed


def layout_of(x: Value) -> Layout:
    return Layout(x.dtype, tuple(dim if isinstance(dim, int) else None for dim in x.shape))


def common_layout(sequences: Iterable[Value], known: Layout | None = None) -> Layout | None:
    """One that suits `known` and the items of all these sequences. None if there are no items."""
    layouts = [known] if known else []
    fronts = {known.front} if known else set()
    for sequence in sequences:
        if isinstance(sequence, PackedSequence):
            layouts.append(sequence.layout)
            fronts.add(sequence.layout.front)
        elif isinstance(sequence, TensorList):
            layouts += map(layout_of, sequence.items)
        else:
            raise Unsupported("a value is a sequence on one path and not on another")
    if not layouts:
        return None
    if len({(layout.dtype, len(layout.sizes)) for layout in layouts}) > 1:
        raise Unsupported("its sequence changes at run time, and the items differ in type or rank")
    if len(fronts) > 1:
        raise Unsupported("it mixes sequences that were split along different axes")
    columns = zip(*(layout.sizes for layout in layouts), strict=True)
    sizes = tuple(column[0] if len(set(column)) == 1 else None for column in columns)
    return Layout(layouts[0].dtype, sizes, max(fronts, default=0))


def packed(g: OnnxBuilder, sequence: Value, layout: Layout) -> PackedSequence:
    """The sequence as two tensors. `layout` must suit all its items."""
    if isinstance(sequence, PackedSequence):
        return PackedSequence(layout, sequence.data, sequence.shapes)
    assert isinstance(sequence, TensorList)
    return _after_a_spare(g, layout, [_stored(g, item, layout) for item in sequence.items])


def pieces(g: OnnxBuilder, x: Value, axis: int, lengths: Value, length: int | None, keepdims: bool) -> PackedSequence:
    """`x` split along `axis` into these lengths. `length` is that of every piece, if they are known to be equal."""
    moved = g.move_axis(x, axis, 0)
    columns = [g.Expand(size, [g.dim(lengths, 0)]) for size in g.dims(moved)[1:]]
    sizes = list(layout_of(x).sizes)
    if keepdims:
        sizes[axis] = length
        layout = Layout(x.dtype, tuple(sizes), axis)
        columns = [lengths, *columns]
    else:
        del sizes[axis]
        layout = Layout(x.dtype, tuple(sizes))
        columns = columns or [lengths]
    return _after_a_spare(g, layout, [(g.Reshape(moved, [-1]), g.stack(columns, 1))])


def _stored(g: OnnxBuilder, item: Value, layout: Layout) -> tuple[Value, Value]:
    """An item's elements, and its row of sizes."""
    moved = g.move_axis(item, layout.front, 0) if item.rank else g.Unsqueeze(item, [0])
    return g.Reshape(moved, [-1]), g.Unsqueeze(g.Shape(moved), [0])


def _after_a_spare(g: OnnxBuilder, layout: Layout, parts: Sequence[tuple[Value, Value]]) -> PackedSequence:
    spare = g.value([0], layout.dtype), g.value([[1] * len(layout.stored_sizes)])
    return _joined(g, layout, [spare, *parts])


def _joined(g: OnnxBuilder, layout: Layout, parts: Sequence[tuple[Value, Value]]) -> PackedSequence:
    data, shapes = zip(*parts, strict=True)
    return PackedSequence(layout, g.Concat(*data, axis=0), g.Concat(*shapes, axis=0))


def length(g: OnnxBuilder, sequence: PackedSequence) -> Size:
    return g.dim(sequence.shapes, 0) - 1


def _start(g: OnnxBuilder, sequence: PackedSequence, position: Value) -> Value:
    """Where in `data` an item starts. The spare makes the running total at `position` that of the earlier items."""
    return g.Gather(g.CumSum(g.ReduceProd(sequence.shapes, [1], keepdims=0), 0), position)


def _stored_sizes(g: OnnxBuilder, sequence: PackedSequence, position: Size) -> list[Size]:
    row = g.Gather(sequence.shapes, position + 1)
    return [g.Gather(row, axis) if size is None else size for axis, size in enumerate(sequence.layout.stored_sizes)]


def item_at(g: OnnxBuilder, sequence: PackedSequence, position: Value) -> Value:
    layout = sequence.layout
    sizes = _stored_sizes(g, sequence, position)
    count = g.count(sizes)
    start = _start(g, sequence, position) if None in layout.sizes else position * count + 1
    item = g.Reshape(g.Gather(sequence.data, start + g.arange(count)), sizes if layout.sizes else [], allowzero=1)
    return g.move_axis(item, 0, layout.front) if layout.sizes else item


def _before(g: OnnxBuilder, sequence: PackedSequence, position: Value) -> tuple[Value, Value]:
    return g.slice(sequence.data, 0, 0, _start(g, sequence, position)), g.slice(sequence.shapes, 0, 0, position + 1)


def _from(g: OnnxBuilder, sequence: PackedSequence, position: Value) -> tuple[Value, Value]:
    return g.slice(sequence.data, 0, _start(g, sequence, position)), g.slice(sequence.shapes, 0, position + 1)


def inserted(g: OnnxBuilder, sequence: PackedSequence, item: Value, position: Value | None) -> PackedSequence:
    layout = common_layout([TensorList([item])], sequence.layout) or sequence.layout
    new = _stored(g, item, layout)
    if position is None:
        return _joined(g, layout, [(sequence.data, sequence.shapes), new])
    return _joined(g, layout, [_before(g, sequence, position), new, _from(g, sequence, position)])


def erased(g: OnnxBuilder, sequence: PackedSequence, position: Value, is_last: bool) -> PackedSequence:
    rest = [] if is_last else [_from(g, sequence, position + 1)]
    return _joined(g, sequence.layout, [_before(g, sequence, position), *rest])


def stacked(g: OnnxBuilder, sequence: PackedSequence, axis: int) -> Value:
    layout = sequence.layout
    sizes = _stored_sizes(g, sequence, 0) if layout.sizes else []
    rows = g.Reshape(g.slice(sequence.data, 0, 1), [length(g, sequence), *sizes], allowzero=1)
    if layout.sizes:
        rows = g.move_axis(rows, 1, layout.front + 1)
    return g.move_axis(rows, 0, axis)


def concatenated(g: OnnxBuilder, sequence: PackedSequence, axis: int) -> Value:
    """`axis` is counted from the front. The items may differ in size along it."""
    front = sequence.layout.front
    sizes = _stored_sizes(g, sequence, 0)
    stored_order = [front, *(other for other in range(len(sizes)) if other != front)]
    stored_axis = stored_order.index(axis)
    lengths = g.slice(g.Gather(sequence.shapes, stored_axis, axis=1), 0, 1)
    sizes[stored_axis] = total = g.ReduceSum(lengths, keepdims=0)
    data = g.slice(sequence.data, 0, 1)
    if stored_axis:
        rows = g.Reshape(data, [-1, g.count(sizes[stored_axis + 1 :])])
        data = g.Gather(rows, _rows_in_order(g, lengths, total, g.count(sizes[:stored_axis])))
    return g.move_axis(g.Reshape(data, sizes, allowzero=1), 0, front)


def _rows_in_order(g: OnnxBuilder, lengths: Value, total: Value, outer: Size) -> Value:
    """For items of [outer, length] rows, stored end to end: the stored row at each place of [outer, total]."""
    ends, places = g.CumSum(lengths, 0), g.arange(total)
    item = g.ReduceSum(g.cast(g.GreaterOrEqual(g.along(places, 0, 2), ends), INT), [1], keepdims=0)
    start = g.Gather(ends - lengths, item)
    return start * outer + (places - start) + g.along(g.arange(outer), 0, 2) * g.Gather(lengths, item)


def as_tensors(g: OnnxBuilder, values: Sequence[Value], layouts: dict[int, Layout | None]) -> list[Value]:
    """What crosses the edge of a subgraph. `layouts` has each sequence's position, and None for an empty one."""
    tensors = []
    for position, value in enumerate(values):
        if position not in layouts:
            tensors.append(value)
        elif layout := layouts[position]:
            sequence = packed(g, value, layout)
            tensors += [sequence.data, sequence.shapes]
    return tensors


def from_tensors(tensors: Sequence[Value], layouts: dict[int, Layout | None]) -> list[Value]:
    """Undoes `as_tensors`."""
    values = list(tensors)
    for position, layout in sorted(layouts.items()):
        if layout is None:
            values.insert(position, TensorList([]))
        else:
            values[position : position + 2] = [PackedSequence(layout, *values[position : position + 2])]
    return values
