"""The public functions that convert."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import onnx

import convert
from convert import pipeline, progress
from convert.files.naming import naming
from convert.files.reading import PathLike, as_path, releasing_files
from convert.files.side_files import REPORT, paths_in, side_file
from convert.files.staging import check_target
from convert.formats.table import MLMODEL, MXNET, ONNX, Format, format_named, format_of
from convert.hub.model import Compression, Exported, Source
from convert.hub.outline import Feature, size_on_disk
from convert.initial_types import shapes_from_initial_types
from convert.options.declared import Options
from convert.options.keywords import CheckKeywords, Keywords
from convert.options.values import read_options
from convert.plugins import plugins_loaded
from convert.verification.checks import Checks
from convert.verification.record import with_record
from convert.verification.wording import VERDICTS
from registry import ConversionError, ConversionWarning


@dataclass(frozen=True)
class Conversion:
    """What `convert_file` wrote. `size` is in bytes, and `summary` says what else a user of the target should know.

    `min_ios` is the oldest iOS that runs a Core ML target. `verification` is None unless it or a report was asked for.
    """

    min_ios: int | None
    size: int
    inputs: tuple[Feature, ...]
    outputs: tuple[Feature, ...]
    summary: tuple[str, ...]
    compression: Compression | None
    verification: "convert.Verification | None" = None  # so named, it is imported only when it is used


@releasing_files
def convert_file(
    source: PathLike,
    target: PathLike,
    *,
    params: PathLike | None = None,
    verify: bool = False,
    report: PathLike | None = None,
    **keywords: Unpack[CheckKeywords],
) -> Conversion:
    """Convert the model at `source` and write it to `target`. The extensions say which formats they are.

    `params` names an MXNet source's weights, where they are not the highest epoch beside it.
    A failure raises ConversionError, and leaves an existing target as it was.
    `verify` then compares the two as `verify_model` does, and warns unless they pass. `report` names an HTML page.
    """
    source, target = as_path(source, "source"), as_path(target, "target")
    source_format, to = format_of(source), format_of(target)
    checks, options = Checks.split(keywords)
    labels = options.labels if isinstance(options.labels, str | os.PathLike) else None
    read_files = paths_in(source, params, labels, options.plugins, options.calibrate, checks.data, checks.expect)
    check_target(target, read_files)
    page = side_file(report, "report", REPORT)
    checks.prepare(is_verifying=verify, is_reporting=page is not None)
    if checks.data is not None:
        from convert.verification.early import check_data_fits

        check_data_fits(source, params, options, checks)
    progress.announce("converting")

    def open_source() -> Source:
        opened = source_format.open_file(source, params)
        if source_format is to:  # the two may then share a file that neither path names
            for file in to.target_files(target):
                check_target(file, opened.files)
        return opened

    exported = _convert(open_source, source, to, options, stacklevel=4)
    progress.announce("writing the target")
    files = exported.model.save(target)
    summary = tuple(exported.summary)
    done = Conversion(exported.min_ios, size_on_disk(*files), *exported.interface, summary, exported.compression)
    if not verify and page is None:
        return done

    from convert.verification.api import Written, verify_paths
    from convert.verification.report.rows import as_converted

    target_params = files[1] if to.has_params else None
    written = Written(as_converted(exported.graph), summary, exported.warnings, target_params, not verify)
    del exported  # its weights would double the memory that the two runs need
    try:
        verification = verify_paths(source, target, params, options, checks, page, written)
    except ConversionError as error:
        raise ConversionError(f"{str(target)!r} is written, but then: {error}") from error
    if verify and not verification:
        warnings.warn(f"{str(target)!r} is written, but is {VERDICTS[verification.status]}", ConversionWarning, 3)
    return replace(done, verification=verification)


def convert_coreml(
    model: Any,
    name: str | None = None,
    initial_types: Sequence[tuple[str, Any]] | None = None,
    doc_string: str = "",
    target_opset: int | None = None,
    **options: Unpack[Keywords],
) -> onnx.ModelProto:
    """Convert a Core ML model to ONNX. `model` is a Model proto, a coremltools MLModel or a path.

    The named arguments are onnxmltools'. `name` names the graph, and `doc_string` replaces the model's description.
    `target_opset` is `opset`, and `initial_types` gives `input_shapes` as pairs of a name and an object with a `shape`.
    """
    options["input_shapes"] = shapes_from_initial_types(initial_types, options.get("input_shapes"))
    if target_opset is not None and options.setdefault("opset", target_opset) != target_opset:
        raise ConversionError("target_opset and opset are the same option, and are given different values")
    result = _to_onnx(lambda: MLMODEL.open_model(model), model, options)
    if name:
        result.graph.name = str(name)
    if doc_string:
        result.doc_string = str(doc_string)
    return result


def convert_mxnet(symbol: Any, params: Any = None, **options: Unpack[Keywords]) -> onnx.ModelProto:
    """Convert an MXNet model to ONNX. `symbol` is a path or its JSON, and `params` a path or a dict of arrays."""
    return _to_onnx(lambda: MXNET.open_model(symbol, params), symbol, options)


def convert_onnx(model: onnx.ModelProto | PathLike, to: str = "mlmodel", **options: Unpack[Keywords]) -> Any:
    """Convert an ONNX model, a proto or a path, to "mlmodel", "mlpackage", "mxnet" or "onnx". The result has `save`."""
    return _convert(lambda: ONNX.open_model(model), model, format_named(to), read_options(options)).model


def _to_onnx(open_source: Callable[[], Source], given: Any, keywords: Mapping[str, Any]) -> onnx.ModelProto:
    model: Any = _convert(open_source, given, ONNX, read_options(keywords), stacklevel=4).model
    return model.whole()


def _convert(
    open_source: Callable[[], Source], given: Any, to: Format, options: Options, stacklevel: int = 3
) -> Exported:
    """`given` is the source as the caller gave it."""
    with plugins_loaded(options.plugins):  # reading MXNet's attributes needs the translators
        source = open_source()
        with naming(given):
            exported = _exported(source, to, with_record(options) if to.has_metadata else options)
    for note in exported.warnings:
        warnings.warn(note, ConversionWarning, stacklevel=stacklevel)
    return exported


def _exported(source: Source, to: Format, options: Options) -> Exported:
    if options.calibrate is None:
        return pipeline.convert(source, to, options)
    from convert.calibration.calibrator import convert_calibrated  # few conversions run anything

    return convert_calibrated(source, to, options)
