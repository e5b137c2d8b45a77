"""One verification from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from convert import progress
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.inputs.samples import Sample
from convert.text import listed
from convert.verification import causes, evidence
from convert.verification.advice import find_mending
from convert.verification.agreement import agreement
from convert.verification.bench import Bench, Trial
from convert.verification.declarations import false_declarations
from convert.verification.inside import Inside
from convert.verification.labels import label_note, label_problem
from convert.verification.links import OutputLink
from convert.verification.outputs import OutputJudge, comparable_outputs, silent_outputs
from convert.verification.results import Comparison, NodeComparison, Status, Verification
from convert.verification.second_look import Stages
from convert.verification.tolerance import FLOAT16
from registry import ConversionError

_SILENT = "on these inputs every output is random, empty, NaN or next to zero"
_WRONG_STEP = (
    "the outputs are within a coarse tolerance, but a node inside is further off than its own rounding explains; "
    "verify in float32 to be sure"
)
_MOST_FOR_CAUSES = 32  # samples, the worst ones, in which an overflow is looked for and with which advice is tried


@dataclass(frozen=True)
class Occasion:
    with_trace: bool
    is_just_converted: bool  # otherwise it is not known which of the two models was made from the other
    is_cut_asked: bool


def verify(bench: Bench, occasion: Occasion) -> Verification:
    progress.announce("running the source")
    try:
        samples = bench.source_samples()
    except (CannotRun, RunFailed) as error:
        if bench.checks.data is not None and type(error) is RunFailed:
            raise ConversionError(f"the source fails on the given data: {error}") from error
        return _result(bench, "unverified", f"the source could not be run: {error}")
    links, trials = comparable_outputs(bench, samples), list[Trial]()
    try:
        _run_target(bench, links, samples, trials)
    except CannotRun as error:
        return _result(bench, "unverified", f"the target could not be run: {error}")
    except RunFailed as error:
        verification = _failure(bench, links, samples[len(trials)], error)
    else:
        verification = _comparison(bench, links, trials, occasion)
    return replace(verification, input_shapes=tuple({name: x.shape for name, x in s.feeds.items()} for s in samples))


def _run_target(bench: Bench, links: Sequence[OutputLink], samples: Sequence[Sample], trials: list[Trial]) -> None:
    """Adds to `trials`, so that they tell at which sample it fails."""
    wanted = [link.target for link in links if link.target]
    for sample in samples:
        progress.announce(f"running the target: sample {len(trials) + 1:,} of {len(samples):,}")
        (feeds,) = bench.target_feeds([sample])
        trials.append(Trial(sample, bench.shelf.put(feeds), bench.shelf.put(bench.target.run(feeds, wanted))))
    bench.rest()


def _failure(bench: Bench, links: Sequence[OutputLink], sample: Sample, error: RunFailed) -> Verification:
    where = f" ({sample.name})" if sample.name else ""
    bench.notes.append(f"the target fails where the source runs{where}: {error}")
    trial = Trial(sample, bench.target_feeds([sample])[0], {})
    outputs = {link: Comparison(link.name, False, problem="the target does not run") for link in links}
    inside = _look_inside(bench, trial, {link.tensor: y for link, y in outputs.items()})
    return replace(
        _result(bench, "different", *false_declarations(bench, [trial])),
        outputs=tuple(outputs.values()),
        divergence=inside.divergence() if inside else None,
        trace=inside.along_graph() if inside else (),
    )


def _comparison(bench: Bench, links: Sequence[OutputLink], trials: Sequence[Trial], occasion: Occasion) -> Verification:
    judge = OutputJudge(bench, links, trials)
    outputs = judge.reported()
    failed = {link.tensor: judge.outputs[link] for link in judge.failed}
    worst = [trials[number] for number in judge.worst_first(judge.failed or links)[:_MOST_FOR_CAUSES]]
    silent = [] if failed else silent_outputs(bench, links, [trial.sample for trial in trials])
    is_silent = not failed and len(silent) == len(links)
    is_coarse = not failed and not judge.stages and bench.tolerance.could_hide_a_fault(outputs)
    inside = _look_inside(bench, worst[0], failed) if failed or occasion.with_trace or is_silent or is_coarse else None

    doubts = [*judge.doubts, *_doubts_of_the_pair(bench, occasion)]
    if is_silent:
        doubts += _doubts_of_silence(bench, inside if links else None)
    elif silent:
        bench.notes.append(f"on these inputs the source gives next to nothing for {listed([x.name for x in silent])}")
    wrong_step = _wrong_step(bench, inside) if inside and is_coarse else None
    if wrong_step:
        doubts.append(_WRONG_STEP)
    problems = _interface_problems(bench, trials)

    divergence = wrong_step or _divergence(bench, inside, judge.stages, failed)
    overflow, first_nan = causes.overflow_in(bench, worst), causes.nan_in(bench, links, trials)
    # For a target from elsewhere, a new conversion says something only if float16 is seen to be the cause.
    may_be_mended = bool(overflow or first_nan or judge.is_lost or occasion.is_just_converted)
    mending = None
    if failed and may_be_mended and bench.usual_tolerance == FLOAT16:
        suspects = overflow.keep_float32 if overflow else [x.node for x in (first_nan, divergence) if x]
        mending = find_mending(bench, suspects, lambda other: _passes(other, [trial.sample for trial in worst]))
    if overflow and failed:
        overflow = replace(overflow, keep_float32=mending.keep_float32 if mending else ())

    if failed or problems:
        result = _result(bench, "different", *problems)
    else:
        result = _result(bench, "unverified" if doubts else "passed", *doubts)
    return replace(
        result,
        outputs=outputs,
        divergence=divergence,
        overflow=overflow,
        trace=inside.along_graph() if inside else (),
        first_nan=first_nan,
        mending=mending,
        agreement=agreement(judge, trials) if bench.checks.data is not None and len(trials) > 1 else None,
    )


def _doubts_of_the_pair(bench: Bench, occasion: Occasion) -> list[str]:
    doubts = evidence.doubts(bench.source, bench.target, bench.checks.expect, not occasion.is_just_converted)
    if not occasion.is_cut_asked:
        doubts += evidence.unasked_cut(bench.source.file, bench.target.file, bench.left_out)
    return doubts


def _doubts_of_silence(bench: Bench, inside: Inside | None) -> list[str]:
    if inside and inside.agrees_before_the_end() and not bench.source.is_read_back:
        bench.notes.append(f"{_SILENT}, so the last tensors that are not were compared too; real --data shows more")
        return []
    return [f"{_SILENT}, so a wrong target could agree; give inputs that the model responds to with --data"]


def _wrong_step(bench: Bench, inside: Inside) -> NodeComparison | None:
    try:
        return inside.wrong_step()
    except (CannotRun, RunFailed) as error:
        bench.notes.append(f"the steps inside could not be compared one by one: {error}")
        return None


def _interface_problems(bench: Bench, trials: Sequence[Trial]) -> list[str]:
    if note := label_note(bench.source.file, bench.target.file):
        bench.notes.append(note)
    problem = label_problem(bench.source.file, bench.target.file)
    return [*false_declarations(bench, trials), *([problem] if problem else [])]


def _divergence(
    bench: Bench, inside: Inside | None, stages: Stages | None, failed: dict[str, Comparison]
) -> NodeComparison | None:
    """Within its stage, where what fell on either side of an earlier jump does not mislead."""
    if failed and stages:
        wrong = {stages.first_wrong.name: stages.first_wrong} if stages.first_wrong else failed
        if in_stage := _look_inside(bench, stages.trial, wrong):
            return in_stage.divergence(has_jumps=True)
    return inside.divergence() if inside else None


def _passes(bench: Bench, samples: Sequence[Sample]) -> bool:
    links, trials = comparable_outputs(bench, samples), list[Trial]()
    _run_target(bench, links, samples, trials)
    judge = OutputJudge(bench, links, trials)
    return not judge.failed and not judge.doubts


def _look_inside(bench: Bench, trial: Trial, failed: dict[str, Comparison]) -> Inside | None:
    try:
        inside = Inside(bench, trial, failed)
    except (CannotRun, RunFailed) as error:
        bench.notes.append(f"the tensors inside could not be compared: {error}")
        return None
    if failed and bench.checks.expect is not None:
        bench.notes.append(f"tensors that were not saved come from running the source on {bench.source.engine.name}")
    return inside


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
