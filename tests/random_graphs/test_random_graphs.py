"""The quick run. `python -m random_graphs SEED SEED TARGET` shows a graph that fails here."""

from collections import Counter

import numpy as np
import pytest

from random_graphs import judges
from random_graphs.conditioning import Rejected
from random_graphs.draft import Draft
from random_graphs.motifs import MOTIFS
from random_graphs.runs import FAULTS, TARGETS, try_seed

SEEDS = range(150)


@pytest.mark.parametrize("target", TARGETS)
def test_random_graphs(target):
    outcomes = {seed: try_seed(target, seed) for seed in SEEDS}
    assert not {seed: outcome.detail for seed, outcome in outcomes.items() if outcome.kind in FAULTS}
    assert Counter(outcome.kind for outcome in outcomes.values())["passed"] >= 0.95 * len(SEEDS)


@pytest.mark.parametrize("motif", MOTIFS, ids=lambda motif: motif.__name__)
def test_each_motif_can_be_drawn(motif):
    assert any(Draft(seed).attempt(motif) for seed in range(100))


def test_a_step_after_rounding_is_rejected():
    d = Draft(0)
    x = d.fed(*[np.float32([0.1, 0.25])] * 2)
    d.op("Floor", d.op("Mul", x, 5.0))
    with pytest.raises(Rejected, match="ill-conditioned"):
        d.op("Floor", d.op("Mul", x, 10.0))


@pytest.mark.parametrize("got", [[1.001, 2], [1, np.nan], [[1, 2]]])
def test_other_numbers_are_wrong(got):
    with pytest.raises(judges.Wrong):
        judges.compare([[np.float32(got)]], [[np.float32([1, 2])]], "target")
