"""What float16 and NaNs have to do with a result."""

from collections.abc import Sequence

import numpy as np

from convert import progress
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.engines.rounding import as_stored
from convert.verification.bench import Bench, Trial
from convert.verification.links import OutputLink
from convert.verification.names import attribute_nodes
from convert.verification.nans import first_nan
from convert.verification.overflow import find_overflow
from convert.verification.results import FirstNan, Overflow
from registry import Array


def overflow_in(bench: Bench, trials: Sequence[Trial]) -> Overflow | None:
    target = bench.target.file
    if not target.outline.float16_tensors:
        return None
    progress.announce("looking for float16 overflow")
    bench.rest()
    try:
        return find_overflow(bench.source.file.graph(), target, bench.tensor_names, [x.feeds for x in trials])
    except (CannotRun, RunFailed) as error:
        bench.notes.append(f"float16 overflow could not be looked for: {error}")
        return None


def _nans(array: Array) -> int:
    return int(np.isnan(array).sum()) if array.dtype.kind == "f" else 0


def nan_in(bench: Bench, links: Sequence[OutputLink], trials: Sequence[Trial]) -> FirstNan | None:
    """In the target where it has more than the source, and otherwise in the source."""
    found = None
    for trial in trials:
        for link in links:
            ours = _nans(trial.sample.results[link.tensor])
            if link.target and link.target in trial.results and _nans(trial.results[link.target]) > ours:
                return _locate(bench, trial, link, in_target=True)
            found = found or ((trial, link) if ours else None)
    return _locate(bench, *found, in_target=False) if found else None


def _locate(bench: Bench, trial: Trial, link: OutputLink, in_target: bool) -> FirstNan | None:
    progress.announce("looking for the first NaN")
    bench.rest()
    source, target = bench.source.file, bench.target.file
    try:
        if not in_target:
            node = first_nan(ReadBack(source, None, True), source.graph(), trial.sample.feeds, [link.tensor])
        elif node := first_nan(ReadBack(target, as_stored, True), target.graph(), trial.feeds, [link.target or ""]):
            node = attribute_nodes(source.graph(), [node], bench.tensor_names).get(node, node)
    except (CannotRun, RunFailed) as error:
        bench.notes.append(f"the first NaN could not be looked for: {error}")
        return None
    return FirstNan("target" if in_target else "source", node.origin[1], node.origin[0]) if node else None
