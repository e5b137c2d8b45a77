"""A row for each of the source's nodes: what it became, and how far its result is from the source's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from convert.verification.names import attribute_nodes, match_tensors
from convert.verification.results import Comparison, NodeComparison
from translators.ir.graph import Graph, Value
from translators.ir.lineage import written

Origin = tuple[str, str]
Became = Mapping[Origin, Counter[str]]  # the target's operators for each of the source's nodes


@dataclass(frozen=True)
class Row:
    number: int
    node: str
    operator: str
    became: Sequence[tuple[str, int]]
    result: Comparison | None


def _tally(pairs: Iterable[tuple[Origin, str]]) -> Became:
    found: dict[Origin, Counter[str]] = defaultdict(Counter)
    for origin, op in pairs:
        found[origin][op] += 1
    return dict(found)


def as_converted(target: Graph[Value]) -> Became:
    return _tally((node.origin, node.op) for node in target.all_nodes())


def by_names(source: Graph[str], target: Graph[str]) -> Became:
    """For two files, which tell nothing more."""
    origins = attribute_nodes(source, target.nodes, match_tensors(written(source), written(target)))
    return _tally((origin.origin, node.op) for node, origin in origins.items())


def list_rows(source: Graph[str], became: Became, trace: Sequence[NodeComparison]) -> list[Row]:
    """What belongs to no node of the file, such as an output's cast or the parts of a function, comes last."""
    results = {(entry.operator, entry.node): entry.tensor for entry in trace}
    origins = dict.fromkeys([*(node.origin for node in source.all_nodes()), *became])
    return [
        Row(number, origin[1], origin[0], list(became.get(origin, {}).items()), results.get(origin))
        for number, origin in enumerate(origins, 1)
    ]
