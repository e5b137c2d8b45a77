"""Sizes for dynamic dimensions at which a model is valid. Core ML loads a flexible model at these first."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from convert.hub.adapt.shapes import nearest_allowed
from convert.hub.interface import InputShapes, Port, shape_flag
from convert.hub.model import Imported, Load
from registry import ConversionError, Fault, Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static

_USUAL_SIZES = (64, 32, 16, 8, 4, 2, 1, 128, 224, 256, 512, 1024, 3, 28, 96, 112, 299, 384, 416, 640, 4096, 16000)
_LARGEST_TRIED = 1024
_MOST_NODE_VISITS = 100_000  # bounds the search to some seconds


def default_shapes(load: Load, model: Imported, emptied: int) -> list[tuple[int, ...]]:
    """Within the ports' ranges and lists. The source's own come first."""
    own = [port.default_shape or port.sizes or () for port in model.inputs]
    if all(map(is_static, own)):
        return [tuple(map(int, shape)) for shape in own]
    ports = {port.name: port for port in model.inputs}
    if any(port.listed for port in model.inputs):  # the others are fixed
        return [nearest_allowed(port, port.sizes or ()) for port in model.inputs]

    def load_within(g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported:
        return load(g, {name: nearest_allowed(ports[name], shape) for name, shape in (input_shapes or {}).items()})

    found = _find_default_shapes(load_within, model, emptied)
    return [nearest_allowed(port, shape) for port, shape in zip(model.inputs, found, strict=True)]


def _find_default_shapes(
    load: Callable[[OnnxBuilder, InputShapes], Imported], model: Imported, emptied: int
) -> list[tuple[int, ...]]:
    """`emptied` is how many empty tensors the model has at any size. A size that adds to them is too small."""
    ports = model.inputs
    groups = _groups(ports)
    if not groups:
        return [_shape(port, {}) for port in ports]
    tries = max(len(_USUAL_SIZES), _MOST_NODE_VISITS // (1 + sum(1 for _ in model.source_graph.all_nodes())))
    first_problem, usable = None, None
    for sizes in itertools.islice(_candidates(groups), tries):
        shapes = [_shape(port, sizes) for port in ports]
        g = OnnxBuilder()
        graph = load(g, {port.name: shape for port, shape in zip(ports, shapes, strict=True)}).graph
        problems = (
            f"{node.origin[1]!r}: {node.problem}"
            for node in graph.all_nodes()
            if isinstance(node.problem, Invalid | Fault)
        )
        problem = next(problems, "a tensor is empty" if g.emptied > emptied else None)
        if problem is None and not g.failing_branches:
            return shapes
        usable = usable or (shapes if problem is None else None)  # some models have no size that suits all branches
        first_problem = first_problem or f"at {[list(shape) for shape in shapes]}, {problem}"
    if usable:
        return usable
    flags = " ".join(shape_flag(port.name) for port in ports if any(isinstance(size, str) for size in port.sizes or ()))
    raise ConversionError(f"no input size was found at which the model is valid ({first_problem}); give one: {flags}")


def _key(port: Port, axis: int) -> Hashable:
    """Dimensions with one name are given one size."""
    name = (port.sizes or ())[axis]
    return name if str(name).isidentifier() else (port.name, axis)


def _shape(port: Port, chosen: Mapping[Hashable, int]) -> tuple[int, ...]:
    return tuple(
        size if isinstance(size, int) else chosen[_key(port, axis)] for axis, size in enumerate(port.sizes or ())
    )


def _groups(ports: Sequence[Port]) -> dict[Hashable, int | None]:
    """Each dynamic dimension with its likely size, if any: what its namesake was pinned to, or 1 for a batch."""
    pins = {
        name: size
        for port in ports
        for name, size in zip(port.declared or (), port.sizes or (), strict=False)
        if isinstance(name, str) and isinstance(size, int)
    }
    groups: dict[Hashable, int | None] = {}
    for port in ports:
        for axis, size in enumerate(port.sizes or ()):
            if isinstance(size, str):
                groups.setdefault(_key(port, axis), pins.get(size, 1 if axis == 0 else None))
    return groups


def _candidates(groups: Mapping[Hashable, int | None]) -> Iterator[dict[Hashable, int]]:
    seen = set()
    for sizes in _guesses(list(groups.values())):
        if sizes not in seen:
            seen.add(sizes)
            yield dict(zip(groups, sizes, strict=True))


def _guesses(likely: Sequence[int | None]) -> Iterator[tuple[int, ...]]:
    """From the likeliest: one size for all open dimensions, then for all, then with one dimension apart."""
    for size in _USUAL_SIZES:
        yield tuple(known or size for known in likely)
    for size in _USUAL_SIZES:
        yield (size,) * len(likely)
    for size in range(1, _LARGEST_TRIED + 1):
        yield tuple(known or size for known in likely)
        for apart in range(len(likely)):
            yield tuple(size if i == apart else known or _USUAL_SIZES[0] for i, known in enumerate(likely))
