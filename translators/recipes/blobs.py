"""Conversions between Core ML's blobs, which are floats of rank 1 or more, and ONNX's typed tensors."""

from collections.abc import Callable

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, DType, Value
from translators.ir.match import Op, match


def as_blob(g: OnnxBuilder, x: Value) -> Value:
    return g.cast(x if x.rank else g.Unsqueeze(x, [0]), FLOAT)


def _retyped(g: OnnxBuilder, x: Value, dtype: DType) -> Value:
    """Undoes `as_blob`, so that indices and flags do not pass through floats."""
    found = match(Op("Cast", "source"), x) if x.dtype == FLOAT else None
    return g.cast(found["source"] if found else x, dtype)


def as_index(g: OnnxBuilder, x: Value) -> Value:
    return _retyped(g, x, INT)


def as_count(g: OnnxBuilder, x: Value) -> Value:
    return g.scalar(as_index(g, x))


def as_bool(g: OnnxBuilder, x: Value) -> Value:
    return _retyped(g, x, BOOL)


def on_images(g: OnnxBuilder, x: Value, emit: Callable[[Value], Value]) -> Value:
    """Apply `emit` to `x` as [N, C, H, W]. Core ML treats all the axes before the last three as a batch."""
    x.axis(-3)  # raises if it has fewer than three axes
    if x.rank <= 4:
        added = range(4 - x.rank)
        return g.squeeze(emit(g.unsqueeze(x, added)), added)
    if x.rank == 5 and 1 in x.shape[:2]:
        unit = [x.shape.index(1)]
        return g.unsqueeze(emit(g.squeeze(x, unit)), unit)
    batch = g.dims(x)[:-3]
    y = emit(g.Reshape(x, [g.count(batch), *g.dims(x)[-3:]]))
    return g.Reshape(y, [*batch, *g.dims(y)[1:]])
