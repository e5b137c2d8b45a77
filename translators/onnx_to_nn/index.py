from typing import Literal

import numpy as np

from registry import Unsupported, onnx_to_nn
from translators.analysis.shape_operands import other_axes_agree
from translators.analysis.slices import masked_bounds, may_pass_the_front
from translators.builders.coreml.common_limits import ScatterReduction, check_scatter_reduction, warn_of_empty_selection
from translators.builders.coreml.nn import NeuralNetworkBuilder, Operand
from translators.builders.coreml.nn_limits import LARGEST_EXACT_INTEGER, MAX_RANK
from translators.ir.dims import is_static
from translators.ir.graph import Value
from translators.onnx_to_nn.numbers import wrapped


def _from_the_front(g: NeuralNetworkBuilder, indices: Value, x: Value, axes: range) -> Operand:
    """Indices into `axes` of `x`, with the size of its axis added to each negative one."""
    dims = [x.shape[axis] for axis in axes]
    if indices.const is not None and is_static(dims):
        return np.where(indices.const < 0, indices.const + np.array(dims), indices.const)
    if indices.const is not None and indices.const.min(initial=0) >= 0:
        return indices.const
    sizes = np.array(dims) if is_static(dims) else g.gather(g.getShape(x, rank=1), list(axes), axis=0)
    return g.addBroadcastable(indices, g.multiplyBroadcastable(g.lessThan(indices, alpha=0.0), sizes))


