"""The first of the source's nodes that diverges."""

import math
from collections.abc import Container, Mapping, Sequence

from convert.verification.results import Comparison, NodeComparison
from translators.ir.graph import Node, present
from translators.ir.lineage import reads

_NEAR_DB = 10  # an error this near the output's own is taken for its cause, though it be within tolerance


def first_divergence(
    nodes: Sequence[Node[str]],
    tensors: Mapping[str, Comparison],
    failed: Sequence[str],
    min_snr: float | None,
    has_jumps: bool,
) -> NodeComparison | None:
    """Follows the difference back from the `failed` outputs, so that one which never reaches them is not blamed.

    After a jump a few values are out of tolerance in any target, so where it `has_jumps` only the SNR counts.
    """
    errors = [tensors[name].snr_db for name in failed if name in tensors]
    noticeable = min((snr for snr in errors if snr is not None), default=-math.inf)
    noticeable = min(noticeable, math.inf if min_snr is None else min_snr) + _NEAR_DB  # above that is mere rounding

    def agrees(result: Comparison) -> bool:
        if result.snr_db is None or not math.isfinite(noticeable):
            return result.passed
        return result.snr_db >= noticeable and (result.passed or has_jumps)

    agreeing = {name for name, result in tensors.items() if agrees(result)}.difference(failed)
    suspects, first = set(failed), None
    for node in reversed(nodes):
        if reached := [name for name in present(node.outputs) if name in suspects and name not in agreeing]:
            suspects.update(reads(node))
            first = next(((node, name) for name in reached if name in tensors), first)
    if first is None:
        return None
    node, name = first
    return blamed(nodes, node, tensors[name], tensors)


def blamed(nodes: Sequence[Node[str]], node: Node[str], result: Comparison, shown: Container[str]) -> NodeComparison:
    """The node, with those just before it whose results are not `shown`."""
    return NodeComparison(node.origin[1], node.origin[0], result, _hidden_before(nodes, node, shown))


def _hidden_before(nodes: Sequence[Node[str]], last: Node[str], shown: Container[str]) -> tuple[str, ...]:
    wanted, found = {name for name in reads(last) if name not in shown}, []
    for node in reversed(nodes[: nodes.index(last)]):
        if not wanted.isdisjoint(node.outputs):
            found.append(node.origin[1])
            wanted.update(name for name in reads(node) if name not in shown)
    return tuple(found[::-1])
