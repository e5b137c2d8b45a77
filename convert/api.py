"""The public functions that convert."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import onnx

from convert import pipeline, progress, sources
from convert.formats.files import PathLike
from convert.formats.mxnet_files import target_files
from convert.formats.staging import check_target
from convert.hub import Compression, Exported, Source
from convert.initial_types import shapes_from_initial_types
from convert.options import Keywords, Options
from convert.outline.records import Feature, size_on_disk
from convert.outline.written import interface
from convert.plugins import plugins_loaded
from convert.side_files import REPORT, paths_in, side_file
from convert.verification.checks import CheckKeywords, Checks
from convert.verification.record import with_record
from convert.verification.results import Verification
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
    verification: Verification | None = None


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
    source, target = sources.as_path(source, "source"), sources.as_path(target, "target")
    kind, to = sources.format_of(source), sources.format_of(target)
    checks, options = Checks.split(keywords)
    labels = options.labels if isinstance(options.labels, str | os.PathLike) else None
    if kind != to:  # which the conversion refuses in words that say more
        check_target(target, paths_in(source, params, labels, options.plugins, checks.data, checks.expect))
    page = side_file(report, "report", REPORT)
    checks.prepare(is_verifying=verify, is_reporting=page is not None)
    progress.announce("converting")
    exported = _convert(lambda: sources.open_file(source, params), source, to, options)
    progress.announce("writing the target")
    files = _save(exported, target, to)
    summary, notes = tuple(exported.summary), exported.warnings
    done = Conversion(exported.min_ios, size_on_disk(*files), *interface(exported, to), summary, exported.compression)
    if not verify and page is None:
        return done

    from convert.report.rows import as_converted
    from convert.verification.api import Written, verify_paths

    written = Written(as_converted(exported.graph), summary, notes, files[1] if to == "mxnet" else None, not verify)
    del exported  # its weights would double the memory that the two runs need
    try:
        verification = verify_paths(source, target, params, options, checks, page, written)
    except ConversionError as error:
        raise ConversionError(f"{str(target)!r} is written, but then: {error}") from error
    if verify and not verification:
        warnings.warn(f"{str(target)!r} is written, but is {VERDICTS[verification.status]}", ConversionWarning, 2)
    return replace(done, verification=verification)


def _save(exported: Exported, target: Path, to: str) -> list[Path]:
    """Returns the files of the model."""
    if to == "onnx":
        return exported.model.save(target)
    exported.model.save(target)
    return target_files(target) if to == "mxnet" else [target]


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
    result = _convert(lambda: sources.open_coreml(model), model, "onnx", Options.of(options)).model.whole()
    if name:
        result.graph.name = str(name)
    if doc_string:
        result.doc_string = str(doc_string)
    return result


def convert_mxnet(symbol: Any, params: Any = None, **options: Unpack[Keywords]) -> onnx.ModelProto:
    """Convert an MXNet model to ONNX. `symbol` is a path or its JSON, and `params` a path or a dict of arrays."""
    return _convert(lambda: sources.open_mxnet(symbol, params), symbol, "onnx", Options.of(options)).model.whole()


def convert_onnx(model: onnx.ModelProto | PathLike, to: str = "mlmodel", **options: Unpack[Keywords]) -> Any:
    """Convert an ONNX model, a proto or a path, to "mlmodel", "mlpackage" or "mxnet". The result has `save(path)`."""
    return _convert(lambda: sources.open_onnx(model), model, to, Options.of(options)).model


def _convert(open_source: Callable[[], Source], given: Any, to: str, options: Options) -> Exported:
    """`given` is the source as the caller gave it."""
    with plugins_loaded(options.plugins):  # reading MXNet's attributes needs the translators
        source = open_source()
        with sources.naming(given):
            exported = pipeline.convert(source, to, options if to == "mxnet" else with_record(options))
    for note in exported.warnings:
        warnings.warn(note, ConversionWarning, stacklevel=3)
    return exported
