from typing import Literal, cast

import numpy as np

from registry import Array, Invalid, Unsupported, nn_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, Value
from translators.recipes import index
from translators.recipes.blobs import as_blob, as_bool, as_count, as_index

ScatterMode = Literal[
    "SCATTER_UPDATE", "SCATTER_ADD", "SCATTER_SUB", "SCATTER_MUL", "SCATTER_DIV", "SCATTER_MAX", "SCATTER_MIN"
]


def _combination(mode: ScatterMode) -> index.Combination:
    return cast(index.Combination, mode.removeprefix("SCATTER_").lower())


@nn_to_onnx("gather")
def gather(g: OnnxBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    return g.Gather(x, as_index(g, indices), axis=axis)


@nn_to_onnx("gatherAlongAxis")
def gather_along_axis(g: OnnxBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    return g.GatherElements(x, as_index(g, indices), axis=axis)


@nn_to_onnx("gatherND")
def gather_nd(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    return as_blob(g, g.GatherND(x, as_index(g, indices)))


@nn_to_onnx("scatter")
def scatter(g: OnnxBuilder, x: Value, indices: Value, updates: Value, *, axis: int, mode: ScatterMode) -> Value:
    return index.scatter(g, x, indices, updates, axis, _combination(mode))


@nn_to_onnx("scatterAlongAxis")
def scatter_along_axis(
    g: OnnxBuilder, x: Value, indices: Value, updates: Value, *, axis: int, mode: ScatterMode
) -> Value:
    return index.scatter_along_axis(g, x, indices, updates, axis, _combination(mode))


@nn_to_onnx("scatterND")
def scatter_nd(g: OnnxBuilder, x: Value, indices: Value, updates: Value, *, mode: ScatterMode) -> Value:
    return index.scatter_nd(g, x, indices, updates, _combination(mode))


@nn_to_onnx("slice")
def slice_(
    g: OnnxBuilder,
    x: Value,
    *,
    startIndex: int,
    endIndex: int,
    stride: int,
    axis: Literal["CHANNEL_AXIS", "HEIGHT_AXIS", "WIDTH_AXIS"],
) -> Value:
    if not stride:
        raise Invalid("its stride is 0")
    return g.slice(x, {"CHANNEL_AXIS": -3, "HEIGHT_AXIS": -2, "WIDTH_AXIS": -1}[axis], startIndex, endIndex, stride)


def _mask(x: Value, flags: list[bool]) -> Array:
    """One flag for each axis of `x`. A layer may have none, and Apple's builder writes five whatever the rank."""
    padded = [*flags, *[False] * x.rank]
    return np.array(padded[: x.rank], BOOL)


@nn_to_onnx("sliceStatic")
def slice_static(
    g: OnnxBuilder,
    x: Value,
    *,
    beginIds: list[int],
    beginMasks: list[bool],
    endIds: list[int],
    endMasks: list[bool],
    strides: list[int],
    squeezeMasks: list[bool],
) -> Value:
    settings = (beginIds, endIds, strides, _mask(x, beginMasks), _mask(x, endMasks))
    begin, end, steps, from_start, to_end = map(g.value, settings)
    return as_blob(g, index.masked_slice(g, x, begin, end, steps, from_start, to_end, _mask(x, squeezeMasks)))


@nn_to_onnx("sliceDynamic")
def slice_dynamic(
    g: OnnxBuilder,
    x: Value,
    begin: Value,
    end: Value | None = None,
    steps: Value | None = None,
    from_start: Value | None = None,
    to_end: Value | None = None,
    squeezed: Value | None = None,
    *,
    beginMasks: list[bool],
    endIds: list[int],
    endMasks: list[bool],
    strides: list[int],
    squeezeMasks: list[bool],
) -> Value:
    if squeezed is not None and squeezed.const is None:
        raise Unsupported("input 'squeezeMasks' is computed at run time, so the output has no fixed rank")
    sliced = index.masked_slice(
        g,
        x,
        as_index(g, begin),
        as_index(g, end) if end else g.value(endIds[: x.rank] or [0] * x.rank),
        as_index(g, steps) if steps else g.value(strides[: x.rank] or [1] * x.rank),
        as_bool(g, from_start) if from_start else g.value(_mask(x, beginMasks)),
        as_bool(g, to_end) if to_end else g.value(_mask(x, endMasks)),
        _mask(x, squeezeMasks) if squeezed is None else np.asarray(squeezed.const, BOOL),
    )
    return as_blob(g, sliced)


@nn_to_onnx("sliceBySize")
def slice_by_size(g: OnnxBuilder, x: Value, begin: Value, *, size: int, axis: int) -> Value:
    return g.Gather(x, as_count(g, begin) + g.arange(size), axis=axis)


@nn_to_onnx("slidingWindows")
def sliding_windows(g: OnnxBuilder, x: Value, *, axis: int, windowSize: int, step: int) -> Value:
    return index.sliding_windows(g, x, axis, windowSize, step)


@nn_to_onnx("reverse")
def reverse(g: OnnxBuilder, x: Value, *, reverseDim: list[bool]) -> Value:
    for axis in np.flatnonzero(reverseDim).tolist():
        x = g.flip(x, axis)
    return x


@nn_to_onnx("reverseSeq")
def reverse_sequence(g: OnnxBuilder, x: Value, lengths: Value, *, batchAxis: int, sequenceAxis: int) -> Value:
    return index.reverse_sequence(g, x, lengths, batchAxis, sequenceAxis)


@nn_to_onnx("whereNonZero")
def where_non_zero(g: OnnxBuilder, x: Value) -> Value:
    return as_blob(g, g.Transpose(g.NonZero(x)))


@nn_to_onnx("oneHot")
def one_hot(
    g: OnnxBuilder,
    x: Value,
    depth: Value | None = None,
    *,
    oneHotVectorSize: int,
    axis: int,
    onValue: float,
    offValue: float,
) -> Value:
    return index.one_hot(g, x, as_count(g, depth) if depth else oneHotVectorSize, axis, onValue, offValue)


@nn_to_onnx("upperTriangular")
def upper_triangular(g: OnnxBuilder, x: Value, *, k: int) -> Value:
    return g.Trilu(x, k, upper=1)


@nn_to_onnx("lowerTriangular")
def lower_triangular(g: OnnxBuilder, x: Value, *, k: int) -> Value:
    return g.Trilu(x, k, upper=0)


@nn_to_onnx("matrixBandPart")
def matrix_band_part(g: OnnxBuilder, x: Value, *, numLower: int, numUpper: int) -> Value:
    return index.band_part(g, x, numLower, numUpper)
