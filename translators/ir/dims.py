"""Dimensions that are only known at run time, and the arithmetic that is sound on them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Unknown = tuple[int, ...]  # a serial number; or several, for the size to which those broadcast

_MOST_BROADCAST = 8

_serials = itertools.count()


@dataclass(frozen=True, slots=True)
class Symbol:
    """A positive factor times some unknown sizes. Equal symbols are equal in every run; unequal ones may be too."""

    factor: int
    unknowns: tuple[Unknown, ...]

    def __repr__(self) -> str:
        return "?"


Dim = int | Symbol
Shape = tuple[Dim, ...]


def unknown() -> Symbol:
    return Symbol(1, ((next(_serials),),))


def unknown_shape(rank: int) -> Shape:
    return tuple(unknown() for _ in range(rank))


def is_newer(symbol: Symbol, mark: Symbol) -> bool:
    """Whether it holds an unknown size that was made after `mark`."""
    return max(map(max, symbol.unknowns)) > mark.unknowns[0][0]


def is_static(dims: Iterable[object]) -> bool:
    for dim in dims:  # noqa: SIM110 (`all` takes three times as long, and this is called very often)
        if not isinstance(dim, int):
            return False
    return True


def is_absurd(sizes: Iterable[int]) -> bool:
    """Whether no memory could hold that shape. NumPy refuses it even if one size is 0."""
    return math.prod(size for size in sizes if size) >= 2**56


def _parts(dim: Dim) -> tuple[int, tuple[Unknown, ...]]:
    return (dim, ()) if isinstance(dim, int) else (dim.factor, dim.unknowns)


def _join(factor: int, unknowns: Iterable[Unknown]) -> Dim:
    ordered = tuple(sorted(unknowns))
    return Symbol(factor, ordered) if ordered and factor else factor


def product(dims: Iterable[Dim]) -> Dim:
    sizes: list[Any] = list(dims)
    if is_static(sizes):
        return math.prod(sizes)
    parts = [_parts(dim) for dim in sizes]
    return _join(math.prod(factor for factor, _ in parts), (name for _, names in parts for name in names))


def quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """The quotient, where the division is exact in every run."""
    top_factor, top_unknowns = _parts(dividend)
    bottom_factor, bottom_unknowns = _parts(divisor)
    if bottom_factor <= 0 or top_factor % bottom_factor:
        return None
    above, below = Counter(top_unknowns), Counter(bottom_unknowns)
    if below - above:  # the divisor has an unknown that does not cancel
        return None
    return _join(top_factor // bottom_factor, (above - below).elements())


def broadcast(a: Dim | None, b: Dim | None) -> Dim | None:
    """The size to which two sizes broadcast, or None where that cannot be told.

    Either of two symbols may be 1 at run time, so the result is a third symbol. The same two always give the same one.
    """
    if a == 1:
        return b
    if b == 1 or a == b or isinstance(a, int):
        return a
    if isinstance(b, int):
        return b
    if a is None or b is None:
        return None
    if any(dim.factor != 1 or len(dim.unknowns) != 1 for dim in (a, b)):
        return None
    serials = tuple(sorted({*a.unknowns[0], *b.unknowns[0]}))
    return Symbol(1, (serials,)) if len(serials) <= _MOST_BROADCAST else None


def common_shape(first: Shape | None, second: Shape | None) -> Shape | None:
    """What is known of a tensor that has either shape."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else unknown() for a, b in zip(first, second, strict=True))
