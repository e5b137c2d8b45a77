"""What the operands of Reshape, Split, GatherElements and ScatterElements amount to."""

from translators.analysis.elements import elements_of
from translators.ir.graph import Value


def may_hold_zero(shape: Value) -> bool:
    """Whether a Reshape's target may have a 0, which stands for one of its input's sizes."""
    known = elements_of(shape)
    return known is None or not all(known.tolist())


def even_split_sizes(size: int, count: int) -> list[int]:
    """The parts of a Split that has `num_outputs`. Where the size does not divide, the last one is smaller."""
    step = -(-size // count)
    return [step] * (count - 1) + [size - step * (count - 1)]


def other_axes_agree(x: Value, indices: Value, axis: int) -> bool:
    """Whether `indices` has the sizes of `x` on every axis but `axis`. ONNX lets it be smaller."""
    pairs = enumerate(zip(x.shape, indices.shape, strict=True))
    return all(size == index_size for i, (size, index_size) in pairs if i != x.axis(axis))
