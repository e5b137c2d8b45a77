from typing import Literal

import numpy as np
from onnx import helper

from registry import decompose
from translators.analysis.repeats import counts_beside_broadcasts
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, Size, Value


@decompose("Reshape")
def reshape(g: OnnxBuilder, x: Value, shape: Value, *, allowzero: int) -> Value | None:
    """Replaces each 0 by the size that it copies."""
    if allowzero:
        return None
    rank = shape.size(0)
    copied = g.dims(x)[:rank] + [1] * (rank - x.rank)
    return g.Reshape(x, g.Where(g.Equal(shape, 0), copied, shape), allowzero=1)


@decompose("Flatten")
def flatten(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
    sizes = g.dims(x)
    return g.Reshape(x, [g.count(sizes[:axis]), g.count(sizes[axis:])], allowzero=1)


@decompose("Expand")
def expand(g: OnnxBuilder, x: Value, shape: Value) -> Value:
    if x.dtype == BOOL:
        return g.And(x, g.full(shape, 1, BOOL))
    if x.dtype.itemsize <= 2:
        return g.cast(g.cast(x, FLOAT) * g.full(shape, 1), x.dtype)
    return x * g.full(shape, 1, x.dtype)


@decompose("Tile")
def tile(g: OnnxBuilder, x: Value, repeats: Value) -> Value | None:
    """Computed counts for axes of size 1, as an Expand."""
    if repeats.const is not None or (counts := counts_beside_broadcasts(x, repeats)) is None:
        return None
    y = g.Tile(x, counts) if set(counts) != {1} else x
    return g.Expand(y, [g.Gather(repeats, axis) if size == 1 else 1 for axis, size in enumerate(y.shape)])


@decompose("Size")
def size(g: OnnxBuilder, x: Value) -> Value:
    return g.ReduceProd(g.Shape(x), keepdims=0)


@decompose("Split")
def split(
    g: OnnxBuilder, x: Value, sizes: Value | None = None, *, axis: int, num_outputs: int = 0, output_count: int
) -> list[Value]:
    step = (g.dim(x, axis) + num_outputs - 1) // (num_outputs or 1)
    bounds: list[Size] = [0]
    for i in range(output_count):
        bounds.append(bounds[-1] + (g.Gather(sizes, i) if sizes else step))
    return [g.slice(x, axis, bounds[i], bounds[i + 1]) for i in range(output_count)]


@decompose("SpaceToDepth")
def space_to_depth(g: OnnxBuilder, x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"]) -> Value | None:
    if mode == "DCR":
        return None
    channels = x.size(1)
    order = np.arange(channels * blocksize**2).reshape(-1, channels).T.ravel()
    return g.Gather(g.SpaceToDepth(x, blocksize=blocksize), order, axis=1)


@decompose("EyeLike")
def eye_like(g: OnnxBuilder, x: Value, *, k: int, dtype: int | None = None) -> Value:
    on_diagonal = g.Equal(g.along(g.arange(g.dim(x, 0)), 0, 2) + k, g.arange(g.dim(x, 1)))
    return g.cast(on_diagonal, x.dtype if dtype is None else helper.tensor_dtype_to_np_dtype(dtype))
