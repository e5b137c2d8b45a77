"""A conversion from end to end: a source, built as an ONNX graph, changed as the options ask, and exported."""

import importlib

from convert.adapt import images
from convert.adapt.loader import Loader
from convert.compression import plan
from convert.hub import Exported, Source
from convert.options import Options
from convert.plugins import plugins_loaded
from convert.sources import within_limits
from registry import ConversionError

TARGETS = ("onnx", "mlmodel", "mlpackage", "mxnet")


def convert(source: Source, to: str, options: Options) -> Exported:
    if to not in TARGETS:
        raise ConversionError(f"to={to!r} is not supported, only {' or '.join(map(repr, TARGETS))}")
    if source.format == ("coreml" if to in ("mlmodel", "mlpackage") else to):
        both = {"onnx": ".onnx files", "coreml": "Core ML models; convert to ONNX first", "mxnet": "MXNet models"}
        raise ConversionError(f"the source and the target are both {both[source.format]}")
    options.check_target(to)
    with plugins_loaded(options.plugins), within_limits():
        load = Loader(source, options, to)
        exported: Exported = importlib.import_module(f"convert.exporters.{to}").export(load, options)
        exported.warnings += load.check_flexible(exported.imported.inputs)
    exported.summary[:0] = images.describe(exported.imported)
    exported.summary += [plan.describe(exported.compression)] if exported.compression else []
    return exported
