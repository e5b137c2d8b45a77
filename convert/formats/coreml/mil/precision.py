"""Which nodes of a float16 program must compute in float32, and the clamping of attention masks."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from registry import Array
from translators.analysis.schema import ELEMENTWISE, REDUCTIONS
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, Graph, Node, Value, is_integer, present
from translators.ir.large_arrays import blocks, elementwise, stored_order
from translators.ir.match import RESHAPES

_LARGEST = float(np.finfo(np.float16).max)
_SMALLEST = 2.0**-21  # below this float16 keeps under three bits of a number
_MASK = -30000.0  # two of these and a score still add up to a finite number

_MOVERS = RESHAPES | {"Concat", "Expand", "Gather", "Pad", "Slice", "Split", "Tile", "Transpose"}
_ARITHMETIC = ELEMENTWISE | REDUCTIONS | _MOVERS | {"ConstantOfShape", "CumSum", "Range", "Trilu"}
_CARRY_MASKS = _MOVERS | {"Add", "Cast", "ConstantOfShape", "Max", "Min", "Mul", "Trilu", "Where"}
_DECIDING_INPUTS = {
    "ConstantOfShape": 0,
    "DynamicQuantizeLinear": 0,
    "Expand": 1,
    "Range": 0,
    "Tile": 1,
}  # from there on
# Whatever the size of their inputs, these give numbers that float16 holds.
_BOUNDED = {
    *("Atan", "Cos", "Erf", "GroupNormalization", "HardSigmoid", "InstanceNormalization", "LayerNormalization", "Log"),
    *("LpNormalization", "RMSNormalization", "ScaledDotProductAttention", "Sigmoid", "Sign", "Sin", "Softmax", "Tanh"),
}


def _is_float(x: Value) -> bool:
    return not is_integer(x.dtype) and x.dtype != BOOL and x.dtype.kind not in "OSU"


def _numbers(node: Node[Value]) -> Iterator[Array]:
    yield from (x.const for x in present(node.inputs) if x.const is not None and _is_float(x))
    for name, value in node.attributes.items():
        if (isinstance(value, np.ndarray) and value.dtype.kind == "f") or (
            isinstance(value, float) and name not in ("epsilon", "seed")
        ):
            yield np.asarray(value)


def _magnitude(array: Array) -> float:
    """Of the largest finite entry."""
    magnitudes = [0.0]
    for block in blocks(array.transpose(stored_order(array))):
        magnitudes.append(_block_magnitude(block))
        if array.dtype == np.float16 and magnitudes[-1] >= _SMALLEST:  # the rest cannot be out of range
            break
    return max(magnitudes)


def _block_magnitude(array: Array) -> float:
    largest = max(abs(float(array.max(initial=0))), abs(float(array.min(initial=0))))
    return largest if np.isfinite(largest) else float(np.abs(array[np.isfinite(array)]).max(initial=0))


def float32_nodes(g: OnnxBuilder, graph: Graph[Value], is_kept: Callable[[Node[Value]], bool]) -> set[Node[Value]]:
    """Also clamps, in place, the constants that only mask a softmax."""
    nodes = list(_in_running_order(graph))
    masking = _masking_nodes(nodes, graph.outputs)
    for node in masking:
        _clamp(g, node)
    chosen = {node for node in nodes if is_kept(node) or not any(map(_is_float, present(node.outputs)))}
    # Control flow does not run on the Neural Engine, and counts with floats often enough.
    chosen |= {inner for node in nodes for subgraph in node.subgraphs for inner in subgraph.all_nodes()}
    return (
        chosen
        | _making_indices(nodes)
        | _deciding(nodes)
        | _using_integers(nodes, masking)
        | _out_of_range(nodes)
        | _summing_squares(nodes)
    )


def _in_running_order(graph: Graph[Value]) -> Iterator[Node[Value]]:
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            yield from _in_running_order(subgraph)
        yield node


def _reads(node: Node[Value]) -> list[Value]:
    return [*present(node.inputs), *(y for subgraph in node.subgraphs for y in subgraph.outputs)]


def _masking_nodes(nodes: Sequence[Node[Value]], outputs: Sequence[Value]) -> set[Node[Value]]:
    """Those whose results go nowhere but into a softmax, where any very negative number means the same."""
    masking, read_as_numbers = set(), set(outputs)
    for node in reversed(nodes):
        reads = _reads(node)
        if node.op in _CARRY_MASKS and read_as_numbers.isdisjoint(node.outputs):
            masking.add(node)
        elif node.op == "ScaledDotProductAttention":
            masking.add(node)
            read_as_numbers.update(reads[:3])
        elif node.op != "Softmax":
            read_as_numbers.update(reads)
    return masking


def _clamp(g: OnnxBuilder, node: Node[Value]) -> None:
    def clamped(array: Array) -> Array:
        return np.where(np.isfinite(array) & (array < -_LARGEST), _MASK, array).astype(array.dtype)

    for position, x in enumerate(node.inputs):
        if x is not None and x.const is not None and _is_float(x) and _magnitude(x.const) > _LARGEST:
            node.inputs[position] = g.constant(elementwise(clamped, x.dtype, x.const))
    if isinstance(value := node.attributes.get("value"), np.ndarray) and value.dtype.kind == "f":
        node.attributes["value"] = clamped(value)


def _making_indices(nodes: Sequence[Node[Value]]) -> set[Node[Value]]:
    """The arithmetic that leads up to an integer or to a size."""
    chosen, wanted = set(), set[Value | None]()
    for node in reversed(nodes):
        gives_integers = node.op == "Cast" and any(is_integer(y.dtype) for y in present(node.outputs))
        if gives_integers or node.op == "Range" or (node.op in _ARITHMETIC and not wanted.isdisjoint(node.outputs)):
            chosen.add(node)
            wanted.update(x for x in present(node.inputs) if _is_float(x))
        elif node.op == "Resize":
            wanted.update(node.inputs[1:])
    return chosen


def _deciding(nodes: Sequence[Node[Value]]) -> set[Node[Value]]:
    """All that leads to the size of a generated tensor, such as a sound's length, or to a range to quantize in.

    A rounding error there does not stay small: it changes the output's shape, or moves every level.
    """
    chosen, deciding = {node for node in nodes if node.op == "DynamicQuantizeLinear"}, set[Value | None]()
    for node in reversed(nodes):
        if node.op not in ("Shape", "Size") and not deciding.isdisjoint(present(node.outputs)):
            chosen.add(node)
            deciding.update(_reads(node))
        elif node.op in _DECIDING_INPUTS:
            deciding.update(node.inputs[_DECIDING_INPUTS[node.op] :])
    return chosen


def _using_integers(nodes: Sequence[Node[Value]], masking: set[Node[Value]]) -> set[Node[Value]]:
    """Floats made from integers may be large and must stay exact, up to the node that mixes them with other data."""
    chosen, exact = set(), set[Value]()
    for node in nodes:
        floats = [x for x in present(node.inputs) if _is_float(x) and x.const is None]
        starts = node.op == "Range" or (node.op == "Cast" and is_integer(present(node.inputs)[0].dtype))
        if starts or (floats and exact.issuperset(floats) and node.op in _ARITHMETIC):
            chosen.add(node)
            exact.update(filter(_is_float, present(node.outputs)))
        elif not exact.isdisjoint(floats) and not (node in masking and node.op != "Mul"):
            chosen.add(node)
    return chosen


def _out_of_range(nodes: Sequence[Node[Value]]) -> set[Node[Value]]:
    """A constant that float16 cannot hold, and what is computed from it until that is back in range."""
    chosen, large, small = set(), set[Value](), set[Value]()
    for node in nodes:
        magnitudes, reads = [_magnitude(array) for array in _numbers(node)], _reads(node)
        is_large = max(magnitudes, default=0) > _LARGEST or not large.isdisjoint(reads)
        is_small = node.op in _ARITHMETIC and (
            any(0 < m < _SMALLEST for m in magnitudes) or not small.isdisjoint(reads)
        )
        if is_large or is_small:
            chosen.add(node)
            if node.op not in _BOUNDED:
                (large if is_large else small).update(filter(_is_float, present(node.outputs)))
    return chosen


def _summing_squares(nodes: Sequence[Node[Value]]) -> set[Node[Value]]:
    """A spelled-out norm, from its squares to their root: the square of 256 is already too large."""
    chosen = {node for node in nodes if node.op in ("ReduceL2", "ReduceSumSquare")}
    sums = {node.outputs[0] for node in chosen if node.op == "ReduceSumSquare"}
    for node in nodes:
        reads = present(node.inputs)
        square = reads[0].producer if reads and node.op in ("ReduceMean", "ReduceSum") else None
        if square and (square.op == "Pow" or (square.op == "Mul" and square.inputs[0] is square.inputs[1])):
            chosen |= {square, node}
        elif node.op in _ARITHMETIC and not sums.isdisjoint(reads):
            chosen.add(node)
        else:
            continue
        if node.op not in ("Log", "Pow", "Sqrt"):
            sums.add(node.outputs[0])
    return chosen
