"""The default shapes and the bounds that a Core ML target declares. Core ML loads a model at its default shapes."""

from collections.abc import Callable
from dataclasses import replace

from convert.hub.interface import Bounds, Port
from convert.hub.model import Imported
from convert.hub.sizes.relations import Relations, Wish
from translators.ir.dims import is_static

_USUAL = Wish(sizes=[64])


def declare_sizes(model: Imported, warn: Callable[[str], None], largest: int | None = None) -> list[tuple[int, ...]]:
    """Gives the inputs the bounds that the graph sets, and returns their default shapes. Call it before lowering.

    What the source or the caller declares is kept. An upper bound above `largest` is left open.
    """
    ports = model.inputs
    own = [port.default_shape or port.sizes or () for port in ports]
    if all(map(is_static, own)):
        return [tuple(map(int, shape)) for shape in own]
    if any(port.listed for port in ports):  # the others are fixed
        return [port.listed[0] if port.listed else tuple(map(int, port.sizes or ())) for port in ports]
    relations = Relations(ports, model.graph)
    shapes, bounds = relations.shapes(_USUAL), relations.bounds()
    for port in ports:
        _warn_of_ranges(port, shapes[port.name], bounds.get(port.name, {}), warn)
    model.inputs = [_bounded(port, shapes[port.name], bounds.get(port.name, {}), largest) for port in ports]
    return [shapes[port.name] for port in ports]


def _warn_of_ranges(
    port: Port, default: tuple[int, ...], derived: dict[int, Bounds], warn: Callable[[str], None]
) -> None:
    for axis, (low, high) in derived.items():
        if port.bounds.get(axis, (1, None)) == (1, None):
            continue
        given_low, given_high = port.bounds[axis]
        beyond = given_high if given_high and high and given_high > high else given_low
        if not low <= beyond <= (high or beyond):
            shape = [*default[:axis], beyond, *default[axis + 1 :]]
            warn(f"the model is not valid with {port.name!r} at {shape}; narrow the range to {low}:{high or ''}")


def _bounded(port: Port, default: tuple[int, ...], derived: dict[int, Bounds], largest: int | None) -> Port:
    bounds = {}
    for axis, (low, high) in derived.items():
        is_given = port.bounds.get(axis, (1, None)) != (1, None)
        given_low, given_high = port.bounds[axis] if is_given else (None, None)
        is_usable = high is not None and default[axis] <= high <= max(largest or high, default[axis])
        bounds[axis] = (
            min(low, default[axis]) if given_low is None else given_low,
            given_high or (high if is_usable else None),
        )
    return replace(port, bounds={**port.bounds, **bounds})
