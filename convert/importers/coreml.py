"""A Core ML model of any kind as a source."""

from dataclasses import dataclass
from pathlib import Path

from convert.formats.coreml_schema import Model
from convert.formats.files import read_proto
from convert.formats.mlpackage import read_package
from convert.hub import Imported, Request
from convert.importers.mil import prepare_program
from convert.importers.nn import NETWORK_KINDS, prepare_network
from convert.importers.stages import prepare_stages
from registry import ConversionError
from translators.builders.onnx import OnnxBuilder
from translators.nn_weights import Message


@dataclass(frozen=True)
class CoreMLSource:
    spec: Message
    path: Path | None  # of the spec, beside which its weight files lie
    format = "coreml"

    @staticmethod
    def open(path: Path) -> "CoreMLSource":
        if path.is_dir() or path.suffix.lower() == ".mlpackage":
            return CoreMLSource(*read_package(path))
        return CoreMLSource(read_proto(path, Model, "a Core ML model"), path)

    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        kind = self.spec.WhichOneof("Type")
        if kind == "mlProgram":
            return prepare_program(g, self.spec, self.path, request.input_shapes, request.function).build(g)
        if kind is None:
            raise ConversionError("this Core ML file holds no model")
        if request.function is not None:
            raise ConversionError(f"only an ML Program has functions, and this model is of the kind {kind!r}")
        if kind in NETWORK_KINDS:
            return prepare_network(g, self.spec, request.input_shapes).build(g)
        return prepare_stages(g, self.spec, self.path, request.input_shapes).build(g)
