"""A conversion from end to end: a source, built as an ONNX graph, changed as the options ask, and exported."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from convert.hub import Exported, Imported, Load, Request, Source
from convert.interface import InputShapes
from convert.options import Options
from convert.passes.dead_code import remove_dead_code
from registry import ConversionError
from translators.builders.onnx import OnnxBuilder
from translators.graph import DType

TARGETS = ("onnx", "mlmodel", "mlpackage", "mxnet")


def convert(source: Source, to: str, options: Options) -> Exported:
    if to not in TARGETS:
        raise ConversionError(f"to={to!r} is not supported, only {' or '.join(map(repr, TARGETS))}")
    if source.format == ("coreml" if to in ("mlmodel", "mlpackage") else to):
        both = {"onnx": ".onnx files", "coreml": "Core ML models; convert to ONNX first", "mxnet": "MXNet models"}
        raise ConversionError(f"the source and the target are both {both[source.format]}")
    options.check_target(to)
    return importlib.import_module(f"convert.exporters.{to}").export(loader(source, options), options)


def loader(source: Source, options: Options) -> Load:
    if options.function is not None and source.format != "coreml":
        raise ConversionError("function chooses among the functions of an ML Program, and the source is not one")
    if not isinstance(options.input_shapes, Mapping | None):
        raise ConversionError("input_shapes must map input names to shapes")
    dtypes = _dtypes(options.input_dtypes)

    def load(g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported:
        imported = source.load(g, Request(input_shapes or options.input_shapes or {}, dtypes, options.function))
        remove_dead_code(imported.graph)
        return imported

    return load


def _dtypes(given: Mapping[str, Any] | None) -> dict[str, DType]:
    if not isinstance(given, Mapping | None):
        raise ConversionError("input_dtypes must map input names to types")
    dtypes = {}
    for name, kind in (given or {}).items():
        try:
            dtypes[name] = np.dtype(kind)
        except (TypeError, ValueError, SyntaxError) as error:
            raise ConversionError(f"the type {kind!r} of {name!r} is not one such as float32 or int32") from error
    return dtypes
