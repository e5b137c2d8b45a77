"""A built MXNet graph as NAME-symbol.json and NAME-0000.params."""

import json
import re
import struct
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convert.files import wire
from convert.files.reading import PathLike
from convert.files.staging import staged
from convert.files.wire import Piece, Stored
from convert.formats.mxnet.params import LIST_MAGIC, V2
from convert.formats.mxnet.paths import prefix_of, target_files
from registry import Array, ConversionWarning
from translators.builders.mxnet.builder import Entry
from translators.builders.mxnet.limits import STORED_TYPES
from translators.ir.graph import Graph, Value, present
from translators.ir.names import Names

_VERSION = 10901  # without one, MXNet takes the file for a very old one and changes what some operators mean
_DENSE = 0  # the storage type
_CPU = 1  # the kind of device


class MxnetModel:
    """A converted model. `symbol` is its JSON, and `params` its weights under their `arg:` and `aux:` names."""

    def __init__(self, symbol: str, weights: Mapping[str, Stored]) -> None:
        self.symbol, self._weights = symbol, weights

    @property
    def params(self) -> dict[str, Array]:
        return {name: stored.array.astype(stored.dtype, copy=False) for name, stored in self._weights.items()}

    def save(self, path: PathLike) -> list[Path]:
        """Write NAME-symbol.json and NAME-0000.params, given either. A failure leaves existing files as they were."""
        symbol, params = target_files(Path(path))
        with staged(symbol) as draft:
            draft.write_bytes(self.symbol.encode())
            wire.write(draft.with_name(params.name), _params_pieces(self._weights))
        later = re.compile(re.escape(prefix_of(symbol)) + r"-\d*[1-9]\d*\.params")
        if shadows := sorted(other.name for other in symbol.parent.iterdir() if later.fullmatch(other.name)):
            note = f"{shadows[-1]!r} has a higher epoch than the weights just written, and would be read in their place"
            warnings.warn(f"{note}; move it away, or name {params.name!r} when reading", ConversionWarning, 2)
        return [symbol, params]


def _params_pieces(weights: Mapping[str, Stored]) -> Iterator[Piece]:
    yield struct.pack("<3Q", LIST_MAGIC, 0, len(weights))
    for stored in weights.values():
        shape, code = stored.array.shape, STORED_TYPES.index(stored.dtype)
        yield struct.pack(f"<I2i{len(shape)}q3i", V2, _DENSE, len(shape), *shape, _CPU, 0, code)
        yield stored
    yield struct.pack("<Q", len(weights))
    for name in map(str.encode, weights):
        yield struct.pack("<Q", len(name)) + name


def legal_name(name: str) -> str:
    """JSON spells control characters with escapes that MXNet does not read."""
    return re.sub(r"[\x00-\x1f]", "_", name)


def write_model(graph: Graph[Value], names: Names) -> MxnetModel:
    """`names` has the inputs and the outputs."""
    writer = _SymbolWriter(names)
    document = writer.document(graph, is_main=True)
    lines = ",\n".join(f"    {json.dumps(node, ensure_ascii=False)}" for node in document.pop("nodes"))
    document["attrs"] = {"mxnet_version": ["int", _VERSION]}
    rest = "".join(f',\n  "{key}": {json.dumps(value)}' for key, value in document.items())
    return MxnetModel(f'{{\n  "nodes": [\n{lines}\n  ]{rest}\n}}\n', writer.weights)


class _SymbolWriter:
    def __init__(self, names: Names) -> None:
        self._names = names
        self.weights: dict[str, Stored] = {}

    def document(self, graph: Graph[Value], is_main: bool = False) -> dict[str, Any]:
        nodes: list[dict[str, Any]] = []
        places: dict[Value | None, list[int]] = {}

        def place(x: Value, fallback: str) -> list[int]:
            if x not in places:
                places[x] = [len(nodes), 0, 0]
                name = self._name(x, fallback)
                described = {"attrs": self._declare(x, name)} if is_main else {}
                nodes.append({"op": "null", "name": name, **described, "inputs": []})
            return places[x]

        for x in graph.inputs:
            place(x, "variable")
        for node in graph.nodes:
            label = node.origin[1] or node.origin[0]
            inputs = [place(x, f"{label}_weight") for x in present(node.inputs)]
            named = next((y for y in present(node.outputs) if y.name), present(node.outputs)[0])
            name = self._name(named, f"{label}_{node.op.strip('_')}")
            written: dict[str, Any] = {"op": node.op, "name": name, "inputs": inputs}
            settings = {key: _text(value) for key, value in node.attributes.items() if not isinstance(value, Graph)}
            if settings:
                written["attrs"] = settings
            if node.subgraphs:
                written["subgraphs"] = [self.document(subgraph) for subgraph in node.subgraphs]
            places |= {y: [len(nodes), position, 0] for position, y in enumerate(node.outputs)}
            nodes.append(written)
        variables = [index for index, node in enumerate(nodes) if node["op"] == "null"]
        return {"nodes": nodes, "arg_nodes": variables, "heads": [places[y] for y in graph.outputs]}

    def _name(self, x: Value, fallback: str) -> str:
        return self._names.of(x) if x in self._names else self._names.assign(x, legal_name(x.name or fallback))

    def _declare(self, x: Value, name: str) -> dict[str, str]:
        """A dynamic size is written as 0."""
        if isinstance(x, Entry) and x.const is not None:
            self.weights[f"{'aux' if x.is_auxiliary else 'arg'}:{name}"] = Stored(x.const, x.dtype)
        shape = [dim if isinstance(dim, int) else 0 for dim in x.shape]
        return {"__dtype__": str(STORED_TYPES.index(x.dtype)), "__shape__": _text(shape)}


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | range):
        items = ", ".join(map(_text, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    return str(value.item() if isinstance(value, np.generic) else value)
