"""The node that first makes a NaN."""

from collections.abc import Mapping, Sequence

from convert.running.engines.read_back import ReadBack
from registry import Array
from translators.ir.graph import Graph, Node, present
from translators.ir.lineage import reads, written


def first_nan(engine: ReadBack, graph: Graph[str], feeds: Mapping[str, Array], ends: Sequence[str]) -> Node[str] | None:
    """It is followed back from the `ends`, so that one which is masked on the way is not blamed."""
    names = written(graph)
    try:
        with_nans = engine.with_nans(feeds, names)
    finally:
        engine.close()
    suspects, first = {*ends} & with_nans or {*graph.outputs}, None
    for node in reversed(graph.nodes):
        if any(y in suspects and y in with_nans for y in present(node.outputs)):
            suspects.update(reads(node))
            first = node
    return first
