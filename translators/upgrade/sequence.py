"""Sequences whose length is known, as exporters write `unbind`, `chunk` and lists: they vanish at import."""

from collections.abc import Iterable

import numpy as np

from registry import Unsupported, upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


class TensorList(Value):
    def __init__(self, items: Iterable[Value]) -> None:
        super().__init__(np.dtype(object), None)
        self.items = list(items)


def _items(sequence: Value) -> list[Value]:
    if not isinstance(sequence, TensorList):
        raise Unsupported("its sequence is built at run time", "collect the tensors with a Loop's scan outputs instead")
    return list(sequence.items)


@upgrade("SequenceEmpty", ignore={"dtype": "the items that are added have their own types"})
def sequence_empty(_: OnnxBuilder) -> Value:
    return TensorList([])


@upgrade("SequenceConstruct")
def sequence_construct(_: OnnxBuilder, *items: Value) -> Value:
    return TensorList(items)


@upgrade("SequenceAt")
def sequence_at(_: OnnxBuilder, sequence: Value, position: int) -> Value:
    return _items(sequence)[position]


@upgrade("SequenceLength")
def sequence_length(g: OnnxBuilder, sequence: Value) -> Value:
    return g.value(len(_items(sequence)))


@upgrade("SequenceInsert")
def sequence_insert(_: OnnxBuilder, sequence: Value, item: Value, position: int | None = None) -> Value:
    items = _items(sequence)
    items.insert(len(items) if position is None else position, item)
    return TensorList(items)


@upgrade("SequenceErase")
def sequence_erase(_: OnnxBuilder, sequence: Value, position: int = -1) -> Value:
    items = _items(sequence)
    del items[position]
    return TensorList(items)


@upgrade("ConcatFromSequence")
def concat_from_sequence(g: OnnxBuilder, sequence: Value, *, axis: int, new_axis: int) -> Value:
    return g.stack(_items(sequence), axis) if new_axis else g.Concat(*_items(sequence), axis=axis)


@upgrade("SplitToSequence")
def split_to_sequence(g: OnnxBuilder, x: Value, split: Value | None = None, *, axis: int, keepdims: int) -> Value:
    if split is not None and split.rank:
        return TensorList(g.multi("Split", split.size(0), x, split, axis=axis))
    if split is not None and split.const is None:
        raise Unsupported("input 'split' is computed at run time, so the number of pieces is not known")
    step, size = 1 if split is None or split.const is None else int(split.const), x.size(axis)
    pieces = g.split(x, axis, [min(step, size - start) for start in range(0, size, step)])
    return TensorList(pieces if keepdims or split is not None else (g.Squeeze(piece, [axis]) for piece in pieces))
