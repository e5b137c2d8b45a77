"""The hub's graph at an earlier opset. ONNX's own converter lacks too many of the steps down.

A node that the opset has is respelled. Any other is built from simpler operators, as for any other target.
"""

from collections.abc import Callable, Sequence

from convert.formats.onnx.versions import respelled
from convert.hub.expansion import Expansion
from convert.hub.passes.rewrite import rewrite
from convert.walker import Call
from registry import Fault, Refusal, RefusedError, Unsupported
from translators.analysis.schema import CURRENT_OPSET
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import Graph, Node, Value, is_integer, present

DEFAULT_OPSET = 18  # the first with all that Core ML's layers need
NEWEST_RUNNABLE_OPSET = 23  # onnxruntime lacks kernels for later ones
_MOST_ROUNDS = 8  # the parts of a node may need expanding themselves


def at_opset(g: OnnxBuilder, graph: Graph[Value], opset: int, may_rise: bool) -> tuple[Graph[Value], int]:
    """The graph as that opset spells it, and the opset. If it `may_rise`, that is the first from there that will do."""
    graph = _expanded(g, graph, opset)
    nodes = list(graph.all_nodes())
    highest = CURRENT_OPSET if may_rise else opset
    for chosen in range(opset, highest + 1):
        forms = [respelled(g, node, chosen) for node in nodes]
        if None not in forms:
            for node, (inputs, attributes) in zip(nodes, filter(None, forms), strict=True):
                node.inputs = inputs
                node.set_attributes(attributes)
            return graph, chosen
    refusals = (_refusal(g, node, opset) for node in nodes if respelled(g, node, opset) is None)
    raise RefusedError(dict.fromkeys(refusals))


def _refusal(g: OnnxBuilder, node: Node[Value], opset: int) -> Refusal:
    later = (number for number in range(opset, CURRENT_OPSET) if respelled(g, node, number))
    remedy = f"leave the opset out, or make it {next(later, CURRENT_OPSET)} or more"
    return Refusal(*node.origin, f"it needs a form of {node.op} that opset {opset} lacks", remedy)


def _expanded(g: OnnxBuilder, graph: Graph[Value], opset: int) -> Graph[Value]:
    expansion = Expansion(g)
    settled: set[Node[Value]] = set()  # those that have no simpler form

    def is_done(node: Node[Value]) -> bool:
        return node in settled or (respelled(g, node, opset) is not None and not _is_avoided(node))

    def rule(node: Node[Value]) -> Sequence[Value] | None:
        if is_done(node):
            return None
        if node.op in _REPLACEMENTS and (results := _REPLACEMENTS[node.op](g, node, *present(node.inputs))):
            return results
        if (parts := _parts(expansion, node)) is None:
            settled.add(node)
            return None
        for part in parts.nodes:
            g.record(part)
        return parts.outputs

    for _ in range(_MOST_ROUNDS):
        if all(map(is_done, graph.all_nodes())):
            break
        graph = remove_dead_code(rewrite(g, graph, rule))
    return graph


def _is_avoided(node: Node[Value]) -> bool:
    """Valid forms that onnxruntime gets wrong, or does not run."""
    given = node.attributes
    if node.op == "AveragePool":
        return bool(given.get("ceil_mode")) or max(given.get("dilations") or [1]) > 1
    if node.op in ("GRU", "LSTM", "RNN"):
        return bool(given.get("layout"))
    if node.op == "ConvInteger":
        return any(zero.known_shape not in ((), (1,)) for zero in present(node.inputs[2:]))
    return node.op == "MeanVarianceNormalization"


def _parts(expansion: Expansion, node: Node[Value]) -> Graph[Value] | None:
    """None if it has no simpler form. The node is then refused for its opset, which is the cause."""
    try:
        parts = expansion.of(Call(node, list(node.inputs), dict(node.attributes)))
    except Fault:
        raise
    except Unsupported:
        return None
    return None if parts is None or any(part.problem for part in parts.all_nodes()) else parts


def _along_the_last_axis(g: OnnxBuilder, node: Node[Value], x: Value) -> list[Value] | None:
    """Before opset 13 these worked on all the axes from `axis` on."""
    axis = x.axis(node.attributes.get("axis", -1))
    if axis == x.rank - 1:
        return None
    return [g.move_axis(g.op(node.op, g.move_axis(x, axis, -1), axis=-1), -1, axis)]


def _floored_mod(g: OnnxBuilder, node: Node[Value], a: Value, b: Value) -> list[Value] | None:
    if is_integer(a.dtype) or node.attributes.get("fmod"):
        return None
    rest = g.Mod(a, b, fmod=1)
    return [g.Where(g.Less(g.Sign(rest) * g.Sign(b), 0), rest + b, rest)]


# For operators that every other target has, and that therefore have no decomposition.
_REPLACEMENTS: dict[str, Callable[..., Sequence[Value] | None]] = {
    **dict.fromkeys(("Hardmax", "LogSoftmax", "Softmax"), _along_the_last_axis),
    "GreaterOrEqual": lambda g, _, a, b: [g.Or(g.Greater(a, b), g.Equal(a, b))],
    "LessOrEqual": lambda g, _, a, b: [g.Or(g.Less(a, b), g.Equal(a, b))],
    "Mod": _floored_mod,
}
