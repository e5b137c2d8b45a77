from typing import Literal

import numpy as np

from registry import Unsupported, onnx_to_nn
from translators.analysis.slices import masked_bounds, may_pass_the_front
from translators.builders.coreml.nn import NeuralNetworkBuilder, Operand
from translators.builders.coreml.nn_limits import LARGEST_EXACT_INTEGER, MAX_RANK
from translators.ir.dims import is_static
from translators.ir.graph import Value
from translators.onnx_to_nn.numbers import wrapped

Reduction = Literal["none", "add", "mul", "max", "min"]


def _from_the_front(g: NeuralNetworkBuilder, indices: Value, x: Value, axes: range) -> Operand:
    """Indices into `axes` of `x`, with negative ones counted from the end."""
    dims = [x.shape[axis] for axis in axes]
    if indices.const is not None and (is_static(dims) or indices.const.min(initial=0) >= 0):
        return indices.const + (indices.const < 0) * np.array(dims if is_static(dims) else 0)
    sizes = np.array(dims) if is_static(dims) else g.gather(g.getShape(x, rank=1), list(axes), axis=0)
    return g.addBroadcastable(indices, g.multiplyBroadcastable(g.lessThan(indices, alpha=0.0), sizes))


@onnx_to_nn("Gather")
def gather(g: NeuralNetworkBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    axis, scalar_axis = x.axis(axis), [x.axis(axis)] * (indices.rank == 0)
    if x.const is not None and x.rank == 2 and axis == 0 and indices.rank < MAX_RANK:
        ids = g.blob(_from_the_front(g, indices, x, range(1)))
        y = g.embeddingND(g.unsqueeze(ids, [ids.rank]), vocabSize=x.size(0), embeddingSize=x.size(1), weights=x.const.T)
    else:
        y = g.gather(x, indices, axis=axis, rank=x.rank - 1 + max(indices.rank, 1))
    return g.squeeze(y, scalar_axis)


def _other_axes_agree(x: Value, indices: Value, axis: int) -> bool:
    return all(a == b for i, (a, b) in enumerate(zip(x.shape, indices.shape, strict=True)) if i != x.axis(axis))


@onnx_to_nn("GatherElements")
def gather_elements(g: NeuralNetworkBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    source = x
    if not _other_axes_agree(x, indices, axis):  # ONNX lets the indices be smaller
        masks = {"beginMasks": [True] * x.rank, "endMasks": [i == x.axis(axis) for i in range(x.rank)]}
        source = g.sliceDynamic(x, [0] * x.rank, g.getShape(indices, rank=1), strides=[1] * x.rank, **masks)
    return g.gatherAlongAxis(source, indices, axis=x.axis(axis))


@onnx_to_nn("GatherND")
def gather_nd(g: NeuralNetworkBuilder, x: Value, indices: Value) -> Value:
    depth = indices.size(-1)
    points = g.unsqueeze(g.blob(_from_the_front(g, indices, x, range(depth))), [0] * (indices.rank == 1))
    return g.squeeze(g.gatherND(x, points, rank=points.rank - 1 + x.rank - depth), [0] * (indices.rank == 1))


def _scatter_mode(reduction: Reduction) -> str:
    return "SCATTER_" + ("UPDATE" if reduction == "none" else reduction.upper())


def _check_reduction(x: Value, reduction: Reduction) -> None:
    if reduction == "mul" and x.dtype.kind in "iu" and x.dtype.itemsize <= 2:
        raise Unsupported(f"a product of {x.dtype} must wrap round after each factor")


@onnx_to_nn("ScatterElements")
def scatter_elements(
    g: NeuralNetworkBuilder, x: Value, indices: Value, updates: Value, *, axis: int, reduction: Reduction
) -> Value:
    _check_reduction(x, reduction)
    if not _other_axes_agree(x, indices, axis):
        raise Unsupported("input 'indices' may be smaller than the data")
    y = g.scatterAlongAxis(x, indices, updates, axis=x.axis(axis), mode=_scatter_mode(reduction))
    return wrapped(g, y, x.dtype) if reduction == "add" else y


@onnx_to_nn("ScatterND")
def scatter_nd(g: NeuralNetworkBuilder, x: Value, indices: Value, updates: Value, *, reduction: Reduction) -> Value:
    _check_reduction(x, reduction)
    points = g.blob(_from_the_front(g, indices, x, range(indices.size(-1))))
    if indices.rank == 1:
        points, updates = g.unsqueeze(points, [0]), g.unsqueeze(updates, [0] * (updates.rank > 0))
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

    def for_every_axis(given: Value) -> Operand:
        """Clamped to what floats hold exactly, with 1 for the axes that are not sliced."""
        order, limit = (
            [axes.index(axis) if axis in axes else len(axes) for axis in range(x.rank)],
            LARGEST_EXACT_INTEGER,
        )
        if given.const is not None:
            return np.append(given.const.clip(-limit, limit), 1)[order]
        return g.gather(g.concatND(g.clip(given, minVal=-limit, maxVal=limit), [1.0], axis=0), order, axis=0)

    whole, strides = [axis not in axes for axis in range(x.rank)], for_every_axis(steps)
    inputs = [x, for_every_axis(starts), for_every_axis(ends), *([] if steps.const is not None else [strides])]
    fixed = strides.tolist() if isinstance(strides, np.ndarray) else None
    return g.sliceDynamic(*inputs, strides=fixed, beginMasks=whole, endMasks=whole)


@onnx_to_nn("NonZero")
def non_zero(g: NeuralNetworkBuilder, x: Value) -> Value:
    if not x.rank:
        raise Unsupported("its input is a scalar")
    g.warn("the model selects elements by value; selecting none gives an empty tensor, which Core ML may reject")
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
