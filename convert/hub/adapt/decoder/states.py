"""The caches of all layers, packed into two states of the shape [layers, heads, tokens, width]."""

import math
from collections.abc import Sequence

import numpy as np

from convert.hub.adapt.decoder.roles import Cache
from convert.hub.interface import Port
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value

NAMES = ("key_cache", "value_cache")  # with three states, an iPhone's Neural Engine is reported to fail
_WIDTH_STEP = 32  # a state of another width is reported to fail on the Neural Engine


class _Entry:
    """One cache as [1, heads, tokens, width]. `shape` is its own, with any size at `axis`."""

    def __init__(self, shape: Sequence[int], axis: int) -> None:
        self.axis, self.others = axis, [size for other, size in enumerate(shape) if other != axis]
        self.heads, self.width = math.prod(self.others[:-1]), self.others[-1]

    def packed(self, g: OnnxBuilder, x: Value) -> Value:
        return g.Reshape(g.move_axis(x, self.axis, -2), [1, self.heads, -1, self.width])

    def unpacked(self, g: OnnxBuilder, layer: Value) -> Value:
        own = g.slice(g.slice(layer, 1, 0, self.heads), 3, 0, self.width)
        return g.move_axis(g.Reshape(own, [*self.others[:-1], -1, self.width]), -2, self.axis)


class State:
    """It holds `caches`, whose shapes are `shapes`."""

    def __init__(
        self, g: OnnxBuilder, name: str, caches: Sequence[Cache], shapes: Sequence[Sequence[int]], capacity: int
    ) -> None:
        self._g, self.caches = g, caches
        self._entries = {cache: _Entry(shape, cache.axis) for cache, shape in zip(caches, shapes, strict=True)}
        heads = max(entry.heads for entry in self._entries.values())
        width = math.ceil(max(entry.width for entry in self._entries.values()) / _WIDTH_STEP) * _WIDTH_STEP
        sizes = (len(caches), heads, capacity, width)
        self.port = Port(name, FLOAT, sizes, role="state", stored_type=np.dtype(np.float16))
        self.before = g.variable(FLOAT, sizes, name)
        self._written: dict[Cache, Value] = {}

    def _layer(self, cache: Cache) -> Value:
        index = self.caches.index(cache)
        return self._g.slice(self.before, 0, index, index + 1)

    def read(self, cache: Cache) -> Value:
        return self._entries[cache].unpacked(self._g, self._layer(cache))

    def append(self, cache: Cache, entries: Value, position: Value) -> Value:
        """Returns the whole cache, with `entries` from `position` on."""
        g, entry = self._g, self._entries[cache]
        update = entry.packed(g, g.cast(entries, FLOAT))
        update = g.pad(update, {axis: (0, self.before.size(axis) - update.size(axis)) for axis in (1, 3)})
        self._written[cache] = g.TensorScatter(self._layer(cache), update, position, axis=2)
        return g.cast(entry.unpacked(g, self._written[cache]), entries.dtype)

    def after(self) -> Value:
        return self._g.Concat(*(self._written[cache] for cache in self.caches), axis=0)