@onnx_to_nn("Gather")
def gather(g: NeuralNetworkBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    axis = x.axis(axis)
    if x.const is not None and x.rank == 2 and axis == 0 and indices.rank < MAX_RANK:
        ids = g.blob(_from_the_front(g, indices, x, range(1)))
        y = g.embeddingND(g.unsqueeze(ids, [ids.rank]), vocabSize=x.size(0), embeddingSize=x.size(1), weights=x.const.T)
    else:
        y = g.gather(x, indices, axis=axis, rank=x.rank - 1 + max(indices.rank, 1))
    # A scalar index is a blob of shape [1], which leaves an axis behind.
    return g.squeeze(y, [axis]) if indices.rank == 0 else y


@onnx_to_nn("GatherElements")
def gather_elements(g: NeuralNetworkBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    source = x
    if not other_axes_agree(x, indices, axis):  # the data is cut to the size of the indices
        masks = {"beginMasks": [True] * x.rank, "endMasks": [i == x.axis(axis) for i in range(x.rank)]}
        source = g.sliceDynamic(x, [0] * x.rank, g.getShape(indices, rank=1), strides=[1] * x.rank, **masks)
    return g.gatherAlongAxis(source, indices, axis=x.axis(axis))


@onnx_to_nn("GatherND")
def gather_nd(g: NeuralNetworkBuilder, x: Value, indices: Value) -> Value:
    depth = indices.size(-1)
    added = [0] if indices.rank == 1 else []  # a single point becomes a list of one
    points = g.unsqueeze(g.blob(_from_the_front(g, indices, x, range(depth))), added)
    y = g.gatherND(x, points, rank=points.rank - 1 + x.rank - depth)
    return g.squeeze(y, added)


def _scatter_mode(reduction: ScatterReduction) -> str:
    return "SCATTER_" + ("UPDATE" if reduction == "none" else reduction.upper())


@onnx_to_nn("ScatterElements")
def scatter_elements(
    g: NeuralNetworkBuilder, x: Value, indices: Value, updates: Value, *, axis: int, reduction: ScatterReduction
) -> Value:
    check_scatter_reduction(x, reduction)
    if not other_axes_agree(x, indices, axis):
        raise Unsupported("input 'indices' may be smaller than the data")
    y = g.scatterAlongAxis(x, indices, updates, axis=x.axis(axis), mode=_scatter_mode(reduction))
    return wrapped(g, y, x.dtype) if reduction == "add" else y


@onnx_to_nn("ScatterND")
def scatter_nd(
    g: NeuralNetworkBuilder, x: Value, indices: Value, updates: Value, *, reduction: ScatterReduction
) -> Value:
    check_scatter_reduction(x, reduction)
    points = g.blob(_from_the_front(g, indices, x, range(indices.size(-1))))
    if indices.rank == 1:  # a single point becomes a list of one
        points = g.unsqueeze(points, [0])
        if updates.rank > 0:  # the blob of a scalar has that axis already
            updates = g.unsqueeze(updates, [0])
    y = g.scatterND(x, points, updates, rank=x.rank, mode=_scatter_mode(reduction))
    return wrapped(g, y, x.dtype) if reduction == "add" else y


@onnx_to_nn("Slice")
def slice_(
    g: NeuralNetworkBuilder,
    x: Value,
    starts: Value,
    ends: Value,
    axes: list[int] | None = None,
    steps: Value | None = None,
) -> Value:
    axes = [x.axis(axis) for axis in axes or range(starts.size(0))]
    steps = steps or g.constant(np.ones(len(axes), int))
    if may_pass_the_front(x, starts, axes, steps):
        sizes = g.gather(g.getShape(x, rank=1), axes, axis=0)
        starts = g.maxBroadcastable(starts, g.multiply(sizes, alpha=-1))
    if starts.const is not None and ends.const is not None and steps.const is not None:
        bounds = zip(starts.const.tolist(), ends.const.tolist(), steps.const.tolist(), strict=True)
        columns = masked_bounds(x, dict(zip(axes, bounds, strict=True)), LARGEST_EXACT_INTEGER)
        names = ("beginIds", "beginMasks", "endIds", "endMasks", "strides")
        return g.sliceStatic(x, **dict(zip(names, columns, strict=True)))
    return _slice_at_run_time(g, x, starts, ends, axes, steps)


def _slice_at_run_time(
    g: NeuralNetworkBuilder, x: Value, starts: Value, ends: Value, axes: list[int], steps: Value
) -> Value:
    limit = LARGEST_EXACT_INTEGER
    order = [axes.index(axis) if axis in axes else len(axes) for axis in range(x.rank)]

    def for_every_axis(given: Value) -> Operand:
        """The given numbers, clamped to what floats hold exactly, with 1 for the axes that are not sliced."""
        if given.const is not None:
            return np.append(given.const.clip(-limit, limit), 1)[order]
        return g.gather(g.concatND(g.clip(given, minVal=-limit, maxVal=limit), [1.0], axis=0), order, axis=0)

    strides = for_every_axis(steps)
    begin = for_every_axis(starts)
    end = for_every_axis(ends)
    whole = [axis not in axes for axis in range(x.rank)]
    if isinstance(strides, np.ndarray):
        return g.sliceDynamic(x, begin, end, strides=strides.tolist(), beginMasks=whole, endMasks=whole)
    return g.sliceDynamic(x, begin, end, strides, beginMasks=whole, endMasks=whole)


@onnx_to_nn("NonZero")
def non_zero(g: NeuralNetworkBuilder, x: Value) -> Value:
    if not x.rank:
        raise Unsupported("its input is a scalar")
    warn_of_empty_selection(g, "elements by value")
    return g.transpose(g.whereNonZero(x, rank=2), axes=[1, 0])


@onnx_to_nn("Trilu")
def trilu(g: NeuralNetworkBuilder, x: Value, k: int = 0, *, upper: int) -> Value:
    return g.layer("upperTriangular" if upper else "lowerTriangular", x, k=k)


@onnx_to_nn("ReverseSequence")
def reverse_sequence(
    g: NeuralNetworkBuilder, x: Value, lengths: Value, *, batch_axis: Literal[0, 1], time_axis: Literal[0, 1]
) -> Value:
    """Core ML needs the batch axis first."""
    if batch_axis < time_axis:
        return g.reverseSeq(x, lengths, batchAxis=0, sequenceAxis=1)
    swap = [1, 0, *range(2, x.rank)]
    return g.transpose(g.reverseSeq(g.transpose(x, axes=swap), lengths, batchAxis=0, sequenceAxis=1), axes=swap)
