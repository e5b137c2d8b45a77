"""Input shapes with ranges, and lists of allowed shapes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from convert.hub.interface import Bounds, Port, Sizes, check_input_shapes
from registry import ConversionError

_RANGE = re.compile(r"(\d{1,9})?:(\d{1,9})?")


@dataclass(frozen=True)
class GivenShape:
    sizes: Sizes  # with a name for each dimension that varies
    bounds: Mapping[int, Bounds] = field(default_factory=dict)
    listed: tuple[tuple[int, ...], ...] = ()

    def named(self, name: str) -> Sizes:
        """The sizes for the input `name`. A source's own dynamic dimension may have no name, or any text as one."""
        pairs = enumerate(self.sizes)
        return tuple(size if isinstance(size, int) or size.isidentifier() else _symbol(name, i) for i, size in pairs)

    def on(self, port: Port) -> Port:
        return replace(port, bounds=self.bounds, listed=self.listed)


def read_shapes(input_shapes: Any) -> dict[str, GivenShape]:
    if not isinstance(input_shapes, Mapping | None):
        raise ConversionError("input_shapes must map input names to shapes")
    shapes = {}
    for name, given in (input_shapes or {}).items():
        if not _is_sequence(given):
            raise ConversionError(f"the shape of {name!r} must be a sequence of sizes, not {given!r}")
        entries = list(given)
        is_list = bool(entries) and all(_is_sequence(entry) and not isinstance(entry, range) for entry in entries)
        shapes[name] = _listed(name, entries) if is_list else _ranged(name, entries)
    return shapes


def _is_sequence(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) > 0


def _symbol(name: str, axis: int) -> str:
    return re.sub(r"\W|^(?=\d)", "_", f"{name}_{axis}", flags=re.ASCII)


def _ranged(name: str, entries: Sequence[Any]) -> GivenShape:
    sizes, bounds = list(entries), dict[int, Bounds]()
    for axis, entry in enumerate(entries):
        if isinstance(entry, range) and entry.step == 1:
            entry = f"{entry.start}:{entry.stop - 1}"
        if _is_sequence(entry):
            raise ConversionError(f"the shape of {name!r} has the size {entry!r}; write a range as '1:512'")
        if isinstance(entry, str) and (ends := _RANGE.fullmatch(entry)):
            low, high = int(ends[1] or 1), int(ends[2]) if ends[2] else None
            if not 1 <= low <= (low if high is None else high):
                raise ConversionError(f"the shape of {name!r} has the range {entry}; it must rise, from 1 or more")
            sizes[axis] = low if low == high else _symbol(name, axis)
            bounds |= {} if low == high else {axis: (low, high)}
    return GivenShape(check_input_shapes({name: sizes}, [name])[name], bounds)


def _listed(name: str, entries: Sequence[Any]) -> GivenShape:
    given = [_ranged(name, list(entry)) for entry in entries]
    if len(given) == 1:
        return given[0]
    shapes = [tuple(size for size in shape.sizes if isinstance(size, int)) for shape in given]
    if len({len(shape) for shape in (*shapes, *(shape.sizes for shape in given))}) > 1:
        raise ConversionError(f"the shapes listed for {name!r} must have one rank, and only numbers as sizes")
    columns = enumerate(zip(*shapes, strict=True))
    sizes = tuple(column[0] if len(set(column)) == 1 else _symbol(name, axis) for axis, column in columns)
    return GivenShape(sizes, listed=tuple(shapes) if len(set(shapes)) > 1 else ())


def nearest_allowed(port: Port, shape: Sequence[Any]) -> tuple[int, ...]:
    if port.listed:
        return port.listed[0]
    limits = (port.bounds.get(axis, (1, None)) for axis in range(len(shape)))
    return tuple(min(max(size, low), high or 2**31) for size, (low, high) in zip(shape, limits, strict=True))


def listed_trials(ports: Sequence[Port]) -> list[dict[str, Sizes]]:
    """Lists of several inputs pair by position."""
    lists = {port.name: port.listed for port in ports if port.listed}
    if len(set(map(len, lists.values()))) > 1:
        counts = " and ".join(f"{len(shapes)} for {name!r}" for name, shapes in lists.items())
        raise ConversionError(f"lists of shapes pair by position, so they must be equally long: there are {counts}")
    return [dict(zip(lists, shapes, strict=True)) for shapes in zip(*lists.values(), strict=True)]


def range_trials(ports: Sequence[Port]) -> list[dict[str, Sizes]]:
    """All ranges at their low ends, then at their high ends."""

    def at(port: Port, end: int) -> Sizes:
        return tuple(port.bounds.get(axis, (None, None))[end] or size for axis, size in enumerate(port.sizes or ()))

    ranged = [port for port in ports if port.bounds]
    return [{port.name: at(port, end) for port in ranged} for end in (0, 1) if ranged]
