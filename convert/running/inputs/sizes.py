"""Sizes to try for a model's dynamic dimensions."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from convert.hub.adapt.dims import shape_of
from convert.hub.interface import Bounds, Port, Sizes, shape_flag
from convert.hub.model import Imported
from convert.hub.outline import Feature
from convert.hub.sizes.relations import Relations, Wish
from convert.options.declared import Options
from registry import ConversionError
from translators.ir.graph import FLOAT

Shapes = dict[str, tuple[int, ...]]

_USUAL_SIZES = (32, 64, 16, 8, 128, 224, 256, 4, 2, 512, 1024, 3, 28, 96, 112, 299, 384, 416, 640, 4096, 16000, 1)
_MOST_ELEMENTS = 1 << 22  # of a later guess: a size that suits sound is far too large for a picture


@dataclass(frozen=True)
class Axis:
    name: str  # may be empty
    low: int = 1
    high: int | None = None

    def nearest(self, size: int) -> int:
        return max(self.low, size if self.high is None else min(size, self.high))


@dataclass(frozen=True)
class Space:
    """The shapes that one input may have."""

    axes: tuple[Axis, ...]
    choices: tuple[tuple[int, ...], ...] = ()
    is_known: bool = True

    def limits(self, is_second: bool) -> dict[int, Bounds]:
        """Returns each axis's bounds. A list of shapes pins them to its first, or for a second size to its last."""
        if self.choices:
            return {number: (size, size) for number, size in enumerate(self.choices[-1 if is_second else 0])}
        return {number: (axis.low, axis.high and max(axis.low, axis.high)) for number, axis in enumerate(self.axes)}


def _bounds(size: int | str) -> tuple[int, int | None]:
    if isinstance(size, int):
        return (size, size) if size else (1, None)  # some exporters write 0 for any size
    found = re.fullmatch(r"(\d+):(\d*)", size)
    if not found:
        return 1, None
    low, high = found.groups()
    return max(1, int(low)), int(high) if high else None


def limits_of(port: Port) -> Feature:
    ranges = {axis: f"{low}:{high or ''}" for axis, (low, high) in port.bounds.items()}
    shape = port.sizes and tuple(ranges.get(axis, size) for axis, size in enumerate(port.sizes))
    return Feature(port.name, port.dtype.name, shape, port.listed)


def given_limits(options: Options, port: Port) -> list[Feature]:
    """What `input_shapes` and `dims` say of the port, if anything."""
    given = shape_of(port, options)
    return [limits_of(given.on(replace(port, sizes=given.sizes)))] if given else []


def space_of(port: Port, declared: Sequence[Feature]) -> Space:
    """The port's shapes that all of `declared` allow. Shapes of different ranks are lined up from the right."""
    if port.dtype.names:
        return Space(())
    shapes = [shape for shape in (port.sizes, *(feature.shape for feature in declared)) if shape is not None]
    if not shapes:
        return Space((), is_known=port.dtype.kind == "O")
    rank = len(shapes[0])
    axes = []
    for axis, size in enumerate(shapes[0]):
        bounds = [_bounds(shape[axis - rank]) for shape in shapes if rank - axis <= len(shape)]
        low = max(low for low, _ in bounds)
        high = min((high for _, high in bounds if high is not None), default=None)
        if isinstance(size, int) and size:
            low = high = size
        elif any(0 < len(shape) < rank - axis for shape in shapes):
            low = high = 1 if port.sizes is None else low
        axes.append(Axis(size if isinstance(size, str) else "", low, high))
    listed = next((feature.allowed_shapes for feature in declared if feature.allowed_shapes), ())
    return Space(tuple(axes), tuple(((1,) * rank + shape)[-rank:] for shape in listed if rank))


def candidates(spaces: Mapping[str, Space], is_second: bool, model: Imported | None = None) -> Iterator[Shapes]:
    """Small shapes that suit what `model` and the names ask. Later ones are for needs that only a run can show.

    A second size has a larger batch, and unequal sizes that would show swapped axes.
    """
    if unknown := [name for name, space in spaces.items() if not space.is_known]:
        raise ConversionError(f"input {unknown[0]!r} has no shape; give it one with {shape_flag(unknown[0])}")
    limits = {name: space.limits(is_second) for name, space in spaces.items()}
    by_names = Relations([Port(name, FLOAT, _sizes(spaces[name]), bounds=limits[name]) for name in spaces], None)
    relations = by_names
    if model and _has_the_inputs(model, spaces):
        ports = [replace(port.without_limits(), bounds=limits[port.name]) for port in model.inputs]
        relations = Relations(ports, model.graph)
    seen: list[Shapes] = []
    for wish in _wishes(is_second):
        try:
            found = relations.shapes(wish)
        except ConversionError:  # the runtime has the last word, and its message is the one to report
            relations = by_names
            found = relations.shapes(wish)
        shapes = {name: found[name] for name in spaces}
        is_too_large = bool(seen) and sum(map(math.prod, shapes.values())) > _MOST_ELEMENTS
        if shapes not in seen and not is_too_large:
            seen.append(shapes)
            yield shapes


def _sizes(space: Space) -> Sizes:
    return tuple(axis.low if axis.low == axis.high and not axis.name else axis.name for axis in space.axes)


def _has_the_inputs(model: Imported, spaces: Mapping[str, Space]) -> bool:
    """A runtime may take other inputs than our reader, such as a Core ML array without its batch."""
    ranks = {port.name: len(port.sizes or ()) for port in model.inputs}
    return ranks == {name: len(space.axes) for name, space in spaces.items()}


def _wishes(is_second: bool) -> Iterator[Wish]:
    sizes, batches = (_USUAL_SIZES[1:], [3, 1]) if is_second else (_USUAL_SIZES, [1])
    for size in sizes:
        for batch in batches:
            if is_second:
                yield Wish([size, max(1, size // 2)], batch)
            yield Wish([size], batch)
            yield Wish([size], batch, inner_axes_are_batches=True)
    yield from (Wish([size], batch=size) for size in _USUAL_SIZES)
