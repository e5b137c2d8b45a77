"""The only list of formats. Other code asks a `Format` what it can do, and never which one it is."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from convert.files.reading import PathLike
from convert.files.recognise import check_file
from convert.hub.model import Exported, Load, Source
from convert.options.declared import Options
from registry import ConversionError

if TYPE_CHECKING:
    from convert.hub.device_review import DeviceReview, NeuralEngineEstimate


class Format(NamedTuple):
    """Its modules are imported on first use."""

    name: str
    suffixes: tuple[str, ...]
    source_module: str  # has open_file(path, params) and open_model(model, params)
    target_module: str  # has export(load, options)
    keeps_roles: bool = False  # its files declare images, classifiers, states and ranges, for one item at a time
    has_stages: bool = False  # its pipelines hold text and dictionaries outside a classifier too
    has_metadata: bool = True
    has_text: bool = True  # without it, a label is its position in the list of labels
    has_params: bool = False  # its weights are in a second file, which the caller may name
    declares_inputs: bool = True  # its files always give their inputs' types
    names_tensors: bool = True  # or else it names nodes, whose results get suffixes
    way_to_run: str = ""  # on its own runtime, where that is not always at hand
    device_module: str = ""  # has review_file(source, function) and estimate_target(exported)

    def open_file(self, path: Path, params: PathLike | None = None) -> Source:
        """Weights stay in the file, so the source is for use at once, not for keeping."""
        if params is not None and not self.has_params:
            raise ConversionError(f"params (--params) names MXNet's weights, and {str(path)!r} is not an MXNet symbol")
        return importlib.import_module(self.source_module).open_file(path, *_given(params))

    def open_model(self, model: Any, params: Any = None) -> Source:
        """From an object in memory, or a path of any name."""
        return importlib.import_module(self.source_module).open_model(model, *_given(params))

    def export(self, load: Load, options: Options) -> Exported:
        return importlib.import_module(self.target_module).export(load, options)

    def review_file(self, source: Source, function: str | None) -> "DeviceReview":
        """What is reported of such a model on Apple's devices. Only for a format with a `device_module`."""
        return importlib.import_module(self.device_module).review_file(source, function)

    def estimate_target(self, exported: Exported) -> "NeuralEngineEstimate | None":
        return importlib.import_module(self.device_module).estimate_target(exported) if self.device_module else None

    def target_files(self, path: Path) -> list[Path]:
        """All that writing to `path` may replace."""
        return importlib.import_module(self.target_module).target_files(path)


def _given(params: Any) -> tuple[Any, ...]:
    return () if params is None else (params,)


_ON_A_MAC = "run this command on macOS (where `convert run --save` also writes the outputs to compare with)"
_CORE_ML_REVIEW = "convert.formats.coreml.device.review"
ONNX = Format("onnx", (".onnx",), "convert.formats.onnx.source", "convert.formats.onnx.target")
MLMODEL = Format(
    "mlmodel",
    (".mlmodel",),
    "convert.formats.coreml.source",
    "convert.formats.coreml.target",
    keeps_roles=True,
    has_stages=True,
    way_to_run=_ON_A_MAC,
    device_module=_CORE_ML_REVIEW,
)
MLPACKAGE = Format(
    "mlpackage",
    (".mlpackage",),
    "convert.formats.coreml.source",
    "convert.formats.coreml.mil.target",
    keeps_roles=True,
    way_to_run=_ON_A_MAC,
    device_module=_CORE_ML_REVIEW,
)
MXNET = Format(
    "mxnet",
    (".json", ".params"),
    "convert.formats.mxnet.source",
    "convert.formats.mxnet.target",
    has_metadata=False,
    has_text=False,
    has_params=True,
    declares_inputs=False,
    names_tensors=False,
    way_to_run="name an interpreter that has MXNet with --mxnet-python",
)
FORMATS = (ONNX, MLMODEL, MLPACKAGE, MXNET)


def format_named(name: object) -> Format:
    for found in FORMATS:
        if found.name == name:
            return found
    raise ConversionError(f"to={name!r} is not supported, only {' or '.join(repr(x.name) for x in FORMATS)}")


def format_of(path: Path) -> Format:
    for found in FORMATS:
        if path.suffix.lower() in found.suffixes:
            return found
    if os.path.exists(path):
        check_file(path)
    raise ConversionError(
        f"{str(path)!r} is not in a supported format: its name must end in .onnx, .mlmodel, .mlpackage or -symbol.json"
    )
