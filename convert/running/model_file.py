"""A model file that is opened to be looked at or run."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import onnx

from convert.files.naming import naming
from convert.files.reading import PathLike, as_path, read_proto
from convert.files.recognise import check_file
from convert.formats.table import format_of
from convert.hub.adapt.loader import Loader
from convert.hub.model import Imported, Source
from convert.hub.outline import Outline
from convert.options.declared import Options
from convert.options.values import for_reading
from registry import ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Value


@dataclass(frozen=True)
class Reading:
    """A model as our own reader understands it."""

    imported: Imported
    tensors: Mapping[str, Value]  # by their names in the file


class ModelFile:
    """`options` say what the file leaves open, such as an MXNet model's input shapes."""

    def __init__(self, path: PathLike, role: str, options: Options, params: PathLike | None = None) -> None:
        self.path, self.options = as_path(path, role), options
        self.format, self._params = format_of(self.path), params
        self._reading: Reading | None = None

    @cached_property
    def proto(self) -> onnx.ModelProto:
        """Of an ONNX model, without its external data."""
        check_file(self.path)
        return read_proto(self.path, onnx.ModelProto, "an ONNX model")

    @cached_property
    def source(self) -> Source:
        return self.format.open_file(self.path, self._params)

    @cached_property
    def outline(self) -> Outline:
        return self.source.outline(self.options.function, self._read_whole)

    def _read_whole(self) -> Imported | None:
        reading = self.with_options(replace(self.options, inputs=None, outputs=None, constants=None)).try_reading()
        return reading.imported if reading else None

    @property
    def files(self) -> list[Path]:
        return self.source.files

    def read(self) -> Reading:
        """Cut where the options say, and otherwise with the file's own interface."""
        if self._reading is None:
            g = OnnxBuilder()
            with naming(self.path):
                self._reading = Reading(Loader(self.source, for_reading(self.options))(g), g.tensors)
        return self._reading

    def try_reading(self) -> Reading | None:
        """For a caller that can do without: a runtime may run what our reader cannot read."""
        try:
            return self.read()
        except ConversionError:
            return None

    def graph(self) -> Graph[str]:
        """As the file has it, or empty if it cannot be read."""
        if graph := self.source.graph():
            return graph
        reading = self.try_reading()
        return reading.imported.source_graph if reading else Graph([], [], [])

    def with_options(self, options: Options) -> "ModelFile":
        """The same file, which is not read from disk again."""
        if options is self.options:
            return self
        other = copy.copy(self)
        other.options, other._reading = options, None
        vars(other).pop("outline", None)
        return other
