import math
from typing import Any, Literal

import numpy as np

from registry import Unsupported, onnx_to_mil
from translators.analysis.slices import masked_bounds, may_pass_the_front
from translators.analysis.values import is_from_zero_up
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.nn_limits import LARGEST_EXACT_INTEGER, MAX_RANK
from translators.ir.dims import is_static
from translators.ir.graph import INT32, Value
from translators.onnx_to_mil.elementwise import wrapped

Reduction = Literal["none", "add", "mul", "max", "min"]

_LARGEST_BOUND = 2**30  # far from int32's overflow, whatever size is added to it


def _from_the_front(g: MilBuilder, indices: Value, x: Value, axes: range, is_tuple: bool = False) -> Any:
    """Indices into `axes` of `x`, none negative. From iOS 17 a negative one is out of range."""
    dims = [x.shape[axis] for axis in axes]
    if is_from_zero_up(indices):
        return indices
    if indices.const is not None and is_static(dims):
        return np.asarray(indices.const + (indices.const < 0) * np.array(dims if is_tuple else dims[0]))
    sizes: Any = dims[0] if is_static(dims) and not is_tuple else g.sizes(x, axes)
    if isinstance(sizes, Value) and not is_tuple:
        sizes = g.squeeze(sizes, [0])
    return g.select(cond=g.less(x=indices, y=0), a=g.add(x=indices, y=sizes), b=indices)


def _gather_indices(g: MilBuilder, indices: Value, x: Value, axes: range) -> Any:
    return indices if g.ios < 17 and indices.const is None else _from_the_front(g, indices, x, axes)


def _one(x: Value, axis: int) -> range:
    return range(x.axis(axis), x.axis(axis) + 1)


