"""One verification from end to end."""

from collections.abc import Sequence
from dataclasses import replace

from convert import progress
from convert.running.engines.base import Arrays, CannotRun, RunFailed
from convert.verification import evidence
from convert.verification.bench import Bench
from convert.verification.inside import Inside, tensor_names
from convert.verification.outputs import OutputJudge
from convert.verification.overflow import find_overflow
from convert.verification.results import Comparison, Overflow, Status, Verification
from registry import ConversionError

_SILENT = "on these inputs every output is random, empty, NaN or next to zero"


def verify(bench: Bench, with_trace: bool, may_be_swapped: bool) -> Verification:
    """`may_be_swapped` says that it is not known which of the two models was made from the other."""
    progress.announce("running the source")
    try:
        samples = bench.source_samples()
    except (CannotRun, RunFailed) as error:
        if bench.checks.data is not None and type(error) is RunFailed:
            raise ConversionError(f"the source fails on the given data: {error}") from error
        return _result(bench, "unverified", f"the source could not be run: {error}")

    progress.announce("running the target")
    judge, feeds, results, overflow = OutputJudge(bench, samples), bench.target_feeds(samples), list[Arrays](), None
    try:
        for given in feeds:
            results.append(bench.target.run(given, [link.target for link in judge.links if link.target]))
    except CannotRun as error:
        return _result(bench, "unverified", f"the target could not be run: {error}")
    except RunFailed as error:
        bench.notes.append(f"the target fails where the source runs: {error}")
        outputs = [Comparison(link.name, False, problem="the target does not run") for link in judge.links]
        worst = len(results)
    else:
        (outputs, worst), overflow = judge.judge(results), _overflow(bench, feeds)

    failed = {link.tensor: y for link, y in zip(judge.links, outputs, strict=True) if not y.passed}
    is_silent, inside = not failed and not judge.could_fail(), None
    is_coarse = not failed and bench.tolerance.could_hide_a_fault(outputs)
    if failed or with_trace or is_silent or is_coarse:
        try:
            inside = Inside(bench, samples[worst], feeds[worst], failed)
        except (CannotRun, RunFailed) as error:
            bench.notes.append(f"the tensors inside could not be compared: {error}")
    if failed and inside and bench.checks.expect is not None:
        bench.notes.append(f"tensors that were not saved come from running the source on {bench.source.engine.name}")

    doubts = [] if failed else evidence.doubts(bench.source, bench.target, bench.checks.expect, may_be_swapped)
    if is_silent and judge.links and inside and inside.agrees_before_the_end() and not bench.source.is_read_back:
        bench.notes.append(f"{_SILENT}, so the last tensors that are not were compared too; real --data shows more")
    elif is_silent:
        doubts.append(f"{_SILENT}, so a wrong target could agree; give inputs that the model responds to with --data")
    collapse = inside.collapse() if inside and is_coarse else None
    if collapse:
        doubts.append(
            "the outputs are within a coarse tolerance, but a tensor inside is not; verify in float32 to be sure"
        )
    return replace(
        _result(bench, "different" if failed else "unverified" if doubts else "passed", *doubts),
        input_shapes=tuple({name: x.shape for name, x in one.feeds.items()} for one in samples),
        outputs=tuple(outputs),
        divergence=collapse or (inside.divergence() if inside else None),
        overflow=overflow,
        trace=inside.along_graph() if inside else (),
    )


def _result(bench: Bench, status: Status, *reasons: str) -> Verification:
    sides = {"source": bench.source, "target": bench.target}
    fallbacks = [f"the {side} was read back, as {x.fallback_reason}" for side, x in sides.items() if x.fallback_reason]
    return Verification(
        status,
        bench.source.engine.name if bench.checks.expect is None else "saved outputs",
        bench.target.engine.name,
        str(bench.tolerance),
        notes=tuple(dict.fromkeys((*fallbacks, *bench.notes, *reasons))),
    )


def _overflow(bench: Bench, feeds: Sequence[Arrays]) -> Overflow | None:
    target = bench.target.file
    if not target.outline.float16_tensors:
        return None
    progress.announce("looking for float16 overflow")
    try:
        return find_overflow(bench.source.file.graph(), target, tensor_names(bench), feeds)
    except (CannotRun, RunFailed) as error:
        bench.notes.append(f"float16 overflow could not be looked for: {error}")
        return None
