"""Random arrays that suit an input."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from convert.running.inputs.uses import Column, Uses
from convert.running.inputs.wanted import Wanted
from registry import Array
from translators.ir.graph import is_integer

_USUAL_INTEGERS = {"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}
_MOST_KEYS = 32
_UNUSUAL_SHARE = 0.3


@dataclass(frozen=True)
class Style:
    integers: tuple[int, int] | None = None  # or else whatever the input's use suggests
    floats: tuple[float, float] | None = None  # uniform, or else normal
    mean: float = 0.0
    deviation: float = 1.0
    with_special: bool = False  # some values are missing, or are others that the model tests for
    with_unknown: bool = False  # some categories are not the model's


class Drawer:
    """Draws for one input. Its categories come in turn, so that few draws show them all."""

    def __init__(self, random: np.random.Generator, wanted: Wanted, uses: Uses) -> None:
        self._random, self._wanted, self.uses = random, wanted, uses
        self._port = wanted.port
        self._turns: dict[int | None, Iterator[Any]] = {
            place: itertools.cycle(random.permutation(np.array(list(column.categories), object)))
            for place, column in uses.columns.items()
            if column.categories
        }
        special = [value for column in uses.columns.values() for value in column.special if math.isfinite(value)]
        self._switches = itertools.cycle([True, False] if self._port.dtype == bool else special)
        self._is_switch = self._port.dtype == bool or (bool(special) and not uses.table_size)

    def draw(self, style: Style, shape: tuple[int, ...]) -> Array:
        port, image = self._port, self._wanted.image
        if port.default is not None:
            return np.full(shape, port.default, port.dtype)
        if port.dtype.names:
            return self._dictionary()
        if image:
            pixels = self._random.integers(0, 256, image.decode(np.zeros(shape)).shape)
            return image.encode(pixels).reshape(shape).astype(port.dtype)
        values = np.array(self._values(style, shape))
        for place, column in self.uses.columns.items():
            if place is None or (shape and place < shape[-1]):
                where = (...,) if place is None else (..., place)
                values[where] = self._for_column(style, place, column, values[where])
        if values.dtype.kind == "f" and port.dtype.kind == "f":
            values = values.astype(np.float32)  # so that a float64 source and its float32 target get the same numbers
        return values.astype(port.dtype)

    def _dictionary(self) -> Array:
        known = self.uses.columns[None].categories
        keys = itertools.islice(self._turns.get(None, ()), min(_MOST_KEYS, len(known) // 2 + 1))
        return np.array({key: float(self._random.integers(1, 5)) for key in keys}, object)

    def _values(self, style: Style, shape: tuple[int, ...]) -> Array:
        random, port = self._random, self._port
        if port.dtype.kind == "O":
            return np.array(random.choice(["a", "b"], shape), object)
        if "mask" in port.name.lower() and shape and shape[-1] and not self.uses.table_size:  # ones, and then padding
            is_token = np.arange(shape[-1]) <= random.integers(shape[-1] // 2, shape[-1])
            return np.broadcast_to(is_token, shape).astype(float)
        if port.dtype == bool or is_integer(port.dtype) or self.uses.table_size:
            return self._integers(style, shape)
        if style.floats:
            return np.asarray(random.uniform(*style.floats, shape))
        return np.asarray(random.normal(style.mean, style.deviation, shape))

    def _integers(self, style: Style, shape: tuple[int, ...]) -> Array:
        size = self.uses.table_size
        if style.integers:
            values = self._random.integers(*style.integers, shape)
            return values % size if size else values
        if self._is_switch and math.prod(shape) == 1:  # such as a sample rate
            return np.full(shape, int(next(self._switches)))
        low, high = (0, size) if size else _USUAL_INTEGERS.get(self._port.dtype.name, (1, 8))
        return self._random.integers(low, high, shape)

    def _for_column(self, style: Style, place: int | None, column: Column, values: Array) -> Array:
        random = self._random
        is_float = self._port.dtype.kind == "f"
        may_move = not (self.uses.table_size or values.dtype == object or style.floats)  # to where the model looks
        is_unusual = random.random(values.shape) < _UNUSUAL_SHARE
        if column.categories and (not style.integers or values.dtype == object):
            drawn = list(itertools.islice(self._turns[place], values.size))
            values = np.array(drawn, values.dtype).reshape(values.shape)
            if style.with_unknown:
                values = np.where(is_unusual, _unknown(column), values)
        elif may_move and column.thresholds:  # on either side of one, so that all branches are taken
            spread = np.ptp(column.thresholds) / len(set(column.thresholds)) or abs(column.thresholds[0]) or 1
            near = random.choice(column.thresholds, values.shape) + spread * random.standard_normal(values.shape)
            values = near if is_float else np.round(near)
        elif may_move and column.usual and is_float:
            mean, deviation = column.usual
            values = mean + deviation * values
        special = [value for value in column.special if is_float or math.isfinite(value)]
        if style.with_special and special and values.dtype != object:
            values = np.where(is_unusual, random.choice(special, values.shape), values)
        return values


def _unknown(column: Column) -> Any:
    last = max(column.categories)
    return f"{last}?" if isinstance(last, str) else last + 1
