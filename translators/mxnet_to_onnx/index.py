from typing import Literal

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, DType, Value
from translators.mxnet_to_onnx.arguments import Ints, optional_input, require_rank, require_size, training
from translators.mxnet_to_onnx.arithmetic import select
from translators.mxnet_to_onnx.numbers import (
    as_indices,
    as_type,
    at_least_1d,
    flat,
    flat_without_axis,
    is_true,
    scalar_like,
)
from translators.mxnet_to_onnx.slicing import slice_


@mxnet_to_onnx("Embedding", ignore={**training("sparse_grad", "deterministic"), "dtype": "its weights say the same"})
def embedding(g: OnnxBuilder, indices: Value, weight: Value, *, input_dim: int, output_dim: int) -> Value:
    require_rank(weight, 2)
    require_size(weight, 0, input_dim, "input_dim")
    require_size(weight, 1, output_dim, "output_dim")
    return g.Gather(weight, as_indices(g, indices, input_dim))


@mxnet_to_onnx("take")
def take(
    g: OnnxBuilder, x: Value, indices: Value, *, axis: int = 0, mode: Literal["clip", "wrap", "raise"] = "clip"
) -> Value:
    places = as_type(g, indices, INT) if mode == "raise" else as_indices(g, indices, g.dim(x, axis), mode)
    return g.Gather(x, places, axis=axis)


@mxnet_to_onnx("pick")
def pick(
    g: OnnxBuilder,
    x: Value,
    indices: Value,
    *,
    axis: int = -1,
    keepdims: bool = False,
    mode: Literal["clip", "wrap"] = "clip",
) -> Value:
    sizes = g.dims(x)
    sizes[x.axis(axis)] = 1
    y = g.GatherElements(x, g.Reshape(as_indices(g, indices, g.dim(x, axis), mode), sizes), axis=axis)
    return y if keepdims or x.rank == 1 else g.Squeeze(y, [axis])


