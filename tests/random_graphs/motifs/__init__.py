"""Motifs: functions that add an operator, or a few that belong together, to a draft and return the results."""

from random_graphs.motifs import (
    arithmetic,
    contributed,
    control,
    extremes,
    halves,
    indexing,
    layers,
    patterns,
    sequences,
    shapes,
    special,
    windows,
)

_MODULES = (
    *(arithmetic, contributed, control, extremes, halves, indexing),
    *(layers, patterns, sequences, shapes, special, windows),
)
# Each with how often it is drawn.
MOTIFS = {motif: weight for module in _MODULES for motif, weight in module.MOTIFS.items()}
