"""The first of the source's nodes that diverges."""

import math
from collections.abc import Container, Mapping, Sequence

from convert.lineage import reads
from convert.verification.results import Comparison, NodeComparison
from translators.graph import Node, present

_NEAR_DB = 10  # an error this near the output's own is taken for its cause, though it be within tolerance


def first_divergence(
    nodes: Sequence[Node[str]], tensors: Mapping[str, Comparison], failed: Sequence[str]
) -> NodeComparison | None:
    """Follows the difference back from the `failed` outputs, so that one which never reaches them is not blamed."""
    errors = [tensors[name].snr_db for name in failed if name in tensors]
    noticeable = min((snr for snr in errors if snr is not None), default=-math.inf) + _NEAR_DB
    agreeing = {
        name
        for name, result in tensors.items()
        if result.passed and name not in failed and (result.snr_db is None or result.snr_db >= noticeable)
    }
    suspects, first = set(failed), None
    for node in reversed(nodes):
        if reached := [name for name in present(node.outputs) if name in suspects and name not in agreeing]:
            suspects.update(reads(node))
            first = next(((node, name) for name in reached if name in tensors), first)
    if first is None:
        return None
    node, name = first
    return NodeComparison(node.origin[1], node.origin[0], tensors[name], _hidden_before(nodes, node, tensors))


def _hidden_before(nodes: Sequence[Node[str]], last: Node[str], shown: Container[str]) -> tuple[str, ...]:
    wanted, found = {name for name in reads(last) if name not in shown}, []
    for node in reversed(nodes[: nodes.index(last)]):
        if not wanted.isdisjoint(node.outputs):
            found.append(node.origin[1])
            wanted.update(name for name in reads(node) if name not in shown)
    return tuple(found[::-1])
