"""The tensors inside two models, compared, and the first of the source's nodes that diverges."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import numpy as np

from convert.lineage import reads
from convert.verification.comparing import compare
from convert.verification.results import Comparison, NodeComparison
from convert.verification.tolerance import Tolerance
from registry import Array
from translators.graph import Node, present

_MASKED = -1e4  # a softmax reads all numbers below this alike, so a float16 target stores smaller ones
_NEAR_DB = 10  # an error this near the output's own is taken for its cause, though it be within tolerance


def compare_inside(name: str, expected: Array, got: Array, tolerance: Tolerance) -> Comparison:
    """A target may hold a tensor with merged axes, and an integer as a float."""
    if expected.size == got.size:
        got = got.reshape(expected.shape)
        if expected.dtype.kind == got.dtype.kind == "f":
            masked = (expected < 1e4 * _MASKED) & (got < _MASKED)
            expected, got = np.where(masked, 0, expected), np.where(masked, 0, got)
    return replace(compare(name, [(expected, got)], tolerance), top1_agreement=None)


def along_graph(nodes: Sequence[Node[str]], tensors: Mapping[str, Comparison]) -> dict[Node[str], NodeComparison]:
    """Each node that can be compared, by its worst result."""
    found = {}
    for node in nodes:
        if results := [tensors[name] for name in present(node.outputs) if name in tensors]:
            worst = max(results, key=lambda result: (not result.passed, result.max_rel_error or 0))
            found[node] = NodeComparison(node.origin[1], node.origin[0], worst)
    return found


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
