"""Two sets of scored boxes, matched whatever their order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from convert.hub.model import CONFIDENCE, COORDINATES
from convert.verification.comparing import compare
from convert.verification.results import Comparison
from convert.verification.task_results import leeway
from convert.verification.tolerance import Tolerance
from registry import Array

_FEWEST, _MOST = 20, 300  # boxes to ask for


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


def compare_boxes(trials: Sequence[tuple[Boxes, Boxes, float]], tolerance: Tolerance) -> list[Comparison]:
    """Each trial has all of the source's boxes, the target's, and the score from which the target was to give them."""
    scores, places, missing, surplus = [], [], 0, 0
    for expected, got, least in trials:
        if got.scores.shape[1:] != expected.scores.shape[1:]:
            problem = f"it has {got.scores.shape[-1]} classes, not {expected.scores.shape[-1]}"
            return [Comparison(CONFIDENCE, False, problem=problem)]
        matches = _matches(expected, got)
        theirs, ours = list(matches), list(matches.values())
        scores.append((expected.scores[ours], got.scores[theirs]))
        places.append((expected.places[ours], got.places[theirs]))
        is_due = expected.best > least + leeway(tolerance, float(expected.best.max(initial=0)))
        missing += int(np.delete(is_due, ours).sum())
        surplus += len(got.scores) - len(matches)
    outputs = [
        compare(CONFIDENCE, scores, tolerance),
        replace(compare(COORDINATES, places, tolerance), top1_agreement=None),
    ]
    if missing or surplus:
        problem = f"it lacks {missing} of the source's boxes" if missing else f"it has {surplus} boxes too many"
        outputs[0] = replace(outputs[0], passed=False, problem=problem)
    return outputs
