"""A model file that is opened to be looked at or run."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx

from convert import sources
from convert.adapt.loader import Loader
from convert.formats.files import PathLike, read_proto
from convert.formats.onnx_reader import read_model
from convert.formats.recognise import check_file
from convert.hub import Imported
from convert.options import Options
from convert.outline import coreml as coreml_outline
from convert.outline import mxnet as mxnet_outline
from convert.outline import onnx as onnx_outline
from convert.outline.records import Outline
from registry import ConversionError
from translators.builders.onnx import OnnxBuilder
from translators.graph import Graph, Value

_READING_OPTIONS = ("input_shapes", "input_dtypes", "function", "inputs", "outputs")


@dataclass(frozen=True)
class Reading:
    """A model as our own reader understands it."""

    imported: Imported
    tensors: Mapping[str, Value]  # by their names in the file


class ModelFile:
    """`options` say what the file leaves open, such as an MXNet model's input shapes."""

    def __init__(self, path: PathLike, role: str, options: Options, params: PathLike | None = None) -> None:
        self.path, self.options = sources.as_path(path, role), options
        self.format, self._params = sources.format_of(self.path), params
        self._reading: Reading | None = None

    @cached_property
    def proto(self) -> onnx.ModelProto:
        """Of an ONNX model, without its external data."""
        check_file(self.path)
        return read_proto(self.path, onnx.ModelProto, "an ONNX model")

    @cached_property
    def source(self) -> Any:
        return sources.open_file(self.path, self._params)

    @cached_property
    def outline(self) -> Outline:
        if self.format == "onnx":
            if not self.proto.graph.output:
                raise ConversionError(f"{str(self.path)!r} has no graph, or its graph has no outputs")
            return onnx_outline.outline(self.proto)
        if self.format == "mxnet":
            whole = self.with_options(replace(self.options, inputs=None, outputs=None)).try_reading()
            return mxnet_outline.outline(self.source.graph, whole.imported if whole else None)
        return coreml_outline.outline(self.source.spec, self.options.function)

    @property
    def files(self) -> list[Path]:
        """Of an MXNet model, the symbol and then any weights."""
        if self.format == "onnx":
            return [self.path, *onnx_outline.external_files(self.proto, self.path)]
        if self.format != "mxnet":
            return [self.path]
        return list(filter(None, (self.source.symbol_path, self.source.params_path)))

    def read(self) -> Reading:
        """Cut where the options say, and otherwise with the file's own interface."""
        if self._reading is None:
            given = {name: getattr(self.options, name) for name in _READING_OPTIONS}
            g = OnnxBuilder()
            with sources.naming(self.path):
                self._reading = Reading(Loader(self.source, Options(**given))(g), g.tensors)
        return self._reading

    def try_reading(self) -> Reading | None:
        """For a caller that can do without: a runtime may run what our reader cannot read."""
        try:
            return self.read()
        except ConversionError:
            return None

    def graph(self) -> Graph[str]:
        """As the file has it, or empty if it cannot be read."""
        if self.format == "mxnet":
            return self.source.graph
        reading = self.try_reading()
        if reading is None and self.format == "onnx":
            with suppress(ConversionError):  # our reader takes only tensors as inputs, and a runtime takes more
                return read_model(self.proto, self.path).graph
        return reading.imported.source_graph if reading else Graph([], [], [])

    def with_options(self, options: Options) -> "ModelFile":
        """The same file, which is not read from disk again."""
        if options is self.options:
            return self
        other = copy.copy(self)
        other.options, other._reading = options, None
        vars(other).pop("outline", None)
        return other
