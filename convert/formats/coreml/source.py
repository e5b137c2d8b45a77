"""A Core ML model of any kind as a source."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from convert.files.naming import naming
from convert.files.reading import as_path, read_proto
from convert.files.recognise import check_file
from convert.formats.coreml.outline import outline
from convert.formats.coreml.package import read_package
from convert.formats.coreml.schema import NETWORK_KINDS, Model
from convert.hub.model import Imported, Request
from convert.hub.outline import Outline
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder


def open_model(model: Any) -> "CoreMLSource":
    if hasattr(model, "get_spec"):
        weights = getattr(model, "weights_dir", None)
        return CoreMLSource(model.get_spec(), Path(weights).with_name("model.mlmodel") if weights else None)
    if isinstance(model, Model):
        return CoreMLSource(model, None)
    return open_file(as_path(model, "model, unless it is a Core ML spec or an MLModel,"))


def open_file(path: Path) -> "CoreMLSource":
    is_package = path.suffix.lower() == ".mlpackage" or os.path.exists(path / "Manifest.json")
    check_file(path, ".mlpackage" if is_package else ".mlmodel")
    with naming(path):
        if is_package:
            return CoreMLSource(*read_package(path), [path])
        return CoreMLSource(read_proto(path, Model, "a Core ML model"), path, [path])


@dataclass(frozen=True, eq=False, repr=False)
class CoreMLSource:
    spec: Message
    path: Path | None  # of the spec, beside which its weight files lie
    files: list[Path] = field(default_factory=list)

    @property
    def is_program(self) -> bool:
        return self.spec.HasField("mlProgram")

    @property
    def is_network(self) -> bool:
        return self.spec.WhichOneof("Type") in NETWORK_KINDS

    @property
    def functions(self) -> list[str]:
        if not self.is_program:
            return []
        described = self.spec.description
        names = [function.name for function in described.functions] or ["main"]
        return sorted(names, key=lambda name: name != described.defaultFunctionName)

    def outline(self, function: str | None, _read: Callable[[], Imported | None]) -> Outline:
        return outline(self.spec, function)

    def graph(self) -> None:
        return None

    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        if self.spec.WhichOneof("Type") is None:
            raise ConversionError("this Core ML file holds no model")
        for description in (self.spec.description, *self.spec.description.functions):
            names = [feature.name for feature in (*description.input, *description.state)]
            if len(set(names)) < len(names):
                raise ConversionError("two inputs of the model have the same name")
        # The targets import this file too, and need none of the readers.
        from convert.formats.coreml.classic.source import prepare_stages
        from convert.formats.coreml.mil.source import prepare_program
        from convert.formats.coreml.nn.source import prepare_network

        if self.is_program:
            prepared = prepare_program(g, self.spec, self.path, request.input_shapes, request.function)
        elif self.is_network:
            prepared = prepare_network(g, self.spec, request.input_shapes, with_batch=not request.keeps_roles)
        else:
            prepared = prepare_stages(g, self.spec, self.path, request.input_shapes)
        request.check_dtypes(prepared.ports)
        return prepared.build(g, request.keeps_roles)
