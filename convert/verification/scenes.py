"""A detector or a segmenter beside its raw source, whose outputs are read in NumPy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from convert import progress
from convert.hub.adapt.vision.heads import Head
from convert.hub.adapt.vision.segmenter import preview_labels
from convert.hub.model import CONFIDENCE, COORDINATES, THRESHOLDS
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.engines.runner import Runner
from convert.running.inputs.samples import Sample
from convert.running.objects import read_boxes, read_scores
from convert.running.pixels import read_classes
from convert.running.scene import RawModel, is_detector, is_segmenter
from convert.verification.bench import Bench
from convert.verification.boxes import Boxes, Matched, compare_boxes, explain_boxes, threshold_for
from convert.verification.checks import Checks
from convert.verification.classes import compare_classes
from convert.verification.links import OutputLink
from convert.verification.noise import Finding, against_noise
from convert.verification.probe import Probe
from convert.verification.record import labels_digest, recorded_labels_digest
from convert.verification.results import Comparison, Verification
from convert.verification.task_results import Explain, Verdict
from convert.verification.tolerance import NEGLIGIBLE

_SILENT = "so a wrong target could agree; give a picture that the model responds to with --data"
# The outputs at first sight, and what holds them against the source's own rounding errors.
_Look = tuple[list[Comparison], Explain]


def check_scene(source: Runner, target: Runner, checks: Checks) -> Verification | None:
    options = source.file.options
    if not ((options.detector and is_detector(target.file)) or (options.segmenter and is_segmenter(target.file))):
        return None
    theirs = [str(label) for label in preview_labels(target.file.outline.metadata) or target.file.outline.labels]
    # Of labels that were given, the target records only a digest. Any others came from the source's metadata.
    digest = recorded_labels_digest(source.file.outline.metadata, target.file.outline.metadata)
    is_by_digest = options.labels is None and digest is not None
    raw = RawModel(source.file.with_options(replace(options, labels=theirs)) if is_by_digest else source.file)
    bench, verdict = Bench(source, target, checks), Verdict(source, target, checks)
    bench.notes = verdict.notes  # that the outputs differ is the point here
    progress.announce("running the source")
    try:
        samples = bench.source_samples()
    except (CannotRun, RunFailed) as error:
        return verdict.source_failed(error)
    progress.announce("running the target")
    try:
        look = _boxes(raw, raw.head, bench, samples, verdict) if raw.head else _classes(raw, bench, samples, verdict)
    except (CannotRun, RunFailed) as error:
        return verdict.target_failed(error, target.file.outline.outputs[0].name)
    outputs = verdict.judge(*look)
    if list(map(str, raw.labels)) != theirs or (is_by_digest and digest not in _digests(theirs)):
        outputs.append(Comparison("labels", False, problem="the target's labels are not those that it was to have"))
    return verdict.result(outputs, [{name: x.shape for name, x in sample.feeds.items()} for sample in samples])


def _digests(labels: Sequence[str]) -> list[str]:
    """Labels that were integers are text in the target."""
    forms: list[Sequence[str | int]] = [labels]
    if all(label.removeprefix("-").isdecimal() for label in labels):
        forms.append(list(map(int, labels)))
    return list(map(labels_digest, forms))


def _head_links(raw: RawModel, head: Head, sample: Sample) -> list[OutputLink]:
    return [
        OutputLink(CONFIDENCE, head.scores, change=partial(read_scores, head, len(raw.labels))),
        OutputLink(COORDINATES, head.boxes, change=partial(read_boxes, head, raw.image_size(sample.feeds))),
    ]


def _boxes(raw: RawModel, head: Head, bench: Bench, samples: Sequence[Sample], verdict: Verdict) -> _Look:
    """Nothing is suppressed: which of two overlapping boxes is kept may turn on a rounding error."""
    trials, is_silent = [], True
    for sample, given in zip(samples, bench.target_feeds(samples), strict=True):
        expected = Boxes(*(link.expected(sample.results[link.tensor]) for link in _head_links(raw, head, sample)))
        least = threshold_for(expected, head.layout.confidence_threshold)
        thresholds = {name: np.full_like(given[name], x) for name, x in zip(THRESHOLDS, (1, least), strict=True)}
        results = bench.target.run({**given, **thresholds}, [CONFIDENCE, COORDINATES])
        if (classes := results[CONFIDENCE].shape[-1]) != len(raw.labels):
            raise RunFailed(f"it scores {classes} classes, not {len(raw.labels)}")
        trials.append(Matched(expected, Boxes(results[CONFIDENCE], results[COORDINATES]), least))
        is_silent = is_silent and not (expected.best > NEGLIGIBLE).any()
    verdict.notes.append(f"{sum(len(trial.rows) for trial in trials)} boxes were matched, before any suppression")
    if is_silent:
        verdict.doubts.append(f"every score of the source is NaN or next to zero, {_SILENT}")

    def explain(probe: Probe, runs: int) -> list[Finding]:
        spreads = (probe.spreads(sample.feeds, _head_links(raw, head, sample), runs) for sample in samples)
        return explain_boxes(trials, [Boxes(x[CONFIDENCE], x[COORDINATES]) for x in spreads], verdict.tolerance)

    return compare_boxes(trials, verdict.tolerance.at_first_sight), explain


def _classes(raw: RawModel, bench: Bench, samples: Sequence[Sample], verdict: Verdict) -> _Look:
    scores, name = raw.score_map(), bench.target.file.outline.outputs[0].name
    tolerance = verdict.tolerance.at_first_sight
    maps = [bench.target.run(feeds, [name])[name] for feeds in bench.target_feeds(samples)]
    trials = [(x.results[scores.name], raw.image_size(x.feeds), got) for x, got in zip(samples, maps, strict=True)]
    # A map in which every pixel has the next class must not pass.
    shifted = [(output, size, (got + 1) % len(raw.labels)) for output, size, got in trials]
    if compare_classes(name, scores, shifted, tolerance).passed:
        verdict.doubts.append(f"the classes' scores are all near ties, {_SILENT}")
    elif all(len(np.unique(got)) == 1 for got in maps):
        verdict.notes.append("one class fills the picture; a real one, given with --data, shows more")

    def explain(probe: Probe, runs: int) -> list[Finding]:
        pairs, spreads = [], []
        for sample, (output, size, got) in zip(samples, trials, strict=True):
            link = OutputLink(name, scores.name, change=partial(read_classes, scores, size=size))
            pairs.append((link.expected(output), got))
            spreads.append(probe.spreads(sample.feeds, [link], runs)[name])
        return [against_noise(pairs, spreads, verdict.tolerance)]

    return [compare_classes(name, scores, trials, tolerance)], explain
