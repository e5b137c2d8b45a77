"""The limits of float16, and what the passes of this package ask of values and nodes."""

import math
from collections.abc import Iterator

import numpy as np

from registry import Array
from translators.analysis.schema import ELEMENTWISE, REDUCTIONS
from translators.ir.graph import HALF, Graph, Node, Value, is_integer
from translators.ir.large_arrays import BLOCK_SIZE, PLAIN_BLOCK_SIZE, blocks, stored_order
from translators.ir.match import RESHAPES

LARGEST = float(np.finfo(HALF).max)
SMALLEST = 2.0**-21  # below this float16 keeps under three bits of a number

MOVERS = RESHAPES | {"Concat", "Expand", "Gather", "Pad", "Slice", "Split", "Tile", "Transpose"}
ARITHMETIC = ELEMENTWISE | REDUCTIONS | MOVERS | {"ConstantOfShape", "CumSum", "Range", "Trilu"}


def is_float(x: Value) -> bool:
    return x.dtype.kind not in "bOSU" and not is_integer(x.dtype)


def magnitude(array: Array) -> float:
    """Returns that of the largest finite entry. For float16 it only tells whether one is above `SMALLEST`."""
    if array.size <= BLOCK_SIZE // 16 and type(array) is np.ndarray:
        return _block_magnitude(array)
    magnitudes = [0.0]
    for block in blocks(array.transpose(stored_order(array)), PLAIN_BLOCK_SIZE):
        magnitudes.append(_block_magnitude(block))
        if array.dtype == HALF and magnitudes[-1] >= SMALLEST:  # the rest cannot be out of range
            break
    return max(magnitudes)


def _block_magnitude(array: Array) -> float:
    largest = max(abs(float(array.max(initial=0))), abs(float(array.min(initial=0))))
    return largest if math.isfinite(largest) else float(np.abs(array[np.isfinite(array)]).max(initial=0))


def in_running_order(graph: Graph[Value]) -> Iterator[Node[Value]]:
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            yield from in_running_order(subgraph)
        yield node
