"""One random array that suits an input."""

import math
from dataclasses import dataclass

import numpy as np

from convert.hub.interface import Port
from convert.running.inputs.uses import Uses
from convert.running.inputs.wanted import Wanted
from registry import Array
from translators.ir.graph import is_integer

_USUAL_INTEGERS = {"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}
_MOST_KEYS = 32


@dataclass(frozen=True)
class Range:
    integers: tuple[int, int] | None = None  # or else whatever the input's use suggests
    floats: tuple[float, float] | None = None  # uniform, or else the standard normal


def draw(random: np.random.Generator, wanted: Wanted, uses: Uses, span: Range, shape: tuple[int, ...]) -> Array:
    port = wanted.port
    if port.default is not None:
        return np.full(shape, port.default, port.dtype)
    if port.dtype.names:
        keys = random.permutation(np.array(uses.categories, object))[: min(_MOST_KEYS, len(uses.categories) // 2 + 1)]
        return np.array({key: float(random.integers(1, 5)) for key in keys}, object)
    return np.asarray(_values(random, wanted, uses, span, shape)).astype(port.dtype)


def _values(random: np.random.Generator, wanted: Wanted, uses: Uses, span: Range, shape: tuple[int, ...]) -> Array:
    port = wanted.port
    if wanted.image:
        return wanted.image.encode(random.integers(0, 256, wanted.image.decode(np.zeros(shape)).shape)).reshape(shape)
    if port.dtype.kind == "O" or (uses.categories and not span.integers):
        return random.choice(uses.categories or uses.compared_with or ["a", "b"], shape)
    if "mask" in port.name.lower() and shape and not uses.table_size:  # ones, and then padding
        return np.broadcast_to(np.arange(shape[-1]) <= random.integers(shape[-1] // 2, shape[-1]), shape)
    if port.dtype == bool or is_integer(port.dtype) or uses.table_size or uses.categories:
        return _integers(random, port, uses, span, shape)
    values = np.asarray(random.uniform(*span.floats, shape) if span.floats else random.standard_normal(shape))
    for column, thresholds in uses.thresholds.items():
        if thresholds and shape and column < shape[-1]:  # on either side of one, so that all branches are taken
            spread = np.ptp(thresholds) / len(set(thresholds)) or abs(thresholds[0]) or 1
            values[..., column] = random.choice(thresholds, shape[:-1]) + spread * values[..., column]
    return values.astype(np.float32)  # so that a float64 source and its float32 target are given the same numbers


def _integers(random: np.random.Generator, port: Port, uses: Uses, span: Range, shape: tuple[int, ...]) -> Array:
    if span.integers:
        return random.integers(*span.integers, shape) % (uses.table_size or 2)
    if uses.compared_with and math.prod(shape) == 1 and not uses.table_size:  # a switch, such as a sample rate
        return random.choice(uses.compared_with, shape)
    low, high = (0, uses.table_size) if uses.table_size else _USUAL_INTEGERS.get(port.dtype.name, (1, 8))
    return random.integers(low, high, shape)
