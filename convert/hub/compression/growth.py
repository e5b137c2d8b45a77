"""The packed weights that a target could not keep packed, and the one warning of them."""

from collections.abc import Iterable, Iterator

from convert.text import counted
from translators.ir.graph import Graph, Value
from translators.ir.packed import PackedWeight, Stock, packed_form

_TOLERATED_GROWTH = 1.125  # of one weight: a format may spell out zero points that another leaves out
_LEAST_REPORTED = 1024  # bytes
_LEAST_REPORTED_SHARE = 0.01  # of all packed weights
_COMPUTED_ON = "they are computed on, or are not a layer's own weights"


def packed_weights(graph: Graph[Value]) -> Iterator[PackedWeight]:
    constants = dict.fromkeys(x for node in graph.all_nodes() for x in node.inputs if x and x.const is not None)
    return (weight for x in constants if (weight := packed_form(x.const)) is not None)


def note_stored(weight: PackedWeight, stored_bytes: int, cause: str) -> None:
    """The target takes that many bytes for the weight. `cause` says why, if that is more than it had."""
    for stock in weight.stocks:
        stock.is_stored = True
    before = weight.stored_bytes()
    if weight.stocks and stored_bytes > _TOLERATED_GROWTH * before:
        weight.stocks[0].growth += stored_bytes - before
        weight.stocks[0].cause = cause


def growth_warnings(stocks: Iterable[Stock], float_bytes: int) -> list[str]:
    """Returns one warning or none. `float_bytes` is the size of an expanded element in the target."""
    total = 0  # bytes of all packed weights
    count = before = growth = 0  # of those that grow
    causes: dict[str, None] = {}
    for stock in stocks:
        total += stock.stored_bytes
        is_expanded = bool(stock.expansions) and not stock.is_stored
        own = stock.size * float_bytes - stock.stored_bytes if is_expanded else stock.growth
        if own > 0:
            count += 1
            before += stock.stored_bytes
            growth += own
            causes[stock.cause or _COMPUTED_ON] = None
    if growth < max(_LEAST_REPORTED, _LEAST_REPORTED_SHARE * total):
        return []
    sizes = f"from {before:,} to {before + growth:,} bytes ({1 + growth / before:.1f} times)"
    return [f"compressed weights are expanded, so {counted(count, 'tensor')} will grow {sizes}: {'; '.join(causes)}"]
