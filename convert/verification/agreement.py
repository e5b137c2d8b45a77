"""How a test set fares, sample by sample."""

from collections.abc import Sequence

from convert.verification.bench import Trial
from convert.verification.outputs import OutputJudge
from convert.verification.results import Agreement, WorstSample

_MOST_SHOWN = 5


def agreement(judge: OutputJudge, trials: Sequence[Trial]) -> Agreement | None:
    links = list(judge.fits)
    if not links:
        return None
    within = sum(all(judge.fits[link][number].is_within for link in links) for number in range(len(trials)))
    worst = []
    for number in judge.worst_first(links)[:_MOST_SHOWN]:
        fits = {link.name: judge.fits[link][number] for link in links}
        name, fit = max(fits.items(), key=lambda entry: (not entry[1].is_within, entry[1].error))
        if fit.error or not fit.is_within:
            worst.append(WorstSample(trials[number].sample.name, name, fit.error, fit.is_within))
    return Agreement(len(trials), within, tuple(worst))
