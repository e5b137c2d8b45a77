"""Two sets of scored boxes, matched whatever their order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from convert.hub.model import CONFIDENCE, COORDINATES
from convert.verification.comparing import compare
from convert.verification.noise import Finding, against_noise
from convert.verification.results import Comparison
from convert.verification.task_results import leeway
from convert.verification.tolerance import Tolerance
from registry import Array

_FEWEST, _MOST = 20, 300  # boxes to ask for
_MARGIN = 3  # one rounding error is unlike another


class Boxes(NamedTuple):
    scores: Array
    places: Array

    @property
    def best(self) -> Array:
        return np.nan_to_num(self.scores).max(1, initial=0)


def threshold_for(expected: Boxes, usual: float) -> float:
    """The usual one, moved until a fair number of boxes pass: random pixels hold no objects."""
    ranked = np.sort(expected.best)[::-1]
    lowest, highest = (float(ranked[count]) if count < len(ranked) else 0.0 for count in (_MOST, _FEWEST))
    return max(min(usual, highest), min(lowest, float(ranked.max(initial=0)) * 0.9), 0.0)


def _matches(expected: Boxes, got: Boxes) -> dict[int, int]:
    """For each of the target's boxes, the nearest of the source's that no nearer one has taken."""
    candidates, rows = (np.nan_to_num(np.hstack(boxes)).astype(np.float32) for boxes in (expected, got))
    distances = np.array([np.abs(candidates - row).max(1) for row in rows]).reshape(len(rows), len(candidates))
    found = {}
    for row in np.argsort(distances.min(1, initial=np.inf))[: len(candidates)]:
        found[int(row)] = int(distances[row].argmin())
        distances[:, found[int(row)]] = np.inf
    return found


class Matched:
    """All of the source's boxes, and those that the target gave for the threshold `least`."""

    def __init__(self, expected: Boxes, got: Boxes, least: float) -> None:
        self._expected, self._least = expected, least
        matches = _matches(expected, got)
        theirs, self.rows = list(matches), list(matches.values())
        self.scores = expected.scores[self.rows], got.scores[theirs]
        self.places = expected.places[self.rows], got.places[theirs]
        self.surplus = len(got.scores) - len(matches)

    def missing(self, tolerance: Tolerance, spreads: Array | None = None) -> int:
        """How many boxes clearly above the threshold the target lacks. `spreads` say how far rounding moves a score."""
        best = self._expected.best
        doubt = leeway(tolerance, float(best.max(initial=0)))
        if spreads is not None:
            best = best - _MARGIN * spreads.max(1)
        return int(np.delete(best > self._least + doubt, self.rows).sum())


def compare_boxes(trials: Sequence[Matched], tolerance: Tolerance) -> list[Comparison]:
    scores = compare(CONFIDENCE, [trial.scores for trial in trials], tolerance)
    places = compare(COORDINATES, [trial.places for trial in trials], tolerance)
    if missing := sum(trial.missing(tolerance) for trial in trials):
        scores = replace(scores, passed=False, problem=f"it lacks {missing} of the source's boxes")
    if surplus := sum(trial.surplus for trial in trials):
        scores = replace(scores, passed=False, problem=f"it has {surplus} boxes too many")
    return [scores, replace(places, top1_agreement=None)]


def explain_boxes(trials: Sequence[Matched], spreads: Sequence[Boxes], tolerance: Tolerance) -> list[Finding]:
    """`spreads` say how far rounding moves each of the source's boxes."""
    pairs = list(zip(trials, spreads, strict=True))
    scores = against_noise([x.scores for x in trials], [moved.scores[x.rows] for x, moved in pairs], tolerance)
    places = against_noise([x.places for x in trials], [moved.places[x.rows] for x, moved in pairs], tolerance)
    if any(x.surplus or x.missing(tolerance.at_first_sight, moved.scores) for x, moved in pairs):
        scores = Finding.BEYOND
    return [scores, places]
