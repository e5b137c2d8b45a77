"""What leads to the size of a generated tensor, such as a sound's length, or to a range to quantize in.

A rounding error there does not stay small: it changes the output's shape, or moves every level.
"""

from collections.abc import Iterable, Sequence

from convert.hub.float16.numbers import is_float
from translators.analysis.schema import RANDOM
from translators.ir.graph import Node, Value, present, values_read

# The position from which on their inputs decide a size.
_SIZE_INPUTS = {"ConstantOfShape": 0, "Expand": 1, "Range": 0, "Tile": 1}
_NOISE = RANDOM - {"Dropout"}
_ROUNDING = {"Ceil", "Floor", "Round"}


def deciding_nodes(nodes: Sequence[Node[Value]], outputs: Sequence[Value]) -> set[Node[Value]]:
    quantizers = {node for node in nodes if node.op == "DynamicQuantizeLinear"}
    ranges = quantizers | _leading_to(nodes, (x for node in quantizers for x in node.inputs))
    sizes = (x for node in nodes if node.op in _SIZE_INPUTS for x in node.inputs[_SIZE_INPUTS[node.op] :])
    lengths = _leading_to(nodes, sizes)
    return ranges | (lengths - _shared_with_sampling(nodes, lengths, outputs))


def _leading_to(nodes: Sequence[Node[Value]], values: Iterable[Value | None]) -> set[Node[Value]]:
    found, wanted = set(), set(values)
    if not wanted:
        return set()
    for node in reversed(nodes):
        if node.op not in ("Shape", "Size") and not wanted.isdisjoint(present(node.outputs)):
            found.add(node)
            wanted.update(values_read(node))
    return found


def _shared_with_sampling(
    nodes: Sequence[Node[Value]], lengths: set[Node[Value]], outputs: Sequence[Value]
) -> set[Node[Value]]:
    """A length that is drawn at random differs from run to run by far more than rounding moves it.

    Only the nodes that serve it alone then stay in float32, and not an encoder that the outputs read too.
    """
    if not any(node.op in _NOISE for node in lengths):
        return set()
    shared, wanted = set(), set(outputs)
    for node in reversed(nodes):
        if node.op not in _ROUNDING and any(is_float(y) and y in wanted for y in present(node.outputs)):
            shared.add(node)
            wanted.update(values_read(node))
    return shared
