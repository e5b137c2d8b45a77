"""A classifier's labels: whether they are the ones asked for, and when a near tie excuses another."""

from collections.abc import Iterable

import numpy as np

from convert.files.labels import read_labels
from convert.running.model_file import ModelFile
from convert.text import listed
from convert.verification.comparing import Pair, differing
from convert.verification.record import labels_digest, recorded_labels_digest
from convert.verification.tolerance import NEGLIGIBLE
from registry import Array


def labels_of(source: ModelFile, target: ModelFile) -> Array:
    if source.options.labels is not None:
        return read_labels(source.options.labels)
    return np.array(source.outline.labels or target.outline.labels)


def has_own_labels(source: ModelFile) -> bool:
    return source.options.labels is not None or bool(source.outline.labels)


def label_problem(source: ModelFile, target: ModelFile) -> str | None:
    """Random inputs reach few classes, so the lists themselves are compared."""
    theirs = list(target.outline.labels)
    if not theirs:
        return None
    if not has_own_labels(source):
        digest = recorded_labels_digest(source.outline.metadata, target.outline.metadata)
        is_changed = digest is not None and digest != labels_digest(theirs)
        return "the target's labels are not those that its conversion was given" if is_changed else None
    asked = labels_of(source, target).tolist()
    if source.options.labels is None:  # a classifier may list its own classes in another order
        known = set(asked)
        wrong = [label for label in theirs if label not in known] if len(asked) == len(theirs) else []
        return f"the target has labels that the source lacks: {listed(wrong)}" if wrong else None
    if len(asked) != len(theirs):
        return f"the target has {len(theirs)} labels, and {len(asked)} are given"
    for position, (ours, other) in enumerate(zip(asked, theirs, strict=True)):
        if ours != other:
            return f"the target calls class {position} {other!r}, and the given labels call it {ours!r}"
    return None


def label_note(source: ModelFile, target: ModelFile) -> str | None:
    is_known = has_own_labels(source) or recorded_labels_digest(source.outline.metadata, target.outline.metadata)
    if target.outline.labels and not is_known:
        return "the target's labels could not be compared with any others; give the right ones with --labels"
    return None


def column_order(source: ModelFile, target: ModelFile) -> list[int] | None:
    """The target's column for each of the source's classes, where a classifier lists them in another order."""
    ours, theirs = source.outline.labels, target.outline.labels
    if ours == theirs or set(ours) != set(theirs) or not len(ours) == len(theirs) == len(set(ours)):
        return None
    columns = {label: column for column, label in enumerate(theirs)}
    return [columns[label] for label in ours]


def are_near_ties(predictions: Iterable[Pair], scores: Iterable[Pair], labels: Array) -> bool:
    """Whether each label that differs is the target's best, and is no farther from the source's than the scores are."""
    names = labels.astype(str)
    for (expected, got), (ours, theirs) in zip(predictions, scores, strict=True):
        if not (expected.size == got.size and ours.size == theirs.size == expected.size * len(labels)):
            return False
        ours, theirs = (side.reshape(-1, len(labels)).astype(float) for side in (ours, theirs))
        expected, got = expected.ravel(), got.ravel()
        if got.dtype.kind == "f":  # MXNet holds whole numbers so
            got = got.astype(int)
        for row in np.flatnonzero(differing(expected, got)):
            first, second = (names == str(side[row]) for side in (expected, got))
            if not first.any() or not second.any():
                return False
            error = np.abs(ours[row] - theirs[row])[first | second].max()
            is_close = abs(ours[row][first].max() - ours[row][second].max()) <= 2 * error + NEGLIGIBLE
            if not is_close or theirs[row][second].max() < theirs[row].max() - NEGLIGIBLE:
                return False
    return True
