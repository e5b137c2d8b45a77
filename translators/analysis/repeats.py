"""The counts of a tiling, which should be fixed: a tiling by computed ones has crashed off the CPU."""

from translators.analysis.elements import elements_of
from translators.ir.graph import Value


def counts_beside_broadcasts(x: Value, repeats: Value) -> list[int] | None:
    """A Tile's counts, with 1 in place of each computed one.

    None unless every computed count is for an axis of size 1, which a broadcast can then repeat.
    """
    counts = elements_of(repeats)
    pairs = list(zip([None] * x.rank if counts is None else counts, x.shape, strict=True))
    if all(isinstance(count, int) or size == 1 for count, size in pairs):
        return [count if isinstance(count, int) else 1 for count, _ in pairs]
    return None


def fixed_repeats(x: Value, shape: Value) -> list[int] | None:
    """How often `x` is repeated along each axis of the result, if that is the same in every run."""
    if (targets := elements_of(shape)) is None:
        return None
    rank = max(x.rank, len(targets))
    own_sizes = (1,) * (rank - x.rank) + x.shape
    target_sizes = [1] * (rank - len(targets)) + list(targets)
    repeats = []
    for own, target in zip(own_sizes, target_sizes, strict=True):
        if own == 1 and isinstance(target, int):
            repeats.append(target)
        elif target in (1, own) or (isinstance(own, int) and own > 1):
            repeats.append(1)
        else:
            return None
    return repeats if min(repeats, default=1) > 0 else None
