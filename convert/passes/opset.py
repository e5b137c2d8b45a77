"""A graph built at the default opset, respelled for another. ONNX's own converter lacks too many of the steps down.

Later opsets spell these graphs the same way.
"""

from collections.abc import Callable, Sequence

import numpy as np

from convert.passes.dead_code import remove_dead_code
from convert.passes.rewrite import rewrite
from registry import Refusal, RefusedError
from translators.builders.onnx import OnnxBuilder
from translators.decompose.index import trilu
from translators.decompose.norm import layer_normalization
from translators.graph import Graph, Node, Value, present
from translators.onnx_schema import ML, REDUCTIONS, attribute_types, find_schema, input_type_names

DEFAULT_OPSET = 18  # the first with all that Core ML's layers need
OLDEST_OPSET = 7

# The opset from which these are inputs. Before it they are attributes.
_ONCE_ATTRIBUTES = {
    **dict.fromkeys(REDUCTIONS, (18, ["axes"])),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (13, ["axes"])),
    "Split": (13, ["split"]),
    "Clip": (11, ["min", "max"]),
    "Pad": (11, ["pads", "value"]),
    "Slice": (10, ["starts", "ends", "axes"]),
}


def change_opset(g: OnnxBuilder, graph: Graph[Value], opset: int) -> Graph[Value]:
    def rule(node: Node[Value]) -> Sequence[Value] | None:
        since, replace = _REPLACEMENTS.get(node.op, (0, None))
        return replace(g, node, *present(node.inputs)) if replace and opset < since else None

    if opset >= DEFAULT_OPSET:
        return graph
    graph = rewrite(g, rewrite(g, graph, rule), rule)  # a replacement may need replacing itself
    nodes = list(remove_dead_code(graph).all_nodes())
    for node in nodes:
        _respell(g, node, opset)
    remedy = f"leave the opset out, or make it {DEFAULT_OPSET} or more"
    if misfits := [node for node in nodes if not _fits(node, opset)]:
        raise RefusedError(
            {Refusal(*n.origin, f"it needs a form of {n.op} that opset {opset} lacks", remedy): None for n in misfits}
        )
    return graph


def _respell(g: OnnxBuilder, node: Node[Value], opset: int) -> None:
    since, names = _ONCE_ATTRIBUTES.get(node.op, (0, []))
    parameters = node.inputs[1:]
    if opset < since and len(parameters) <= len(names) and all(x.const is not None for x in present(parameters)):
        node.attributes |= {
            name: x.const.tolist() for name, x in zip(names, parameters, strict=False) if x and x.const is not None
        }
        del node.inputs[1:]
    if node.op == "Resize" and opset < 13:
        node.inputs = [x or g.constant(np.zeros(0, np.float32)) for x in node.inputs]
    if opset < 11:
        _count_axes_from_the_front(node)
        if node.op == "Gemm" and len(node.inputs) == 2:
            node.inputs.append(g.value([0.0]))
        elif node.op == "DepthToSpace" and node.attributes.get("mode") == "DCR":
            del node.attributes["mode"]


def _count_axes_from_the_front(node: Node[Value]) -> None:
    if given := {"axis", "axes"} & set(node.attributes):
        name, rank = given.pop(), present(node.outputs if node.op == "Unsqueeze" else node.inputs)[0].rank
        axes = np.array(node.attributes[name])
        node.attributes[name] = np.where(axes < 0, axes + rank, axes).tolist()


def _fits(node: Node[Value], opset: int) -> bool:
    if node.op.startswith(ML):
        return True
    if not find_schema(node.op, opset) or node.attributes.get("reduction") in ("max", "min"):
        return False
    if opset < 8 and node.op in ("Max", "Min") and len({x.known_shape for x in present(node.inputs)}) > 1:
        return False
    has_inputs = node.op not in _ONCE_ATTRIBUTES or len(node.inputs) <= len(input_type_names(node.op, opset))
    return has_inputs and set(node.attributes) <= set(attribute_types(node.op, opset))


def _softmax(g: OnnxBuilder, node: Node[Value], x: Value) -> list[Value] | None:
    """It used to work on all the axes from `axis` on."""
    axis = x.axis(node.attributes["axis"])
    if all(dim == 1 for dim in x.shape[axis + 1 :]):
        return None
    return [g.move_axis(g.Softmax(g.move_axis(x, axis, -1), axis=-1), -1, axis)]


_REPLACEMENTS: dict[str, tuple[int, Callable[..., Sequence[Value] | None]]] = {
    "LayerNormalization": (17, lambda g, node, *inputs: layer_normalization(g, *inputs, **node.attributes)),
    "Trilu": (14, lambda g, node, *inputs: [trilu(g, *inputs, **node.attributes)]),
    "Softmax": (13, _softmax),
    "GreaterOrEqual": (12, lambda g, _, a, b: [g.Or(g.Greater(a, b), g.Equal(a, b))]),
    "LessOrEqual": (12, lambda g, _, a, b: [g.Or(g.Less(a, b), g.Equal(a, b))]),
}
