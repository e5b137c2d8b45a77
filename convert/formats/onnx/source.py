"""An ONNX model as a source."""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import onnx

from convert.files.naming import naming
from convert.files.reading import as_path, read_proto
from convert.files.recognise import check_file
from convert.formats.onnx import outline
from convert.formats.onnx.calls import check_calls
from convert.formats.onnx.mapped_file import read_onnx
from convert.formats.onnx.reader import OnnxFile, declared_sizes, read_model
from convert.hub.inlining import Importer
from convert.hub.interface import Port, check_input_shapes
from convert.hub.model import Imported, Request
from convert.hub.onnx_nodes import read_opsets
from convert.hub.outline import Outline
from registry import ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph


def open_file(path: Path) -> "OnnxSource":
    check_file(path, ".onnx")
    with naming(path):
        return OnnxSource(read_onnx(path), path)


def open_model(model: Any) -> "OnnxSource":
    if isinstance(model, onnx.ModelProto):
        return OnnxSource(model, None)
    path = as_path(model, "model, unless it is an onnx.ModelProto,")
    check_file(path, ".onnx")
    with naming(path):
        return OnnxSource(read_proto(path, onnx.ModelProto, "an ONNX model"), path)


class OnnxSource:
    """`path` is the model's file, beside which its external data lies."""

    def __init__(self, model: onnx.ModelProto, path: Path | None) -> None:
        self._model, self._path = model, path
        self.functions: list[str] = []

    @property
    def opset(self) -> int:
        return read_opsets(self._model.opset_import)[""]

    @property
    def files(self) -> list[Path]:
        if self._path is None:
            return []
        return [self._path, *sorted(outline.external_files(self._model, self._path) - {self._path})]

    @cached_property
    def _file(self) -> OnnxFile:
        """Read on first use, since a runtime may run what our reader cannot read."""
        file = read_model(self._model, self._path)
        check_calls(self._model.graph, file.functions)
        return file

    def outline(self, _function: str | None, _read: Callable[[], Imported | None]) -> Outline:
        if not self._model.graph.output:
            raise ConversionError(f"{str(self._path)!r} has no graph, or its graph has no outputs")
        return outline.outline(self._model)

    def graph(self) -> Graph[str] | None:
        with suppress(ConversionError):
            return self._file.graph
        return None

    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        file = self._file
        given = check_input_shapes(request.input_shapes, [port.name for port in file.inputs])
        request.check_dtypes(file.inputs)
        ports = [port.pinned(given.get(port.name)) for port in file.inputs]
        walker = Importer(g, file.functions, file.path).walker
        values = [g.variable(port.dtype, port.symbolic_shape(), port.name) for port in ports]
        graph = g.subgraph(partial(walker.walk, file.graph), values)
        pairs = zip(self._model.graph.output, graph.outputs, strict=True)
        outputs = [Port(info.name, y.dtype, declared_sizes(info), info.doc_string) for info, y in pairs]
        return Imported(graph, ports, outputs, copy.deepcopy(file.metadata), file.graph)
