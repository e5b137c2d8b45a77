"""An MXNet symbol and its weights as a built ONNX graph."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from convert.files.naming import is_path, naming
from convert.files.recognise import check_file
from convert.formats.mxnet.common_types import use_common_types
from convert.formats.mxnet.inputs import Weights, find_ports
from convert.formats.mxnet.open_sizes import OpenSizes
from convert.formats.mxnet.outline import outline
from convert.formats.mxnet.params import given_params, read_params
from convert.formats.mxnet.paths import params_beside, prefix_of, symbol_beside
from convert.formats.mxnet.reader import SymbolFile, read_symbol
from convert.hub.interface import Metadata, Port
from convert.hub.model import Imported, Request
from convert.hub.outline import Outline
from convert.walker import Call, Walker
from registry import ConversionError, Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import Dim, unknown
from translators.ir.graph import Graph, Value
from translators.mxnet_to_onnx.aliases import find_translator

_MISSING = "there is no translator for this operator"


def open_model(symbol: Any, params: Any = None) -> "MxnetSource":
    """`symbol` is the path of either file, JSON text or a parsed dict. `params` is a path or a dict of arrays."""
    if is_path(symbol):
        return open_file(Path(symbol), params)
    if isinstance(symbol, str):
        symbol = symbol.encode(errors="replace")
    if not isinstance(symbol, bytes | Mapping):
        raise ConversionError(f"the symbol must be a path, JSON text or a dict, not {type(symbol).__name__}")
    return MxnetSource(read_symbol(symbol, "the symbol"), _weights(params, "no params are given"))


def open_file(path: Path, params: Any = None) -> "MxnetSource":
    holds_weights = path.suffix.lower() == ".params"
    check_file(path, ".params" if holds_weights else ".json")
    if holds_weights and params is not None:
        raise ConversionError(f"{str(path)!r} holds weights; with params (--params), give the symbol")
    with naming(path):
        if holds_weights:
            path, params = symbol_beside(path), path
        try:
            file = read_symbol(path.read_bytes(), repr(str(path)))
            params = params_beside(path) if params is None else params
        except OSError as error:
            raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror}") from error
        absence = f"there is no {prefix_of(path) + '-0000.params'!r} or later epoch beside {str(path)!r}"
        return MxnetSource(file, _weights(params, absence), path)


class MxnetSource:
    def __init__(self, symbol: SymbolFile, weights: Weights, symbol_path: Path | None = None) -> None:
        self.symbol, self.weights = symbol, weights
        self.files = [path for path in (symbol_path, weights.path) if path]
        self.functions: list[str] = []

    def outline(self, _function: str | None, read: Callable[[], Imported | None]) -> Outline:
        return outline(self.graph(), read())

    def graph(self) -> Graph[str]:
        """As the files have it. Its inputs are the variables that have no stored value."""
        return self._graph([name for name in self.symbol.variables if name not in self.weights.arrays])

    def _graph(self, inputs: Sequence[str]) -> Graph[str]:
        stored = {name: self.weights.arrays[name] for name in self.symbol.variables if name not in inputs}
        return replace(self.symbol.graph, inputs=inputs, constants=stored)

    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        ports = find_ports(self.symbol, self.weights, request, g.warn)
        graph = self._graph([port.name for port in ports])
        open_sizes = OpenSizes(g, graph)

        def translate(call: Call) -> Sequence[Value] | None:
            if (translator := find_translator(call.node.op)) is None:
                raise Unsupported(
                    _MISSING, "write a translator for it (--plugin), or end the model before it (--outputs)"
                )
            open_sizes.settle(call)
            return call.apply(translator, g)

        walker = Walker(g, [translate], _MISSING)
        built = g.subgraph(partial(walker.walk, graph), _variables(g, ports))
        built = use_common_types(g, built)
        return Imported(built, ports, list(map(Port.of, graph.outputs, built.outputs)), Metadata(), graph)


def _weights(params: Any, absence: str) -> Weights:
    if params is None:
        return Weights({}, None, absence)
    if isinstance(params, Mapping):
        return Weights(given_params(params), "params")
    if not isinstance(params, str | os.PathLike):
        raise ConversionError(f"params must be a path or a dict of arrays, not {type(params).__name__}")
    check_file(Path(params), ".params")
    return Weights(read_params(Path(params)), repr(str(params)), path=Path(params))


def _variables(g: OnnxBuilder, ports: Sequence[Port]) -> list[Value]:
    """The names of dimensions are the caller's own, so equal names are equal sizes."""
    symbols: dict[int | str, Dim] = {}

    def dim(size: int | str) -> Dim:
        return size if isinstance(size, int) else symbols.setdefault(size, unknown())

    return [g.variable(port.dtype, tuple(map(dim, port.sizes or ())), port.name) for port in ports]
