"""Wide results of branches and wide values that loops carry. Each travels as a vector, with its sizes if they vary."""

from collections.abc import Sequence

from convert.hub.passes.rank.views import Views
from convert.hub.passes.rewrite import rewrite
from translators.ir.dims import is_static, product, unknown_shape
from translators.ir.graph import INT, Graph, Node, Value, present


def flatten_carried(views: Views, graph: Graph[Value]) -> Graph[Value]:
    """Afterwards, only reshapes at both ends of a subgraph are wide, and the other rules remove those."""

    def rule(node: Node[Value]) -> Sequence[Value] | None:
        results = [y for subgraph in node.subgraphs for y in subgraph.outputs]
        if not any(map(views.is_wide, results)) or any(y.known_shape is None or y.guessed for y in results):
            return None
        return _branch(views, node) if node.op == "If" else _loop(views, node)

    return rewrite(views.g, graph, rule)


def _branch(views: Views, node: Node[Value]) -> list[Value] | None:
    results = _results(views, node, node.subgraphs[0].outputs)
    if any(y.known_shape is None for y in results):
        return None

    def flattened(arm: Graph[Value]) -> Graph[Value]:
        def emit() -> list[Value]:
            _record(views, arm)
            return _packed(views, arm.outputs, results)

        return views.g.subgraph(emit)

    slots = _slots(views, results)
    views.g.attach("If", node.inputs, slots, {name: flattened(arm) for name, arm in node.attributes.items()})
    _unpack(views, slots, results)
    return results


def _loop(views: Views, node: Node[Value]) -> list[Value] | None:
    (body,), (trips, condition, *initial) = node.subgraphs, node.inputs
    iteration, going, *carried = body.inputs
    if any(x.known_shape is None for x in carried):
        return None

    def emit(_iteration: Value, _going: Value, *slots: Value) -> list[Value]:
        _unpack(views, slots, carried)
        _record(views, body)
        return [body.outputs[0], *_packed(views, body.outputs[1:], carried)]

    flattened = views.g.subgraph(emit, [iteration, going, *_slots(views, carried)])
    results = _results(views, node, carried)
    slots = _slots(views, results)
    views.g.attach("Loop", [trips, condition, *_packed(views, present(initial), carried)], slots, {"body": flattened})
    _unpack(views, slots, results)
    return results


def _results(views: Views, node: Node[Value], inner: Sequence[Value]) -> list[Value]:
    """The node's outputs. One that is unused gets a stand-in like the value inside the subgraph."""
    results = []
    for y, like in zip(node.outputs, inner, strict=True):
        if y is None:
            y = views.g.variable(like.dtype, like.shape if node.op == "Loop" else unknown_shape(like.rank))
        results.append(y)
    return results


def _record(views: Views, graph: Graph[Value]) -> None:
    for node in graph.nodes:
        views.g.record(node)


def _slots(views: Views, tensors: Sequence[Value]) -> list[Value]:
    """The values that stand for these at the border of a subgraph."""
    slots = []
    for x in tensors:
        if not views.is_wide(x):
            slots.append(x)
            continue
        slots.append(views.g.variable(x.dtype, (product(x.shape),)))
        if not is_static(x.shape):
            slots.append(views.g.variable(INT, (x.rank,)))
    return slots


def _packed(views: Views, values: Sequence[Value], tensors: Sequence[Value]) -> list[Value]:
    """`values`, to fill the slots of `tensors`."""
    packed = []
    for value, x in zip(values, tensors, strict=True):
        if not views.is_wide(x):
            packed.append(value)
            continue
        packed.append(views.g.Reshape(value, [-1]))
        if not is_static(x.shape):
            packed.append(views.g.Shape(value))
    return packed


def _unpack(views: Views, slots: Sequence[Value], tensors: Sequence[Value]) -> None:
    """Makes each wide tensor the result of a Reshape of its slot."""
    waiting = iter(slots)
    for x in tensors:
        flat = next(waiting)
        if views.is_wide(x):
            sizes = views.g.value(list(x.shape)) if is_static(x.shape) else next(waiting)
            views.g.attach("Reshape", [flat, sizes], [x], {"allowzero": 1})
