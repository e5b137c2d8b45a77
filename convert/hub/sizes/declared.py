"""The default shapes and the bounds that a Core ML target declares. Core ML loads a model at its default shapes."""

from dataclasses import replace

from convert.hub.interface import Bounds, Port
from convert.hub.model import Imported
from convert.hub.sizes.relations import Relations, Wish
from translators.ir.dims import is_static

_USUAL = Wish(sizes=[64])


def declare_sizes(model: Imported, largest: int | None = None) -> list[tuple[int, ...]]:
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
    model.inputs = [_bounded(port, shapes[port.name], bounds.get(port.name, {}), largest) for port in ports]
    return [shapes[port.name] for port in ports]


def _bounded(port: Port, default: tuple[int, ...], derived: dict[int, Bounds], largest: int | None) -> Port:
    bounds = {}
    for axis, (low, high) in derived.items():
        given_low, given_high = port.bounds.get(axis, (None, None))
        is_usable = high is not None and default[axis] <= high <= max(largest or high, default[axis])
        bounds[axis] = (
            min(low, default[axis]) if given_low is None else given_low,
            given_high or (high if is_usable else None),
        )
    return replace(port, bounds={**port.bounds, **bounds})
