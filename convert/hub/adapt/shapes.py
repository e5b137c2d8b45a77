"""Input shapes with ranges, and lists of allowed shapes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from convert.hub.interface import Bounds, Port, Sizes, bad_size, check_input_shapes, is_name
from convert.options.shapes import parse_shape
from registry import ConversionError

_RANGE = re.compile(r"(\d{1,9})?:(\d{1,9})?")


@dataclass(frozen=True)
class GivenShape:
    sizes: Sizes  # with a name for each dimension that varies
    bounds: Mapping[int, Bounds] = field(default_factory=dict)
    listed: tuple[tuple[int, ...], ...] = ()

    def named(self, name: str) -> Sizes:
        """The sizes for the input `name`. A source's own dynamic dimension may have no name."""
        pairs = enumerate(self.sizes)
        return tuple(size if isinstance(size, int) or is_name(size) else _symbol(name, i) for i, size in pairs)

    def on(self, port: Port) -> Port:
        return replace(port, bounds=self.bounds, listed=self.listed)


def read_shapes(input_shapes: Any) -> dict[str, GivenShape]:
    if not isinstance(input_shapes, Mapping | None):
        raise ConversionError("input_shapes must map input names to shapes")
    shapes = {}
    for name, given in (input_shapes or {}).items():
        if isinstance(given, str):
            given = parse_shape(given) or given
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


def read_range(entry: Any, label: str) -> Bounds | None:
    """None if `entry` is not a range. `label` names what has it."""
    if isinstance(entry, range) and entry.step == 1:
        entry = f"{entry.start}:{entry.stop - 1}"
    if not isinstance(entry, str) or not (ends := _RANGE.fullmatch(entry)):
        return None
    low = int(ends[1] or 1)
    high = int(ends[2]) if ends[2] else None
    if low < 1 or (high is not None and high < low):
        raise ConversionError(f"{label} has the range {entry}; it must rise, from 1 or more")
    return low, high


def _ranged(name: str, entries: Sequence[Any]) -> GivenShape:
    sizes = list(entries)
    bounds: dict[int, Bounds] = {}
    for axis, entry in enumerate(entries):
        ends = read_range(entry, f"the shape of {name!r}")
        if ends and ends[0] == ends[1]:
            sizes[axis] = ends[0]
        elif ends:
            sizes[axis] = _symbol(name, axis)
            bounds[axis] = ends
        elif _is_sequence(entry):
            raise ConversionError(f"the shape of {name!r} has the size {entry!r}; write a range as '1:512'")
        elif isinstance(entry, str) and not entry.isidentifier():
            raise bad_size(name, entry)
    return GivenShape(check_input_shapes({name: sizes}, [name])[name], bounds)


def _listed(name: str, entries: Sequence[Any]) -> GivenShape:
    given = [_ranged(name, list(entry)) for entry in entries]
    if len(given) == 1:
        return given[0]
    shapes = [tuple(size for size in shape.sizes if isinstance(size, int)) for shape in given]
    has_one_rank = len({len(shape.sizes) for shape in given}) == 1
    if not has_one_rank or shapes != [shape.sizes for shape in given]:
        raise ConversionError(f"the shapes listed for {name!r} must have one rank, and only numbers as sizes")
    columns = enumerate(zip(*shapes, strict=True))
    sizes = tuple(column[0] if len(set(column)) == 1 else _symbol(name, axis) for axis, column in columns)
    return GivenShape(sizes, listed=tuple(shapes) if len(set(shapes)) > 1 else ())


def listed_trials(ports: Sequence[Port]) -> list[dict[str, Sizes]]:
    """Lists of several inputs pair by position."""
    lists = {port.name: port.listed for port in ports if port.listed}
    if len(set(map(len, lists.values()))) > 1:
        counts = " and ".join(f"{len(shapes)} for {name!r}" for name, shapes in lists.items())
        raise ConversionError(f"lists of shapes pair by position, so they must be equally long: there are {counts}")
    return [dict(zip(lists, shapes, strict=True)) for shapes in zip(*lists.values(), strict=True)]
