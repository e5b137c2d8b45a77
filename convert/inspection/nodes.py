"""A model's nodes, with the types and symbolic shapes that our reader infers."""

from collections.abc import Sequence
from dataclasses import dataclass

from convert.hub.model import Imported
from convert.hub.outline import Feature
from convert.running.model_file import Reading
from translators.ir.dims import Dim, Symbol, Unknown
from translators.ir.graph import Graph, present
from translators.ir.lineage import reads


@dataclass(frozen=True)
class GraphNode:
    """A node of the main graph. `inputs` include what its subgraphs read from there."""

    name: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[Feature, ...]


class _SizeNames:
    """An input's dynamic size keeps its name. Any other gets a number, so that equal ones can be seen to be equal."""

    def __init__(self, model: Imported | None) -> None:
        self._names: dict[int, str] = {}
        self._unnamed = 0
        for value, port in zip(model.graph.inputs, model.inputs, strict=True) if model else ():
            for dim, size in zip(value.known_shape or (), port.sizes or (), strict=False):
                if isinstance(dim, Symbol) and isinstance(size, str) and size:
                    self._names[dim.unknowns[0][0]] = size

    def of(self, shape: Sequence[Dim]) -> tuple[int | str, ...]:
        return tuple(dim if isinstance(dim, int) else self._product(dim) for dim in shape)

    def _product(self, dim: Symbol) -> str:
        return "*".join([*[str(dim.factor)] * (dim.factor != 1), *map(self._name, dim.unknowns)])

    def _name(self, serials: Unknown) -> str:
        for serial in serials:
            if serial not in self._names:
                self._unnamed += 1
                self._names[serial] = f"?{self._unnamed}"
        names = list(dict.fromkeys(self._names[serial] for serial in serials))
        return names[0] if len(names) == 1 else f"max({','.join(names)})"  # sizes that broadcast


def list_nodes(graph: Graph[str], reading: Reading | None) -> tuple[GraphNode, ...]:
    """Without a reading, as when an input's shape is missing, no type or shape is known."""
    sizes, values = _SizeNames(reading.imported if reading else None), reading.tensors if reading else {}
    known = {*graph.inputs, *graph.constants, *(name for node in graph.nodes for name in node.outputs)}

    def tensor(name: str) -> Feature:
        value = values.get(name)
        if value is None or value.guessed:
            return Feature(name, "unknown", None)
        shape = None if value.known_shape is None else sizes.of(value.known_shape)
        return Feature(name, "string" if value.dtype.kind == "O" else value.dtype.name, shape)

    nodes = []
    for node in graph.nodes:
        inputs = present(node.inputs)
        captured = dict.fromkeys(name for name in reads(node) if name in known and name not in inputs)
        operator, name = node.origin
        nodes.append(GraphNode(name, operator, (*inputs, *captured), tuple(map(tensor, present(node.outputs)))))
    return tuple(nodes)
