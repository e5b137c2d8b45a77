"""A detector or a segmenter beside its raw source, whose outputs are read in NumPy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from convert import progress
from convert.hub.adapt.vision.heads import Head
from convert.hub.adapt.vision.segmenter import preview_labels
from convert.hub.model import CONFIDENCE, COORDINATES, THRESHOLDS
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.engines.runner import Runner
from convert.running.inputs.samples import Sample
from convert.running.objects import read_head
from convert.running.scene import RawModel, is_detector, is_segmenter
from convert.verification.bench import Bench
from convert.verification.boxes import Boxes, compare_boxes, threshold_for
from convert.verification.checks import Checks
from convert.verification.classes import compare_classes
from convert.verification.comparing import compare
from convert.verification.results import Comparison, Verification
from convert.verification.task_results import Verdict
from convert.verification.tolerance import FLOAT16, NEGLIGIBLE, Tolerance
from registry import Array

_SILENT = "so a wrong target could agree; give a picture that the model responds to with --data"
_Compare = Callable[[Tolerance], list[Comparison]]


def check_scene(source: Runner, target: Runner, checks: Checks) -> Verification | None:
    options = source.file.options
    if not ((options.detector and is_detector(target.file)) or (options.segmenter and is_segmenter(target.file))):
        return None
    theirs = [str(label) for label in preview_labels(target.file.outline.metadata) or target.file.outline.labels]
    # The target's record of its options leaves out the labels, which it holds anyway.
    raw = RawModel(source.file.with_options(replace(options, labels=options.labels or theirs)))
    bench, verdict = Bench(source, target, checks), Verdict(source, target, checks)
    bench.notes = verdict.notes  # that the outputs differ is the point here
    progress.announce("running the source")
    try:
        samples = bench.source_samples()
    except (CannotRun, RunFailed) as error:
        return verdict.source_failed(error)
    progress.announce("running the target")
    try:
        comparing = (
            _boxes(raw, raw.head, bench, samples, verdict) if raw.head else _classes(raw, bench, samples, verdict)
        )
    except (CannotRun, RunFailed) as error:
        return verdict.target_failed(error, target.file.outline.outputs[0].name)
    outputs = verdict.judge(comparing, lambda *engines: _rounding_errors(raw, samples, *engines))
    if list(map(str, raw.labels)) != theirs:
        outputs.append(Comparison("labels", False, problem="the target's labels are not those that are given"))
    return verdict.result(outputs, [{name: x.shape for name, x in sample.feeds.items()} for sample in samples])


def _read(raw: RawModel, head: Head, feeds: Mapping[str, Array], results: Mapping[str, Array]) -> Boxes:
    return Boxes(*read_head(head, results, len(raw.labels), raw.image_size(feeds)))


def _boxes(raw: RawModel, head: Head, bench: Bench, samples: Sequence[Sample], verdict: Verdict) -> _Compare:
    """Nothing is suppressed: which of two overlapping boxes is kept may turn on a rounding error."""
    trials = []
    for sample, feeds in zip(samples, bench.target_feeds(samples), strict=True):
        expected = _read(raw, head, sample.feeds, sample.results)
        least = threshold_for(expected, head.layout.confidence_threshold)
        feeds |= {name: np.full_like(feeds[name], x) for name, x in zip(THRESHOLDS, (1, least), strict=True)}
        results = bench.target.run(feeds, [CONFIDENCE, COORDINATES])
        trials.append((expected, Boxes(results[CONFIDENCE], results[COORDINATES]), least))
    verdict.notes.append(f"{sum(len(got.scores) for _, got, _ in trials)} boxes were matched, before any suppression")
    if not any((expected.best > NEGLIGIBLE).any() for expected, _, _ in trials):
        verdict.doubts.append(f"every score of the source is NaN or next to zero, {_SILENT}")
    return lambda tolerance: compare_boxes(trials, tolerance)


def _classes(raw: RawModel, bench: Bench, samples: Sequence[Sample], verdict: Verdict) -> _Compare:
    scores, name = raw.score_map(), bench.target.file.outline.outputs[0].name
    maps = [bench.target.run(feeds, [name])[name] for feeds in bench.target_feeds(samples)]
    trials = [(x.results[scores.name], raw.image_size(x.feeds), got) for x, got in zip(samples, maps, strict=True)]
    # A map in which every pixel has the next class must not pass.
    shifted = [(output, size, (got + 1) % len(raw.labels)) for output, size, got in trials]
    if compare_classes(name, scores, shifted, verdict.tolerance).passed:
        verdict.doubts.append(f"the classes' scores are all near ties, {_SILENT}")
    elif all(len(np.unique(got)) == 1 for got in maps):
        verdict.notes.append("one class fills the picture; a real one, given with --data, shows more")
    return lambda tolerance: [compare_classes(name, scores, trials, tolerance)]


def _rounding_errors(raw: RawModel, samples: Sequence[Sample], exact: ReadBack, rough: ReadBack) -> list[Comparison]:
    def computed(engine: ReadBack, sample: Sample) -> list[Array]:
        results = engine.run(sample.feeds, list(sample.results))
        return list(_read(raw, raw.head, sample.feeds, results)) if raw.head else [results[raw.score_map().name]]

    runs = [zip(computed(exact, sample), computed(rough, sample), strict=True) for sample in samples]
    return [compare("", pairs, FLOAT16) for pairs in zip(*runs, strict=True)]
