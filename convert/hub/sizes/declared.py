"""The default shapes and the bounds that a Core ML target declares. Core ML loads a model at its default shapes."""

from collections.abc import Callable
from dataclasses import replace

from convert.hub.interface import Bounds, Port
from convert.hub.model import Imported
from translators.ir.dims import is_static

Shape = tuple[int, ...]
Warn = Callable[[str], None]


def declare_sizes(model: Imported, warn: Warn, largest: int | None = None) -> list[Shape]:
    """Gives the inputs the bounds that the graph sets, and returns their default shapes. Call it before lowering.

    What the source or the caller declares is kept, if the model loads with it. A bound above `largest` is left open.
    """
    ports = model.inputs
    if any(port.listed for port in ports) or all(is_static(port.sizes or ()) for port in ports):
        return [port.listed[0] if port.listed else tuple(map(int, port.sizes or ())) for port in ports]
    from convert.hub.sizes.relations import USUAL, Relations  # fixed sizes need none of it

    relations = Relations(ports, model.graph)
    own = {port.name: port.default_shape or port.sizes or () for port in ports}
    shapes = own if all(map(is_static, own.values())) else relations.shapes(USUAL)
    derived, least = relations.bounds(), relations.least_to_load()
    model.inputs, defaults = [], []
    for port in ports:
        default = tuple(max(int(size), least.get((port.name, i), 1)) for i, size in enumerate(shapes[port.name]))
        bounds = dict(port.bounds)
        for axis, ends in derived.get(port.name, {}).items():
            low, high = _usable(ends, default[axis], largest)
            if port.bounds.get(axis, (1, None)) != (1, None):
                low, given_high = _given(port, axis, least.get((port.name, axis), 1), warn)
                _warn_unless_within(port.name, default, axis, (low, given_high), ends, warn)
                high = given_high or high
            bounds[axis] = low, high
        model.inputs.append(replace(port, bounds=bounds))
        defaults.append(default)
    return defaults


def _usable(derived: Bounds, default: int, largest: int | None) -> Bounds:
    low, high = derived
    is_usable = high is not None and default <= high <= max(largest or high, default)
    return min(low, default), high if is_usable else None


def _given(port: Port, axis: int, least: int, warn: Warn) -> Bounds:
    low, high = port.bounds[axis]
    if low >= least:
        return low, high
    reason = "a top k needs that many when Core ML loads it" if least > 1 else "devices fail on a range from 0"
    warn(f"the range on axis {axis} of {port.name!r} starts at {least}, not {low}: {reason}")
    return least, high


def _warn_unless_within(name: str, default: Shape, axis: int, given: Bounds, derived: Bounds, warn: Warn) -> None:
    (given_low, given_high), (low, high) = given, derived
    if given_high and high and given_high > high:
        beyond = given_high
    elif given_low < low:
        beyond = given_low
    else:
        return
    shape = [*default[:axis], beyond, *default[axis + 1 :]]
    warn(f"the model is not valid with {name!r} at {shape}; narrow the range to {low}:{high or ''}")