@mxnet_to_onnx("batch_take")
def batch_take(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    rows = g.Flatten(x, axis=x.rank - 1)
    return g.Reshape(pick(g, rows, indices), g.dims(indices))


@mxnet_to_onnx("fill_element_0index")
def fill_element(g: OnnxBuilder, x: Value, values: Value, indices: Value) -> Value:
    return g.ScatterElements(x, g.Unsqueeze(as_type(g, indices, INT), [1]), g.Unsqueeze(values, [1]), axis=1)


@mxnet_to_onnx("one_hot")
def one_hot(
    g: OnnxBuilder, indices: Value, *, depth: int, on_value: float = 1.0, off_value: float = 0.0, dtype: DType = FLOAT
) -> Value:
    is_on = g.Equal(g.Unsqueeze(as_type(g, indices, INT), [indices.rank]), g.arange(depth))
    return select(g, is_on, scalar_like(g, on_value, dtype), scalar_like(g, off_value, dtype))


def _points(g: OnnxBuilder, indices: Value) -> Value:
    """MXNet has the coordinates on the first axis, and ONNX on the last."""
    indices.size(0)  # raises unless it is fixed, as the rank of the result depends on it
    return g.move_axis(as_type(g, indices, INT), 0, -1)


@mxnet_to_onnx("gather_nd")
def gather_nd(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    return g.GatherND(x, _points(g, indices))


@mxnet_to_onnx("scatter_nd")
def scatter_nd(g: OnnxBuilder, values: Value, indices: Value, *, shape: Ints) -> Value:
    return g.ScatterND(g.full(shape, 0, values.dtype), _points(g, indices), values)


@mxnet_to_onnx("_backward_gather_nd")
def scatter_nd_adding(g: OnnxBuilder, values: Value, indices: Value, *, shape: Ints) -> Value:
    return g.ScatterND(g.full(shape, 0, values.dtype), _points(g, indices), values, reduction="add")


@mxnet_to_onnx("_scatter_set_nd", ignore={"shape": "its first input has that shape"})
def scatter_set_nd(g: OnnxBuilder, x: Value, values: Value, indices: Value) -> Value:
    return g.ScatterND(x, _points(g, indices), values)


def _register_update(name: str, reduction: str | None) -> None:
    @mxnet_to_onnx(name)
    def update(g: OnnxBuilder, x: Value, indices: Value, values: Value) -> Value:
        points = _points(g, g.unsqueeze(indices, range(2 - indices.rank)))
        shape = [*g.dims(points)[:-1], *g.dims(x)[points.size(-1) :]]
        return g.ScatterND(x, points, g.Expand(values, shape), reduction=reduction)


_register_update("_npx_index_add", "add")
_register_update("_npx_index_update", None)


@mxnet_to_onnx("_contrib_index_copy")
def index_copy(g: OnnxBuilder, x: Value, indices: Value, rows: Value) -> Value:
    return g.ScatterND(x, g.Unsqueeze(as_type(g, indices, INT), [1]), rows)


@mxnet_to_onnx("_sparse_retain")
def retain(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    return index_copy(g, g.full(g.dims(x), 0, x.dtype), indices, g.Gather(x, as_type(g, indices, INT)))


@mxnet_to_onnx("_contrib_boolean_mask")
def boolean_mask(g: OnnxBuilder, x: Value, mask: Value, *, axis: Literal[0] = 0) -> Value:
    require_rank(mask, 1)
    return g.Gather(x, flat(g, g.NonZero(is_true(g, mask))), axis=axis)


@mxnet_to_onnx("_npi_boolean_mask_assign_scalar")
def mask_assign_scalar(g: OnnxBuilder, x: Value, mask: Value, *, value: float, start_axis: int = 0) -> Value:
    return select(g, g.unsqueeze(mask, range(mask.rank, x.rank - start_axis)), scalar_like(g, value, x.dtype), x)


@mxnet_to_onnx("_npx_nonzero")
def nonzero(g: OnnxBuilder, x: Value) -> Value:
    return g.Transpose(g.NonZero(at_least_1d(g, is_true(g, x))))


@mxnet_to_onnx("_contrib_index_array")
def index_array(g: OnnxBuilder, x: Value, *, axes: Ints | None = None) -> Value:
    chosen = range(x.rank) if axes is None else axes
    positions = [g.along(g.arange(g.dim(x, axis)), axis, x.rank) for axis in chosen]
    return g.stack([g.Expand(along_axis, g.dims(x)) for along_axis in positions], x.rank)


@mxnet_to_onnx("_ravel_multi_index")
def ravel_multi_index(g: OnnxBuilder, coordinates: Value, *, shape: Ints) -> Value:
    require_size(coordinates, 0, len(shape), "shape")
    y = g.Gather(coordinates, 0)
    for axis, size in enumerate(shape[1:], 1):
        y = y * size + g.Gather(coordinates, axis)
    return y


@mxnet_to_onnx("_unravel_index")
def unravel_index(g: OnnxBuilder, indices: Value, *, shape: Ints) -> Value:
    if min(shape[1:], default=1) < 1:
        raise Invalid(f"shape={list(shape)} may leave only its first size unknown")
    rest, coordinates = as_type(g, indices, INT), []
    for size in reversed(shape):
        coordinates.append(g.Mod(rest, size) if size > 0 else rest)
        rest = rest // max(size, 1)
    return as_type(g, g.stack(coordinates[::-1], 0), indices.dtype)


@mxnet_to_onnx("_npi_advanced_indexing")
def advanced_indexing(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    return boolean_mask(g, x, indices) if indices.dtype == BOOL else take(g, x, indices, mode="raise")


@mxnet_to_onnx("_npi_delete")
def delete(
    g: OnnxBuilder,
    x: Value,
    indices: Value | None = None,
    *,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    int_ind: int | None = None,
    axis: int | None = None,
) -> Value:
    x, axis = flat_without_axis(g, x, axis)
    places = g.arange(g.dim(x, axis))
    if step is not None:
        dropped = slice_(g, places, begin=[start], end=[stop], step=[step])
    else:
        given = optional_input(indices, int_ind is None, "obj")
        dropped = flat(g, as_type(g, given, INT)) if given else g.Gather(places, [int_ind])
    hits = g.ReduceSum(g.cast(g.Equal(g.Unsqueeze(dropped, [1]), places), INT), [0], keepdims=0)
    return g.Gather(x, flat(g, g.NonZero(g.Equal(hits, 0))), axis=axis)
