"""The dynamic sizes of a built graph, as people read them."""

from collections.abc import Container, Sequence
from dataclasses import replace

from convert.hub.model import Imported
from convert.hub.outline import Feature
from translators.ir.dims import Dim, Symbol, Unknown
from translators.ir.graph import Value


class SizeNames:
    """An input's dynamic size keeps its name. Any other gets a number, so that equal ones can be seen to be equal."""

    def __init__(self, model: Imported | None) -> None:
        self._names: dict[int, str] = {}
        self._unnamed: set[int] = set()  # the sizes that were given numbers
        if model is None:
            return
        for value, port in zip(model.graph.inputs, model.inputs, strict=True):
            for dim, size in zip(value.known_shape or (), port.sizes or (), strict=False):
                if isinstance(dim, Symbol) and isinstance(size, str) and size:
                    self._names[dim.unknowns[0][0]] = size

    def of(self, shape: Sequence[Dim]) -> tuple[int | str, ...]:
        return tuple(dim if isinstance(dim, int) else self._product(dim) for dim in shape)

    def without_numbers(self, shape: Sequence[Dim]) -> tuple[int | str, ...]:
        """Like `of`, but a size that the inputs' names do not spell out is a plain "?"."""
        return tuple(
            size if isinstance(dim, int) or self._is_named(dim) else "?"
            for dim, size in zip(shape, self.of(shape), strict=True)
        )

    def _is_named(self, dim: Symbol) -> bool:
        serials = [serial for unknown in dim.unknowns for serial in unknown]
        return all(serial not in self._unnamed and self._names[serial] != "?" for serial in serials)

    def _product(self, dim: Symbol) -> str:
        names = "*".join(map(self._name, dim.unknowns))
        return names if dim.factor == 1 else f"{dim.factor}*{names}"

    def _name(self, serials: Unknown) -> str:
        for serial in serials:
            if serial not in self._names:
                self._unnamed.add(serial)
                self._names[serial] = f"?{len(self._unnamed)}"
        names = list(dict.fromkeys(self._names[serial] for serial in serials))
        return names[0] if len(names) == 1 else f"max({','.join(names)})"  # sizes that broadcast


def with_known_shapes(outputs: Sequence[Feature], open_outputs: Container[str], model: Imported) -> tuple[Feature, ...]:
    """Gives the outputs whose shapes a file leaves open what the graph knows of them. A file lists no state as one."""
    values = [y for port, y in zip(model.outputs, model.graph.outputs, strict=True) if port.role != "state"]
    if len(values) != len(outputs):
        return tuple(outputs)
    names = SizeNames(model)

    def completed(feature: Feature, y: Value) -> Feature:
        if feature.name not in open_outputs or y.known_shape is None or y.guessed:
            return feature
        return replace(feature, shape=names.without_numbers(y.shape or (1,)))

    return tuple(map(completed, outputs, values))
