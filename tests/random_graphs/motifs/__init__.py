"""Motifs: functions that add an operator, or a few that belong together, to a draft and return the results."""

from random_graphs.motifs import arithmetic, control, extremes, indexing, layers, patterns, shapes, special, windows

# Each with how often it is drawn.
MOTIFS = {
    motif: weight
    for module in (arithmetic, control, extremes, indexing, layers, patterns, shapes, special, windows)
    for motif, weight in module.MOTIFS.items()
}
