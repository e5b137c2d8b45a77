"""A conversion from end to end: a source, built as an ONNX graph, changed as the options ask, and exported."""

from convert.files.naming import within_limits
from convert.formats.table import Format
from convert.hub.adapt import images
from convert.hub.adapt.loader import Loader
from convert.hub.grouping import grouped
from convert.hub.model import Exported, Source
from convert.options.declared import Options
from convert.options.values import check_for_target
from convert.plugins import plugins_loaded


def convert(source: Source, to: Format, options: Options) -> Exported:
    check_for_target(options, to.name)
    with plugins_loaded(options.plugins), within_limits():
        load = Loader(source, options, to.keeps_roles, to.has_stages)
        exported = to.export(load, options)
        exported.warnings = grouped([*exported.warnings, *load.check_flexible()])
    if exported.imported and (options.image or options.image_output):
        exported.summary[:0] = images.describe(exported.imported)
    if exported.compression:
        exported.summary.append(exported.compression.describe())
    return exported
