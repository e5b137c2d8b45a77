"""Whether a decoder tells the tokens of one call apart. One that was exported for a token at a time may not."""

from collections.abc import Iterator

from convert.hub.adapt.decoder.extents import Trial
from translators.ir.graph import Value, present


def is_masked_by_query(scores: Value, computed: set[Value], trial: Trial) -> bool:
    """`scores` go into a softmax over the keys. The trial must have several new tokens."""
    return any(_differs_by_query(trial[mask]) for mask in _masks(scores, computed))


def _masks(scores: Value, computed: set[Value]) -> Iterator[Value]:
    """All that joins the scores after the product of the queries and the keys, and depends on no token."""
    fresh = {scores}
    while fresh:
        x = fresh.pop()
        if x not in computed:
            yield x
        elif x.producer and x.producer.op != "MatMul":
            fresh.update(present(x.producer.inputs))


def _differs_by_query(mask: Value) -> bool:
    if mask.rank < 2 or 1 in mask.shape[-2:]:
        return False
    return mask.const is None or bool((mask.const != mask.const[..., :1, :]).any())
