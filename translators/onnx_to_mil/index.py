import math
from typing import Any, Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_mil
from translators.analysis.shape_operands import other_axes_agree
from translators.analysis.slices import masked_bounds, may_pass_the_front
from translators.analysis.values import is_from_zero_up
from translators.builders.coreml.common_limits import ScatterReduction, check_scatter_reduction, warn_of_empty_selection
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.nn_limits import LARGEST_EXACT_INTEGER, MAX_RANK
from translators.ir.dims import is_static
from translators.ir.graph import INT32, Value
from translators.onnx_to_mil.elementwise import wrapped

_LARGEST_BOUND = 2**30  # far from int32's overflow, whatever size is added to it


def _from_the_front(g: MilBuilder, indices: Value, x: Value, axis: int) -> Value | Array:
    """Indices along an axis of `x`, none of them negative. From iOS 17 a negative one is out of range."""
    axis = x.axis(axis)
    if is_from_zero_up(indices):
        return indices
    size = x.shape[axis]
    if not isinstance(size, int):
        return _added_where_negative(g, indices, g.squeeze(g.sizes(x, [axis]), [0]))
    if indices.const is not None:
        return np.where(indices.const < 0, indices.const + np.array(size), indices.const)
    return _added_where_negative(g, indices, size)


def _points_from_the_front(g: MilBuilder, points: Value, x: Value) -> Value | Array:
    """The same for points, whose last axis holds an index for each of the first axes of `x`."""
    depth = points.size(-1)
    if is_from_zero_up(points):
        return points
    if points.const is not None and is_static(x.shape[:depth]):
        return np.where(points.const < 0, points.const + np.array(x.shape[:depth]), points.const)
    return _added_where_negative(g, points, g.sizes(x, range(depth)))


def _added_where_negative(g: MilBuilder, indices: Value, sizes: Value | int) -> Value:
    return g.select(cond=g.less(x=indices, y=0), a=g.add(x=indices, y=sizes), b=indices)


def _gather_indices(g: MilBuilder, indices: Value, x: Value, axis: int) -> Value | Array:
    if g.ios < 17 and indices.const is None:  # these ops still take negative indices
        return indices
    return _from_the_front(g, indices, x, axis)


@onnx_to_mil("Gather")
def gather(g: MilBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    if x.rank == MAX_RANK and not indices.rank:  # devices have crashed on it
        raise Unsupported(f"it takes a single index into {MAX_RANK} axes")
    # coremltools fails to load a gather of one number from concatenated floats.
    if x.rank == 1 and x.dtype.kind == "f" and not indices.rank and indices.const is not None:
        one = g.constant(indices.const.reshape(1))
        return g.squeeze(g.gather(x=x, indices=_gather_indices(g, one, x, 0), axis=0), [0])
    return g.gather(x=x, indices=_gather_indices(g, indices, x, axis), axis=x.axis(axis))


@onnx_to_mil("GatherElements")
def gather_elements(g: MilBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    source = x
    if not other_axes_agree(x, indices, axis):  # the data is cut to the size of the indices
        source = _slice(
            g,
            x,
            begin=[0] * x.rank,
            from_start=[True] * x.rank,
            end=g.sizes(indices, range(x.rank)),
            to_end=[i == x.axis(axis) for i in range(x.rank)],
            stride=[1] * x.rank,
        )
    return g.gather_along_axis(x=source, indices=_gather_indices(g, indices, x, axis), axis=x.axis(axis))


def _with_visible_depth(g: MilBuilder, points: Value | Array, like: Value) -> Value | Array:
    """The points in the shape of `like`, so that Core ML can infer the size of their last axis."""
    depth = like.size(-1)
    if not isinstance(points, Value) or g.variable_of(points).shape[-1] == depth:
        return points
    leading = [g.sizes(like, range(like.rank - 1))] if like.rank > 1 else []
    return g.reshape(x=points, shape=g.concat(values=(*leading, np.array([depth])), axis=0, interleave=False))


@onnx_to_mil("GatherND")
def gather_nd(g: MilBuilder, x: Value, indices: Value) -> Value:
    depth = indices.size(-1)
    # Where the indices are computed at run time, devices have returned slice 0 for all of them.
    if indices.const is None or not (is_from_zero_up(indices) or is_static(x.shape[:depth])):
        if depth > 1 and math.prod(size for size in x.shape[:depth] if isinstance(size, int)) > LARGEST_EXACT_INTEGER:
            g.warn(f"node {g.origin[1]!r} gathers by offsets above 2^24, whose low bits a device may lose")
        raise Unsupported("input 'indices' is computed at run time")
    return g.gather_nd(x=x, indices=_points_from_the_front(g, indices, x))


def _scatter_mode(reduction: ScatterReduction) -> str:
    return "update" if reduction == "none" else reduction


@onnx_to_mil("ScatterElements")
def scatter_elements(
    g: MilBuilder, x: Value, indices: Value, updates: Value, *, axis: int, reduction: ScatterReduction
) -> Value:
    check_scatter_reduction(x, reduction)
    if not other_axes_agree(x, indices, axis):
        raise Unsupported("input 'indices' may be smaller than the data")
    positions = _from_the_front(g, indices, x, axis)
    mode = _scatter_mode(reduction)
    y = g.scatter_along_axis(data=x, indices=positions, updates=updates, axis=x.axis(axis), mode=mode)
    return wrapped(g, y, x.dtype) if reduction == "add" else y


@onnx_to_mil("ScatterND")
def scatter_nd(g: MilBuilder, x: Value, indices: Value, updates: Value, *, reduction: ScatterReduction) -> Value:
    check_scatter_reduction(x, reduction)
    points = _with_visible_depth(g, _points_from_the_front(g, indices, x), indices)
    y = g.scatter_nd(data=x, indices=points, updates=updates, mode=_scatter_mode(reduction))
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
    closed = ends if ends.const is None else g.constant(np.where(ends.const > -_LARGEST_BOUND, ends.const, 0))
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
    strides = [1] * x.rank
    for axis, step in zip(axes, steps, strict=True):
        strides[axis] = max(min(step, _LARGEST_BOUND), -_LARGEST_BOUND)
    return _slice(g, x, for_every_axis(starts), whole, for_every_axis(ends), whole, strides)


@onnx_to_mil("NonZero")
def non_zero(g: MilBuilder, x: Value) -> Value:
    if not x.rank:
        raise Unsupported("its input is a scalar")
    warn_of_empty_selection(g, "elements by value")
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
