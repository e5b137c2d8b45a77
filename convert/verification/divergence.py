"""The first of the source's nodes that diverges."""

import math
from collections.abc import Container, Mapping, Sequence, Set

from convert.verification.results import Comparison, NodeComparison
from translators.ir.graph import Node, present
from translators.ir.lineage import reads

_NOISE_DB = 12  # a tensor under this is noise
_CLEAR_DB = 6  # a tensor this far above its tolerance is sound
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
    return NodeComparison(node.origin[1], node.origin[0], tensors[name], _hidden_before(nodes, node, tensors))


def first_collapse(
    nodes: Sequence[Node[str]], tensors: Mapping[str, Comparison], weights: Set[str], min_snr: float
) -> NodeComparison | None:
    """A node with weights that turns sound inputs into noise, which narrowing them does not do."""
    levels: dict[str | None, float] = {}
    for node in nodes:
        before = min((levels.get(name, math.inf) for name in reads(node)), default=math.inf)
        levels |= dict.fromkeys(node.outputs, before)
        for name in present(node.outputs):
            if name in tensors and (after := tensors[name].snr_db) is not None:
                levels[name] = after
                is_noise = after < min(min_snr, _NOISE_DB) and not tensors[name].passed
                if is_noise and before > min_snr + _CLEAR_DB and not weights.isdisjoint(reads(node)):
                    merged = _hidden_before(nodes, node, tensors)
                    return NodeComparison(node.origin[1], node.origin[0], tensors[name], merged)
    return None


def _hidden_before(nodes: Sequence[Node[str]], last: Node[str], shown: Container[str]) -> tuple[str, ...]:
    wanted, found = {name for name in reads(last) if name not in shown}, []
    for node in reversed(nodes[: nodes.index(last)]):
        if not wanted.isdisjoint(node.outputs):
            found.append(node.origin[1])
            wanted.update(name for name in reads(node) if name not in shown)
    return tuple(found[::-1])
