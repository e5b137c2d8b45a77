"""Upper bounds on sizes that are not fixed, from the slices that made them."""

from translators.ir.graph import Value, padded, present
from translators.ir.match import Constant, Op, behind, match

_FURTHEST = 16  # how many nodes back a size is followed


def most_entries(x: Value, axis: int) -> int | None:
    """How long `x` can be along `axis`, where that is known."""
    dim = x.shape[axis]
    if isinstance(dim, int):
        return dim
    for _ in range(_FURTHEST):
        if x.producer is None or x.guessed:
            return None
        earlier = [source for source in present(x.producer.inputs) if dim in (source.known_shape or ())]
        if not earlier:
            return _slice_width(x, x.shape.index(dim)) if x.producer.op == "Slice" else None
        x = earlier[0]
    return None


def _slice_width(y: Value, axis: int) -> int | None:
    assert y.producer is not None
    _, starts, ends, axes, steps = padded(y.producer.inputs, 5)
    if any(x is not None and x.const is None for x in (axes, steps)) or not isinstance(starts.shape[0], int):
        return None
    sliced = list(range(starts.size(0))) if axes is None else [y.axis(each) for each in axes.const.tolist()]
    if axis not in sliced or (steps is not None and steps.const[sliced.index(axis)] < 1):
        return None
    start_base, start = _as_sum(starts, sliced.index(axis))
    end_base, end = _as_sum(ends, sliced.index(axis))
    if start_base is not end_base:
        return None
    if start_base is not None:
        return max(end - start, 0)
    if start < 0 <= end:
        return min(-start, end)
    return max(end - start, 0) if (start < 0) == (end < 0) else None


def _as_sum(bounds: Value, index: int) -> tuple[Value | None, int]:
    """An entry of a vector, as that of a run-time vector (if any) plus a number."""
    if bounds.const is not None:
        return None, int(bounds.const[index])
    base, offset = bounds, 0
    is_single = bounds.shape == (1,)  # only then do reshapes leave the entry where it is
    for _ in range(_FURTHEST):
        if is_single:
            base = behind(base)[-1]
        found = match(Op("Add", "base", Constant("offset")), base)
        if found is None or found.array("offset").size != 1:
            break
        base, offset = found["base"], offset + int(found.array("offset").item())
    return base, offset
