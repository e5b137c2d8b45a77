"""Sizes to try for a model's dynamic dimensions."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from convert.hub.adapt.shapes import read_shapes
from convert.hub.interface import Port, shape_flag
from convert.hub.outline import Feature
from convert.options.declared import Options
from registry import ConversionError

Shapes = dict[str, tuple[int, ...]]

_USUAL_SIZES = (32, 64, 16, 8, 128, 224, 256, 4, 2, 512, 1024, 3, 28, 96, 112, 299, 384, 416, 640, 4096, 16000, 1)


@dataclass(frozen=True)
class Axis:
    key: Hashable  # dimensions with one name are given one size
    low: int = 1
    high: int | None = None
    is_batch: bool = False

    def nearest(self, size: int) -> int:
        return max(self.low, size if self.high is None else min(size, self.high))


@dataclass(frozen=True)
class Space:
    """The shapes that one input may have."""

    axes: tuple[Axis, ...]
    choices: tuple[tuple[int, ...], ...] = ()
    is_known: bool = True


def _bounds(size: int | str) -> tuple[int, int | None]:
    if isinstance(size, int):
        return (size, size) if size else (1, None)  # some exporters write 0 for any size
    found = re.fullmatch(r"(\d+):(\d*)", size)
    return (max(1, int(found[1])), int(found[2]) if found[2] else None) if found else (1, None)


def limits_of(port: Port) -> Feature:
    ranges = {axis: f"{low}:{high or ''}" for axis, (low, high) in port.bounds.items()}
    shape = port.sizes and tuple(ranges.get(axis, size) for axis, size in enumerate(port.sizes))
    return Feature(port.name, port.dtype.name, shape, port.listed)


def given_limits(options: Options, port: Port) -> list[Feature]:
    """What `input_shapes` says of the port, if anything."""
    given = read_shapes(options.input_shapes).get(port.name)
    return [limits_of(given.on(replace(port, sizes=given.sizes)))] if given else []


def space_of(port: Port, declared: Sequence[Feature]) -> Space:
    """The port's shapes that all of `declared` allow. Shapes of different ranks are lined up from the right."""
    if port.dtype.names:
        return Space(())
    shapes = [shape for shape in (port.sizes, *(feature.shape for feature in declared)) if shape is not None]
    if not shapes:
        return Space((), is_known=port.dtype.kind == "O")
    axes, rank = [], len(shapes[0])
    for axis, size in enumerate(shapes[0]):
        bounds = [_bounds(shape[axis - rank]) for shape in shapes if rank - axis <= len(shape)]
        low, high = max(low for low, _ in bounds), min((high for _, high in bounds if high is not None), default=None)
        if isinstance(size, int) and size:
            low = high = size
        elif any(0 < len(shape) < rank - axis for shape in shapes):
            low = high = 1 if port.sizes is None else low
        key = size if str(size).isidentifier() else (port.name, axis)
        axes.append(Axis(key, low, high, is_batch=axis == 0 and rank > 1))
    listed = next((feature.allowed_shapes for feature in declared if feature.allowed_shapes), ())
    return Space(tuple(axes), tuple(((1,) * rank + shape)[-rank:] for shape in listed if rank))


def candidates(spaces: Mapping[str, Space], is_second: bool) -> Iterator[Shapes]:
    """From the likeliest. A second size has a larger batch, and unequal sizes that would show swapped axes."""
    for name in (name for name, space in spaces.items() if not space.is_known):
        raise ConversionError(f"input {name!r} has no shape; give it one with {shape_flag(name)}")
    axes = [axis for space in spaces.values() for axis in space.axes]
    pins = {axis.key: axis.low for axis in axes if axis.low == axis.high}
    keys = list(dict.fromkeys(axis.key for axis in axes if axis.key not in pins and not axis.is_batch))
    lasts = {space.axes[-1].key for space in spaces.values() if space.axes}
    unnamed = {key for key in keys if not isinstance(key, str) and key not in lasts}  # such as a state's batch

    def plans() -> Iterator[dict[Hashable, int]]:
        for size in _USUAL_SIZES[is_second:]:
            for batch in (3, 1) if is_second else (1,):
                even = {axis.key: batch if axis.is_batch else size for axis in reversed(axes)}
                yield from [even | dict.fromkeys(keys[1::2], max(1, size // 2))] if is_second else []
                yield from (even, even | dict.fromkeys(unnamed, batch))
        yield from ({axis.key: size for axis in axes} for size in _USUAL_SIZES)

    seen = []
    for plan in plans():
        chosen = plan | pins
        shapes = {
            name: space.choices[-is_second] if space.choices else tuple(a.nearest(chosen[a.key]) for a in space.axes)
            for name, space in spaces.items()
        }
        if shapes not in seen:
            seen.append(shapes)
            yield shapes
