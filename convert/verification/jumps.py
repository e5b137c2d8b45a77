"""The nodes at which the least rounding can change a result by a whole step."""

from collections.abc import Container, Iterable
from enum import Enum, auto

from convert.running.model_file import Reading
from translators.analysis.schema import ML
from translators.ir.graph import Graph, Node, Value, is_integer, present
from translators.ir.lineage import nodes_behind, reads


class Jump(Enum):
    WHOLE_NUMBER = auto()
    THRESHOLD = auto()
    QUANTIZER = auto()
    CHOICE = auto()  # of the largest among several values
    EQUALITY = auto()


_OPERATORS = {
    Jump.WHOLE_NUMBER: ("Ceil", "Floor", "Round"),
    Jump.THRESHOLD: (
        *("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Mod", "NonZero", "Shrink", "Sign", "ThresholdedRelu"),
        *(f"{ML}TreeEnsembleClassifier", f"{ML}TreeEnsembleRegressor"),
    ),
    Jump.QUANTIZER: ("DynamicQuantizeLinear", "QuantizeLinear"),
    Jump.CHOICE: ("ArgMax", "ArgMin", "Hardmax", "Multinomial", "NonMaxSuppression", "TopK"),
    Jump.EQUALITY: ("Equal", "Unique"),
}
_KINDS = {op: kind for kind, ops in _OPERATORS.items() for op in ops}
READ_ONLY_SIZES = {"Shape", "Size"}


def is_float(x: Value) -> bool:
    return x.dtype.kind == "f" and not x.guessed


def jump_of(node: Node[Value]) -> Jump | None:
    first, result = next(iter(node.inputs), None), next(iter(node.outputs), None)
    if node.op == "Cast" and first and result and is_float(first):
        if is_integer(result.dtype):
            return Jump.WHOLE_NUMBER
        return Jump.THRESHOLD if result.dtype == bool else None
    if node.op == "MaxPool":
        return Jump.CHOICE if present(node.outputs[1:]) else None
    if node.op == "GridSample":
        return Jump.THRESHOLD if node.attributes.get("mode") == "nearest" else None
    return _KINDS.get(node.op)


def jumping_inputs(node: Node[Value], rounded: Container[Value]) -> list[Value]:
    """Those of a jump's inputs that rounding may have moved."""
    inputs = node.inputs[1:] if node.op == "GridSample" else node.inputs
    return [x for x in dict.fromkeys(present(inputs)) if x in rounded and is_float(x)]


def varying_values(graph: Graph[Value]) -> set[Value]:
    """The values that depend on more than weights and sizes."""
    varying = set(graph.inputs)
    for node in graph.nodes:
        is_random = node.op.startswith("Random")
        if is_random or (node.op not in READ_ONLY_SIZES and not varying.isdisjoint(reads(node))):
            varying.update(present(node.outputs))
    return varying


def _jumps_in(node: Node[Value], varying: Container[Value]) -> list[tuple[Jump, Value]]:
    if node.subgraphs:  # a jump inside can only be reached through what the node reads
        inside = (inner for graph in node.subgraphs for inner in graph.all_nodes() if jump_of(inner))
        has_jumps = any(is_float(x) and x.const is None for inner in inside for x in present(inner.inputs))
        return [(Jump.THRESHOLD, x) for x in reads(node) if has_jumps and x in varying and is_float(x)]
    kind = jump_of(node)
    return [(kind, x) for x in jumping_inputs(node, varying)] if kind else []


class Jumps:
    """Those on the way to some of a source's outputs."""

    def __init__(self, reading: Reading, outputs: Iterable[str]) -> None:
        model = reading.imported
        ends = dict(zip(model.output_names, model.graph.outputs, strict=True))
        self._tensors, self._varying = reading.tensors, varying_values(model.graph)
        self._nodes = nodes_behind(model.graph, [ends[name] for name in outputs if name in ends])
        self._found = [(node, *jump) for node in self._nodes for jump in _jumps_in(node, self._varying)]
        self.operators = list(dict.fromkeys(node.origin[0] for node, _, _ in self._found))
        self.has_quantizers = any(kind is Jump.QUANTIZER for _, kind, _ in self._found)

    def tensors_before(self, shown: Container[str]) -> dict[str, bool]:
        """The last float tensors before the jumps, among those `shown`. True for one that is made a whole number."""
        names = {x: name for name, x in self._tensors.items() if name in shown and is_float(x)}
        wanted = {x for _, _, x in self._found}
        for node in reversed(self._nodes):
            if any(y in wanted and y not in names for y in present(node.outputs)):
                wanted.update(x for x in reads(node) if x in self._varying)
        whole = {x for _, kind, x in self._found if kind is Jump.WHOLE_NUMBER}
        return {name: x in whole for x, name in names.items() if x in wanted and x.producer}
