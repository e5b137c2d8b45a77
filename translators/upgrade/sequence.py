"""Operators on sequences, as exporters write `unbind`, `chunk`, lists, EmbeddingBag and `repeat_interleave`."""

import numpy as np

from registry import Invalid, Unsupported, upgrade
from translators.builders.onnx import sequences
from translators.builders.onnx.builder import OnnxBuilder
from translators.builders.onnx.sequences import PackedSequence, TensorList, TensorSequence
from translators.ir.graph import INT, Body, Value
from translators.ir.match import made_by
from translators.upgrade.control import loop


def _packed(g: OnnxBuilder, sequence: Value, *more_items: Value) -> PackedSequence:
    if not isinstance(sequence, TensorSequence):
        raise Invalid("its input is not a sequence")
    layout = sequences.common_layout([sequence, TensorList(more_items)])
    if layout is None:
        raise Invalid("its sequence is empty")
    return sequences.packed(g, sequence, layout)


def _fixed_position(position: Value, count: int, may_be_the_end: bool = False) -> int:
    assert position.const is not None
    index = int(position.const.item())
    last = count if may_be_the_end else count - 1
    if not -count <= index <= last:
        raise Invalid(f"position {index} is outside its sequence of {count}")
    return index


def _from_the_front(g: OnnxBuilder, position: Value, sequence: PackedSequence) -> Value:
    index = g.cast(g.scalar(position), INT)
    return g.Where(g.Less(index, 0), index + sequences.length(g, sequence), index)


@upgrade("SequenceEmpty", ignore={"dtype": "the items that are added have their own types"})
def sequence_empty(_: OnnxBuilder) -> Value:
    return TensorList([])


@upgrade("SequenceConstruct")
def sequence_construct(_: OnnxBuilder, *items: Value) -> Value:
    return TensorList(items)


@upgrade("SequenceAt")
def sequence_at(g: OnnxBuilder, sequence: Value, position: Value) -> Value:
    if isinstance(sequence, TensorList):
        if position.const is not None:
            return sequence.items[_fixed_position(position, len(sequence.items))]
        if len({item.shape for item in sequence.items}) == 1:
            return g.Gather(g.stack(sequence.items, 0), g.scalar(position))
    packed = _packed(g, sequence)
    return sequences.item_at(g, packed, _from_the_front(g, position, packed))


@upgrade("SequenceLength")
def sequence_length(g: OnnxBuilder, sequence: Value) -> Value:
    if isinstance(sequence, TensorList):
        return g.value(len(sequence.items))
    return g.value(sequences.length(g, _packed(g, sequence)))


@upgrade("SequenceInsert")
def sequence_insert(g: OnnxBuilder, sequence: Value, item: Value, position: Value | None = None) -> Value:
    if isinstance(sequence, TensorList) and (position is None or position.const is not None):
        items = list(sequence.items)
        index = len(items) if position is None else _fixed_position(position, len(items), may_be_the_end=True)
        items.insert(index, item)
        return TensorList(items)
    packed = _packed(g, sequence, item)
    return sequences.inserted(g, packed, item, position and _from_the_front(g, position, packed))


@upgrade("SequenceErase")
def sequence_erase(g: OnnxBuilder, sequence: Value, position: Value | None = None) -> Value:
    position = position or g.value(-1)
    if isinstance(sequence, TensorList) and position.const is not None:
        items = list(sequence.items)
        del items[_fixed_position(position, len(items))]
        return TensorList(items)
    packed = _packed(g, sequence)
    is_last = position.const is not None and position.const.item() == -1
    return sequences.erased(g, packed, _from_the_front(g, position, packed), is_last)


@upgrade("ConcatFromSequence")
def concat_from_sequence(g: OnnxBuilder, sequence: Value, *, axis: int, new_axis: int) -> Value:
    if isinstance(sequence, TensorList) and sequence.items:
        return g.stack(sequence.items, axis) if new_axis else g.Concat(*sequence.items, axis=axis)
    packed = _packed(g, sequence)
    if new_axis:
        return sequences.stacked(g, packed, axis)
    rank = len(packed.layout.sizes)
    if not -rank <= axis < rank:
        raise Invalid(f"its items have rank {rank}, so they have no axis {axis}")
    return sequences.concatenated(g, packed, axis % rank)


@upgrade("SplitToSequence")
def split_to_sequence(g: OnnxBuilder, x: Value, split: Value | None = None, *, axis: int, keepdims: int) -> Value:
    axis = x.axis(axis)
    if split is not None and split.rank:
        return _split_by_lengths(g, x, axis, g.cast(split, INT))
    keeps_axis = bool(keepdims) or split is not None
    size = g.dim(x, axis)
    step = g.value(1) if split is None else g.cast(split, INT)
    fixed_step = None if step.const is None else int(step.const)
    if fixed_step is not None and fixed_step < 1:
        raise Invalid(f"input 'split' is {fixed_step}, and must be positive")
    if isinstance(size, int) and fixed_step is not None:
        pieces = g.split(x, axis, [min(fixed_step, size - start) for start in range(0, size, fixed_step)])
        return TensorList(pieces if keeps_axis else (g.Squeeze(piece, [axis]) for piece in pieces))
    lengths = g.Min(size - g.Range(0, size, step), step)
    return sequences.pieces(g, x, axis, lengths, 1 if fixed_step == 1 else None, keeps_axis)


def _split_by_lengths(g: OnnxBuilder, x: Value, axis: int, lengths: Value) -> Value:
    if lengths.rank != 1:
        raise Unsupported(f"input 'split' has rank {lengths.rank}")
    if isinstance(count := lengths.shape[0], int):
        return TensorList(g.multi("Split", count, x, lengths, axis=axis))
    filled = made_by(lengths, "ConstantOfShape")
    length = int(np.asarray(filled.attributes["value"]).item()) if filled else None
    return sequences.pieces(g, x, axis, lengths, length, keepdims=True)


@upgrade("SequenceMap")
def sequence_map(g: OnnxBuilder, sequence: Value, *others: Value, body: Body, output_count: int) -> list[Value]:
    """Of the other inputs, a sequence gives an item to each step, and a tensor gives itself."""

    def mapped(position: Value, *gathered: Value) -> list[Value]:
        items = [sequence_at(g, x, position) if isinstance(x, TensorSequence) else x for x in (sequence, *others)]
        return [sequence_insert(g, earlier, y) for earlier, y in zip(gathered, body(*items), strict=True)]

    def step(position: Value, going: Value, *gathered: Value) -> list[Value]:
        return [going, *mapped(position, *gathered)]

    results: list[Value] = [TensorList([]) for _ in range(output_count)]
    if not isinstance(sequence, TensorList):
        return loop(g, sequence_length(g, sequence), None, *results, body=step)
    for index in range(len(sequence.items)):
        results = mapped(g.value(index), *results)
    return results