@onnx_to_mil("Gather")
def gather(g: MilBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    if x.rank == MAX_RANK and not indices.rank:  # devices have crashed on it
        raise Unsupported(f"it takes a single index into {MAX_RANK} axes")
    # coremltools fails to load a gather of one number from concatenated floats.
    if x.rank == 1 and x.dtype.kind == "f" and not indices.rank and indices.const is not None:
        one = g.constant(indices.const.reshape(1))
        return g.squeeze(g.gather(x=x, indices=_gather_indices(g, one, x, range(1)), axis=0), [0])
    return g.gather(x=x, indices=_gather_indices(g, indices, x, _one(x, axis)), axis=x.axis(axis))


def _other_axes_agree(x: Value, indices: Value, axis: int) -> bool:
    return all(a == b for i, (a, b) in enumerate(zip(x.shape, indices.shape, strict=True)) if i != x.axis(axis))


@onnx_to_mil("GatherElements")
def gather_elements(g: MilBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    source = x
    if not _other_axes_agree(x, indices, axis):  # ONNX lets the indices be smaller
        rank, whole = x.rank, [i == x.axis(axis) for i in range(x.rank)]
        source = _slice(g, x, [0] * rank, [True] * rank, g.sizes(indices, range(rank)), whole, [1] * rank)
    return g.gather_along_axis(x=source, indices=_gather_indices(g, indices, x, _one(x, axis)), axis=x.axis(axis))


def _points(g: MilBuilder, indices: Any, like: Value) -> Any:
    """With a last axis whose size Core ML can see."""
    if not isinstance(indices, Value) or g.variable_of(indices).shape[-1] == like.size(-1):
        return indices
    leading = [g.sizes(like, range(like.rank - 1))] * (like.rank > 1)
    return g.reshape(x=indices, shape=g.concat(values=(*leading, np.array([like.size(-1)])), axis=0, interleave=False))


@onnx_to_mil("GatherND")
def gather_nd(g: MilBuilder, x: Value, indices: Value) -> Value:
    depth = indices.size(-1)
    # With computed indices the op has given slice 0 for every one.
    if indices.const is None or not (is_from_zero_up(indices) or is_static(x.shape[:depth])):
        if depth > 1 and math.prod(size for size in x.shape[:depth] if isinstance(size, int)) > LARGEST_EXACT_INTEGER:
            g.warn(f"node {g.origin[1]!r} gathers by offsets above 2^24, whose low bits a device may lose")
        raise Unsupported("input 'indices' is computed at run time")
    return g.gather_nd(x=x, indices=_from_the_front(g, indices, x, range(depth), is_tuple=True))


def _check_reduction(x: Value, reduction: Reduction) -> None:
    if reduction == "mul" and x.dtype.kind in "iu" and x.dtype.itemsize <= 2:
        raise Unsupported(f"a product of {x.dtype} must wrap round after each factor")


@onnx_to_mil("ScatterElements")
def scatter_elements(
    g: MilBuilder, x: Value, indices: Value, updates: Value, *, axis: int, reduction: Reduction
) -> Value:
    _check_reduction(x, reduction)
    if not _other_axes_agree(x, indices, axis):
        raise Unsupported("input 'indices' may be smaller than the data")
    positions, mode = _from_the_front(g, indices, x, _one(x, axis)), reduction.replace("none", "update")
    y = g.scatter_along_axis(data=x, indices=positions, updates=updates, axis=x.axis(axis), mode=mode)
    return wrapped(g, y, x.dtype) if reduction == "add" else y


@onnx_to_mil("ScatterND")
def scatter_nd(g: MilBuilder, x: Value, indices: Value, updates: Value, *, reduction: Reduction) -> Value:
    _check_reduction(x, reduction)
    points = _points(g, _from_the_front(g, indices, x, range(indices.size(-1)), True), indices)
    y = g.scatter_nd(data=x, indices=points, updates=updates, mode=reduction.replace("none", "update"))
    return wrapped(g, y, x.dtype) if reduction == "add" else y


def _slice(g: MilBuilder, x: Value, begin: Any, from_start: Any, end: Any, to_end: Any, stride: Any) -> Value:
    masks = {"begin_mask": from_start, "end_mask": to_end, "squeeze_mask": [False] * x.rank}
    return g.slice_by_index(x=x, begin=begin, end=end, stride=stride, **masks)


@onnx_to_mil("Slice")
def slice_(
    g: MilBuilder, x: Value, starts: Value, ends: Value, axes: list[int] | None = None, steps: list[int] | None = None
) -> Value:
    axes = [x.axis(axis) for axis in axes or range(starts.size(0))]
    steps = steps or [1] * len(axes)
    # An end far before the axis is only a way to leave it open.
    closed = ends if ends.const is None else g.constant(ends.const * (ends.const > -_LARGEST_BOUND))
    if may_pass_the_front(x, starts, axes, steps) or may_pass_the_front(x, closed, axes, steps):
        raise Unsupported("it goes backwards, with a bound that may lie before its axis")
    if starts.const is not None and ends.const is not None:
        bounds = zip(starts.const.tolist(), ends.const.tolist(), steps, strict=True)
        return _slice(g, x, *masked_bounds(x, dict(zip(axes, bounds, strict=True)), _LARGEST_BOUND))
    order = [axes.index(axis) if axis in axes else 0 for axis in range(x.rank)]  # the others are masked

    def for_every_axis(given: Value) -> Any:
        if given.const is not None:
            return given.const.clip(-_LARGEST_BOUND, _LARGEST_BOUND)[order]
        return given if axes == list(range(x.rank)) else g.gather(x=given, indices=order, axis=0)

    whole = [axis not in axes for axis in range(x.rank)]
    strides = [
        1 if is_whole else max(min(steps[i], _LARGEST_BOUND), -_LARGEST_BOUND)
        for i, is_whole in zip(order, whole, strict=True)
    ]
    return _slice(g, x, for_every_axis(starts), whole, for_every_axis(ends), whole, strides)


@onnx_to_mil("NonZero")
def non_zero(g: MilBuilder, x: Value) -> Value:
    if not x.rank:
        raise Unsupported("its input is a scalar")
    g.warn("the model selects elements by value; selecting none gives an empty tensor, which Core ML may reject")
    return g.transpose(x=g.non_zero(x=x), perm=[1, 0])


@onnx_to_mil("ReverseSequence")
def reverse_sequence(
    g: MilBuilder, x: Value, lengths: Value, *, batch_axis: Literal[0, 1], time_axis: Literal[0, 1]
) -> Value:
    """Apple tests the op only with the batch axis before the sequence."""
    swap = [1, 0, *range(2, x.rank)]
    batch_first = x if batch_axis < time_axis else g.transpose(x=x, perm=swap)
    y = g.reverse_sequence(x=batch_first, lengths=g.cast(lengths, INT32), seq_axis=1, batch_axis=0)
    return y if batch_axis < time_axis else g.transpose(x=y, perm=swap)
