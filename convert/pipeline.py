"""A conversion from end to end: a source, built as an ONNX graph, changed as the options ask, and exported."""

from dataclasses import replace

from convert.files.naming import within_limits
from convert.formats.table import Format
from convert.hub.adapt import images
from convert.hub.adapt.loader import Loader
from convert.hub.grouping import grouped
from convert.hub.model import Exported, Source
from convert.options.declared import Options
from convert.options.values import check_for_target, for_reading
from convert.plugins import plugins_loaded
from registry import ConversionError
from translators.builders.onnx.builder import OnnxBuilder


def convert(source: Source, to: Format, options: Options) -> Exported:
    check_for_target(options, to.name)
    with plugins_loaded(options.plugins), within_limits():
        try:
            exported = _export(source, to, options)
        except ConversionError as error:
            from convert.hub.advice import may_be_improved

            if not may_be_improved(error) or options.kv_cache:  # with a cache, the inputs are not the source's
                raise
            raise _with_tried_advice(error, source, to, options) from error.__cause__
    if exported.imported:
        exported.summary[:0] = exported.imported.summary
    if exported.imported and (options.image or options.image_output):
        exported.summary[:0] = images.describe(exported.imported)
    if exported.compression:
        exported.summary.append(exported.compression.describe())
    return exported


def _export(source: Source, to: Format, options: Options) -> Exported:
    load = Loader(source, options, to.keeps_roles, to.has_stages)
    exported = to.export(load, options)
    exported.warnings = grouped([*exported.warnings, *load.check_flexible()])
    return exported


def _with_tried_advice(error: ConversionError, source: Source, to: Format, options: Options) -> ConversionError:
    from convert.hub.advice import Adviser

    def attempt(changed: Options) -> None:
        _export(source, to, replace(changed, quantize=None, calibrate=None))  # these are slow, and refuse no node

    try:
        model = Loader(source, for_reading(options))(OnnxBuilder())
        return Adviser(model, options, attempt).improved(error)
    except ConversionError:  # there is no model to try things on, so the translators' own advice stands
        return error
