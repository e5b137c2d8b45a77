"""`verify_model`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from convert import progress
from convert.files.naming import within_limits
from convert.files.reading import PathLike, releasing_files
from convert.files.side_files import REPORT, side_file
from convert.options.declared import Options
from convert.options.keywords import CheckKeywords
from convert.plugins import plugins_loaded
from convert.running.engines.runner import Runner
from convert.running.model_file import ModelFile
from convert.verification.bench import Bench
from convert.verification.checks import Checks
from convert.verification.functions import functions_to_verify, lacking_function, merged
from convert.verification.pair import as_converted_to, asks_for_a_cut
from convert.verification.report.page import write_report
from convert.verification.report.rows import Became
from convert.verification.results import Verification
from convert.verification.tasks import verify_task
from convert.verification.verifier import Occasion, verify
from registry import ConversionError


@dataclass(frozen=True)
class Written:
    """What the conversion that has just written a target knows of it."""

    became: Became | None = None
    summary: Sequence[str] = ()
    warnings: Sequence[str] = ()
    params: Path | None = None
    is_for_report: bool = False  # only a report was asked for, which is worth having without the numbers


@releasing_files
def verify_model(
    source: PathLike,
    target: PathLike,
    *,
    report: PathLike | None = None,
    params: PathLike | None = None,
    **keywords: Unpack[CheckKeywords],
) -> Verification:
    """Run the models at two paths on the same inputs, and compare them. A difference is a result, and does not raise.

    The inputs are seeded random ones, or `data`. `expect` holds the source's outputs, saved elsewhere.
    `rtol`, `atol` and `min_snr` replace the default tolerance, and `report` names an HTML page to write.
    The options of a conversion say how the target's inputs and outputs differ from the source's.
    """
    page = side_file(report, "report", REPORT)
    checks, options = Checks.split(keywords)
    checks.prepare(is_verifying=True, is_reporting=page is not None)
    return verify_paths(source, target, params, options, checks, page, Written())


def verify_paths(
    source_path: PathLike,
    target_path: PathLike,
    params: PathLike | None,
    options: Options,
    checks: Checks,
    page: Path | None,
    written: Written,
) -> Verification:
    progress.announce("reading the models")
    with within_limits(), plugins_loaded(options.plugins):
        source = ModelFile(source_path, "source", options, params)
        target = ModelFile(target_path, "target", Options(), written.params)
        occasion = Occasion(page is not None, written.became is not None, asks_for_a_cut(source, target))
        if functions := functions_to_verify(source, target):
            each = {}
            for name in functions:
                one = source.with_options(replace(options, function=name))
                is_held = name in target.source.functions
                each[name] = _verify_pair(one, target, checks, occasion, written) if is_held else lacking_function()
            verification = merged(each)
        else:
            verification = _verify_pair(source, target, checks, occasion, written)
        if page:
            sides = as_converted_to(source, target)
            write_report(page, *sides, verification, written.became, written.summary, written.warnings)
    return verification


def _verify_pair(
    source: ModelFile, target: ModelFile, checks: Checks, occasion: Occasion, written: Written
) -> Verification:
    source, target = as_converted_to(source, target)
    try:
        with (
            Runner(source, checks.mxnet_python, rounds=False, for_comparison=True) as first,
            Runner(target, checks.mxnet_python, must_load=True, for_comparison=True) as second,
        ):
            verification = verify_task(first, second, checks)
            return verify(Bench(first, second, checks), occasion) if verification is None else verification
    except ConversionError as error:
        if not written.is_for_report:
            raise
        return Verification("unverified", "none", "none", "none", notes=(str(error),))
