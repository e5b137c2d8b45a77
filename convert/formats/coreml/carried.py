"""A pipeline or a classical model, carried from one Core ML file to another as it is.

The hub would turn its doubles into floats, and has no place for Apple's own stages. Only a network or a program that
holds a device risk goes through it, alone.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from convert.files.reading import PathLike, inside
from convert.files.staging import staged
from convert.formats.coreml import contents, outline
from convert.formats.coreml.description import add_metadata
from convert.formats.coreml.features import read_metadata
from convert.formats.coreml.package import staged_package
from convert.formats.coreml.schema import Model
from convert.formats.coreml.source import CoreMLSource
from convert.hub.adapt.names import set_metadata
from convert.hub.model import Exported, Source
from convert.options.declared import Options
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message
from translators.ir.graph import Graph

_NEED_NO_GRAPH = {"author", "description", "license", "metadata", "model_version", "plugins"}


class CarriedModel(NamedTuple):
    spec: Message
    min_ios: int | None
    as_package: bool
    weight_files: dict[str, Callable[[Path], object]]  # each writes the file of that name from the spec's folder

    def save(self, path: PathLike) -> list[Path]:
        if not self.as_package:
            with staged(Path(path)) as draft:
                draft.write_bytes(self.spec.SerializeToString(deterministic=True))
            return [Path(path)]
        with staged_package(Path(path), self.spec) as folder:
            for name, write in self.weight_files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write(folder / name)
        return [Path(path)]


def carry(source: Source, options: Options, as_package: bool) -> Exported | None:
    """Returns the model with its stages as they are, or None if it must be converted through the hub."""
    if not isinstance(source, CoreMLSource) or source.is_network or source.is_program:
        return None
    asked = set(options.given()) - _NEED_NO_GRAPH
    if options.precision == "float32" and not as_package:  # for a package, a precision asks for an ML Program
        asked.remove("precision")
    if asked or not source.spec.WhichOneof("Type") or (contents.holds_a_program(source.spec) and not as_package):
        return None
    spec = Model()
    spec.CopyFrom(source.spec)
    metadata = read_metadata(spec.description)
    set_metadata(metadata, options)
    spec.description.ClearField("metadata")
    add_metadata(spec, metadata)
    from convert.formats.coreml.mending import mend  # it imports the targets, which import this file

    copied = _weight_files(source)
    mended = mend(spec, source.path)
    writers: dict[str, Callable[[Path], object]] = {name: partial(shutil.copyfile, x) for name, x in copied.items()}
    writers |= {name: program.write_weights for name, program in mended.programs.items()}
    needed = {name: writers[name] for name in contents.weight_file_names(spec)}
    model = CarriedModel(spec, contents.min_ios(spec), as_package, needed)
    apart = f", apart from {mended.stages} converted again to mend device risks" if mended.stages else ""
    summary = [f"Its stages are carried over as they are{apart}"]
    return Exported(model, outline.interface(spec), None, Graph([], [], []), mended.warnings, model.min_ios, summary)


def _weight_files(source: CoreMLSource) -> dict[str, Path]:
    files = {}
    for name in contents.weight_file_names(source.spec):
        try:
            files[name] = inside(source.path or Path(), name)
        except ValueError as error:
            raise ConversionError(f"a weight file cannot be read: {error}") from error
        if source.path is None or not files[name].is_file():
            raise ConversionError(f"the weight file {name!r} is missing")
    return files
