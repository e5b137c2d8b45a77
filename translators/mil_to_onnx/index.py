import numpy as np

from registry import mil_to_onnx
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import BOOL, Value
from translators.recipes import index
from translators.recipes.blobs import as_count

Flags = list[bool] | None

_VALIDATION = {"validate_indices": "ONNX's runtimes always check them"}


@mil_to_onnx("gather", ignore=_VALIDATION)
def gather(g: OnnxBuilder, x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
    if not batch_dims:
        return g.Gather(x, indices, axis=axis)
    axis = x.axis(axis)
    y = g.GatherND(g.move_axis(x, axis, batch_dims), g.Unsqueeze(indices, [-1]), batch_dims=batch_dims)
    # GatherND puts the indices' axes right after the batch. They belong where `axis` was.
    index_rank = indices.rank - batch_dims
    of_indices = range(batch_dims, batch_dims + index_rank)
    before_axis = range(batch_dims + index_rank, axis + index_rank)
    after_axis = range(axis + index_rank, y.rank)
    return g.Transpose(y, perm=[*range(batch_dims), *before_axis, *of_indices, *after_axis])


@mil_to_onnx("gather_along_axis", ignore=_VALIDATION)
def gather_along_axis(g: OnnxBuilder, x: Value, indices: Value, axis: int = 0) -> Value:
    return g.GatherElements(x, indices, axis=axis)


@mil_to_onnx("gather_nd", ignore=_VALIDATION)
def gather_nd(g: OnnxBuilder, x: Value, indices: Value, batch_dims: int = 0) -> Value:
    return g.GatherND(x, indices, batch_dims=batch_dims or None)


@mil_to_onnx("scatter", ignore=_VALIDATION)
def scatter(
    g: OnnxBuilder, data: Value, indices: Value, updates: Value, axis: int = 0, mode: index.Combination = "add"
) -> Value:
    return index.scatter(g, data, indices, updates, axis, mode)


@mil_to_onnx("scatter_along_axis", ignore=_VALIDATION)
def scatter_along_axis(
    g: OnnxBuilder, data: Value, indices: Value, updates: Value, axis: int = 0, mode: index.Combination = "add"
) -> Value:
    return index.scatter_along_axis(g, data, indices, updates, axis, mode)


@mil_to_onnx("scatter_nd", ignore=_VALIDATION)
def scatter_nd(g: OnnxBuilder, data: Value, indices: Value, updates: Value, mode: index.Combination = "add") -> Value:
    return index.scatter_nd(g, data, indices, updates, mode)


@mil_to_onnx("slice_by_index")
def slice_by_index(
    g: OnnxBuilder,
    x: Value,
    begin: Value,
    end: Value,
    stride: Value | None = None,
    begin_mask: Flags = None,
    end_mask: Flags = None,
    squeeze_mask: Flags = None,
) -> Value:
    from_start, to_end, squeezed = (
        np.array(mask or [False] * x.rank, BOOL) for mask in (begin_mask, end_mask, squeeze_mask)
    )
    return index.masked_slice(
        g, x, begin, end, stride or g.value([1] * x.rank), g.value(from_start), g.value(to_end), squeezed
    )


@mil_to_onnx("slice_update")
def slice_update(
    g: OnnxBuilder,
    x: Value,
    update: Value,
    begin: Value,
    end: Value,
    stride: Value | None = None,
    begin_mask: Flags = None,
    end_mask: Flags = None,
    squeeze_mask: Flags = None,
) -> Value:
    """Numbers the elements of `x`, slices those numbers, and scatters the update to the ones that the slice holds."""
    positions = g.Reshape(g.arange(g.count(g.dims(x))), g.Shape(x))
    chosen = slice_by_index(g, positions, begin, end, stride, begin_mask, end_mask, squeeze_mask)
    flat = g.ScatterElements(*(g.Reshape(part, [-1]) for part in (x, chosen, update)))
    return g.Reshape(flat, g.Shape(x))


@mil_to_onnx("slice_by_size")
def slice_by_size(g: OnnxBuilder, x: Value, begin: Value, size: Value) -> Value:
    start = begin
    if begin.const is None or begin.const.min() < 0:
        start = g.Where(g.Less(begin, 0), begin + g.Shape(x), begin)
    return g.Slice(x, start, g.Where(g.Equal(size, -1), END, start + size))


@mil_to_onnx("sliding_windows")
def sliding_windows(g: OnnxBuilder, x: Value, axis: int, size: int, stride: int = 1) -> Value:
    return index.sliding_windows(g, x, axis, size, stride)


@mil_to_onnx("reverse")
def reverse(g: OnnxBuilder, x: Value, axes: list[int] | None = None) -> Value:
    if axes is None:
        axes = list(range(x.rank))
    for axis in axes:
        x = g.flip(x, axis)
    return x


@mil_to_onnx("reverse_sequence")
def reverse_sequence(g: OnnxBuilder, x: Value, lengths: Value, seq_axis: int = 0, batch_axis: int = 0) -> Value:
    return index.reverse_sequence(g, x, lengths, batch_axis, seq_axis)


@mil_to_onnx("non_zero")
def non_zero(g: OnnxBuilder, x: Value) -> Value:
    return g.Transpose(g.NonZero(x))


@mil_to_onnx("one_hot")
def one_hot(
    g: OnnxBuilder,
    indices: Value,
    one_hot_vector_size: Value,
    axis: int = -1,
    on_value: float = 1.0,
    off_value: float = 0.0,
) -> Value:
    return index.one_hot(g, indices, as_count(g, one_hot_vector_size), axis, on_value, off_value)


@mil_to_onnx("band_part")
def band_part(g: OnnxBuilder, x: Value, lower: int = -1, upper: int = -1) -> Value:
    return index.band_part(g, x, lower, upper)
