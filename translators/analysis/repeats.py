"""An Expand as a tiling by fixed counts. Expanding to a shape that is computed has crashed off the CPU."""

from translators.analysis.elements import elements_of
from translators.ir.graph import Value


def fixed_repeats(x: Value, shape: Value) -> list[int] | None:
    """How often `x` is repeated along each axis of the result, if that is the same in every run."""
    if (targets := elements_of(shape)) is None:
        return None
    rank = max(x.rank, len(targets))
    repeats = []
    for own, target in zip((1,) * (rank - x.rank) + x.shape, [1] * (rank - len(targets)) + list(targets), strict=True):
        if own == 1 and isinstance(target, int):
            repeats.append(target)
        elif target in (1, own) or (isinstance(own, int) and own > 1):
            repeats.append(1)
        else:
            return None
    return repeats if min(repeats, default=1) > 0 else None
