"""Which nodes of a float16 model must compute in float32, as far as its graph tells."""

from collections.abc import Mapping, Sequence

import numpy as np

from convert.hub.float16.decisions import deciding_nodes
from convert.hub.float16.masks import masking_nodes
from convert.hub.float16.numbers import ARITHMETIC, LARGEST, SMALLEST, in_running_order, is_float, magnitude
from convert.hub.float16.signals import sensitive_nodes
from translators.ir.graph import HALF, Graph, Node, Value, is_integer, present, values_read
from translators.ir.large_arrays import BLOCK_SIZE
from translators.ir.parallel import in_parallel

_WEIGHTS_AHEAD = 64  # most are light
_GUARDS = {"Add", "Clip", "Max", "Sub"}
# Whatever the size of their inputs, these give numbers that float16 holds.
_BOUNDED = {
    *("Atan", "Cos", "Erf", "GroupNormalization", "HardSigmoid", "InstanceNormalization", "LayerNormalization", "Log"),
    *("LpNormalization", "RMSNormalization", "ScaledDotProductAttention", "Sigmoid", "Sign", "Sin", "Softmax", "Tanh"),
}


def float32_nodes(graph: Graph[Value], given: set[Node[Value]]) -> set[Node[Value]]:
    """Returns the `given` nodes, and those that are known to lose the result in float16."""
    nodes = list(in_running_order(graph))
    chosen = given | deciding_nodes(nodes, graph.outputs) | _out_of_range(nodes) | sensitive_nodes(nodes)
    if graph.has("Cast", "Range", "Resize"):
        chosen |= _making_indices(nodes) | _using_integers(nodes, masking_nodes(nodes, graph.outputs))
    if graph.has("ReduceL2", "ReduceMean", "ReduceSum", "ReduceSumSquare"):
        chosen |= _summing_squares(nodes)
    return chosen | _comparing(nodes, chosen)


def _comparing(nodes: Sequence[Node[Value]], chosen: set[Node[Value]]) -> set[Node[Value]]:
    """A node without a float result, such as a comparison, takes its inputs unrounded, unless they are float16."""
    without_floats = [node for node in nodes if not any(map(is_float, present(node.outputs)))]
    if not without_floats:
        return set()
    halves = {y for node in nodes if node not in chosen for y in present(node.outputs)}

    def is_half(x: Value) -> bool:
        if x.const is None:
            return x in halves
        return x.const.size == 1 and abs(x.const.item()) <= LARGEST and x.const.astype(HALF).item() == x.const.item()

    def reads_halves(node: Node[Value]) -> bool:
        floats = list(filter(is_float, present(node.inputs)))
        return bool(floats) and all(map(is_half, floats))

    return {node for node in without_floats if not reads_halves(node)}


def _magnitudes_of_constants(nodes: Sequence[Node[Value]]) -> dict[Value, float]:
    """This reads every weight of the model, so two threads do it."""
    arrays = {x: x.const for node in nodes for x in node.inputs if x and x.const is not None and is_float(x)}
    found = in_parallel(magnitude, arrays.values(), lambda array: array.size < BLOCK_SIZE // 2, _WEIGHTS_AHEAD)
    return dict(zip(arrays, found, strict=True))


def _magnitudes(node: Node[Value], of_constants: Mapping[Value, float]) -> list[float]:
    """Of each of its constants and attributes that hold floats."""
    found = [of_constants[x] for x in node.inputs if x and x in of_constants]
    for name, value in node.attributes.items():
        is_number = isinstance(value, float) and name not in ("epsilon", "seed")
        if is_number or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
            found.append(magnitude(np.asarray(value)))
    return found


def _making_indices(nodes: Sequence[Node[Value]]) -> set[Node[Value]]:
    """The arithmetic that leads up to an integer or to a size."""
    chosen, wanted = set(), set[Value | None]()
    for node in reversed(nodes):
        gives_integers = node.op == "Cast" and any(is_integer(y.dtype) for y in present(node.outputs))
        if gives_integers or node.op == "Range" or (node.op in ARITHMETIC and not wanted.isdisjoint(node.outputs)):
            chosen.add(node)
            wanted.update(x for x in present(node.inputs) if is_float(x))
        elif node.op == "Resize":
            wanted.update(node.inputs[1:])
    return chosen


def _using_integers(nodes: Sequence[Node[Value]], masking: set[Node[Value]]) -> set[Node[Value]]:
    """Floats made from integers may be large and must stay exact, up to the node that mixes them with other data."""
    chosen, exact = set(), set[Value]()
    for node in nodes:
        floats = [x for x in present(node.inputs) if is_float(x) and x.const is None]
        starts = node.op == "Range" or (node.op == "Cast" and is_integer(present(node.inputs)[0].dtype))
        if starts or (floats and exact.issuperset(floats) and node.op in ARITHMETIC):
            chosen.add(node)
            if node.op not in _BOUNDED:
                exact.update(filter(is_float, present(node.outputs)))
        elif not exact.isdisjoint(floats) and not (node in masking and node.op != "Mul"):
            chosen.add(node)
    return chosen


def _out_of_range(nodes: Sequence[Node[Value]]) -> set[Node[Value]]:
    """A constant that float16 cannot hold, and what is computed from it until that is back in range."""
    chosen = set[Node[Value]]()
    large, small, guarded = set[Value](), set[Value](), set[Value]()
    of_constants = _magnitudes_of_constants(nodes)

    def is_other_data(x: Value) -> bool:
        return is_float(x) and x.const is None and x not in guarded

    for node in nodes:
        magnitudes = _magnitudes(node, of_constants)
        if not (magnitudes or chosen):
            continue
        reads = values_read(node)
        is_arithmetic, has_tiny = node.op in ARITHMETIC, any(0 < m < SMALLEST for m in magnitudes)
        if max(magnitudes, default=0) > LARGEST or not large.isdisjoint(reads):
            kind = large
        elif is_arithmetic and ((has_tiny and node.op not in _GUARDS) or not small.isdisjoint(reads)):
            kind = small
        elif is_arithmetic and (has_tiny or not guarded.isdisjoint(reads)):
            kind = guarded  # by an epsilon, which has done its work once it meets other data
        else:
            continue
        chosen.add(node)
        is_spent = kind is guarded and not has_tiny and any(map(is_other_data, reads))
        if node.op not in _BOUNDED and not is_spent:
            kind.update(filter(is_float, present(node.outputs)))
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
        elif node.op in ARITHMETIC and not sums.isdisjoint(reads):
            chosen.add(node)
        else:
            continue
        if node.op not in ("Log", "Pow", "Sqrt"):
            sums.add(node.outputs[0])
    return chosen
