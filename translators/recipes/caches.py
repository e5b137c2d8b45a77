"""Caches of keys and values, [batch, heads, rows, size], in which each batch entry has its own number of tokens."""

from dataclasses import dataclass

import numpy as np

from registry import Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT8, UINT8, Size, Value


def take_rows(g: OnnxBuilder, x: Value, rows: Value, kept: Value) -> Value:
    """`rows` is [batch, count]. Where `kept` is false the result holds zeros."""
    length = g.dim(x, 2)
    if isinstance(length, int) and rows.const is not None and kept.const is not None:
        in_place = rows.shape[1] == length and (rows.const == np.arange(length)).all()
        if in_place and kept.const.all():
            return x
    # Gathering from all heads' rows at once needs no index for each element.
    heads = g.Reshape(g.arange(g.dim(x, 0) * x.size(1)), [-1, x.size(1), 1])
    within = g.Max(g.Min(rows, length - 1), 0)
    taken = g.Gather(g.Reshape(x, [-1, x.size(3)]), heads * length + g.unsqueeze(within, [1]))
    return g.Where(g.unsqueeze(kept, [1, 3]), taken, np.array(0, x.dtype))


def write_rows(g: OnnxBuilder, past: Value | None, new: Value, start: Value, count: Size, capacity: Size) -> Value:
    """The first `start` rows of `past`, then `count` rows of `new`, then zeros. `start` is [batch, 1]."""
    columns = g.unsqueeze(g.arange(capacity), [0])
    held = 0 if past is None else g.dim(past, 2)
    rows = g.Where(g.Less(columns, start), columns, columns - start + held)
    return take_rows(g, appended(g, past, new), rows, g.Less(columns, start + count))


def overwrite_rows(g: OnnxBuilder, buffer: Value, new: Value, start: Size) -> Value:
    """`buffer` with `new` in place of its rows from `start` on."""
    capacity = g.dim(buffer, 2)
    rows = g.arange(capacity)
    is_new = g.And(g.GreaterOrEqual(rows, start), g.Less(rows, start + g.dim(new, 2)))
    return g.Gather(g.Concat(buffer, new, axis=2), g.Where(is_new, rows - start + capacity, rows), axis=2)


def appended(g: OnnxBuilder, past: Value | None, new: Value) -> Value:
    return new if past is None else g.Concat(past, new, axis=2)


def resident_rows(g: OnnxBuilder, tokens: Value, capacity: Size, window: int) -> Value:
    """How many of the latest `tokens` a window-sized cache holds. When full, it drops all but a window of them."""
    dropped_at_once = capacity - window + 1
    evictions = (g.Max(tokens - capacity, 0) + dropped_at_once - 1) // dropped_at_once
    return tokens - evictions * dropped_at_once


@dataclass(frozen=True)
class Storage:
    """How a cache holds its numbers: as they are, or as multiples of `scale` in 8 bits or in 4."""

    scale: Value | None = None
    bits: int = 8

    @staticmethod
    def of(g: OnnxBuilder, kind: str, scale: Value | None, bits: int, heads: int) -> "Storage":
        if kind == "NONE":
            return Storage()
        if scale is None:
            raise Invalid("its cache is quantized, and has no scale")
        return Storage(g.cast(g.Reshape(scale, [] if kind == "PER_TENSOR" else [heads, 1, -1]), FLOAT), bits or 8)

    def encode(self, g: OnnxBuilder, x: Value) -> Value:
        if self.scale is None:
            return x
        limit = 2.0 ** (self.bits - 1)
        steps = g.Clip(g.Round(g.cast(x, FLOAT) / self.scale), -limit, limit - 1)
        if self.bits == 8:
            return g.cast(steps, INT8)
        low, high = (g.slice(steps, 3, first, step=2) + limit for first in (0, 1))
        return g.cast(low + 16 * high, UINT8)

    def decode(self, g: OnnxBuilder, stored: Value, like: Value) -> Value:
        if self.scale is None:
            return stored
        steps = g.cast(stored, FLOAT)
        if self.bits == 4:
            high = g.Floor(steps / 16)
            steps = g.Reshape(g.stack([steps - 16 * high, high], 4), [0, 0, 0, like.size(3)]) - 8
        return g.cast(steps * self.scale, like.dtype)
