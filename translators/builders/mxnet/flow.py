"""Branches and loops for the MXNet builder. A subgraph reads nothing but its inputs, which are bound by position."""

from collections.abc import Callable, Sequence

from translators.builders.mxnet.builder import Entry, MxnetBuilder
from translators.builders.mxnet.limits import UNPLANNED
from translators.ir.dead_code import sweep
from translators.ir.graph import FLOAT, INT, Graph, Value, present

_ENDLESS = 2**31 - 1


def free_entries(graph: Graph[Value]) -> list[Value]:
    """What the outputs need and the graph does not compute, in MXNet's order: depth first."""
    own = set(graph.nodes)
    free: dict[Value, None] = {}
    waiting = list(reversed(graph.outputs))
    inside = {y for node in graph.nodes for y in node.outputs}
    while waiting:
        x = waiting.pop()
        if x not in inside:
            free[x] = None
        elif x.producer in own:
            own.remove(x.producer)
            waiting += reversed(present(x.producer.inputs))
    return list(free)


def _closed(
    g: MxnetBuilder, emit: Callable[[], Sequence[Value]], required: Sequence[Value] = (), spare: Value | None = None
) -> Graph[Value]:
    """The subgraph that `emit` makes, with all that it reads as its inputs.

    MXNet knows only the inputs that a subgraph reads, and needs at least one. So the subgraph is made to read those
    that are `required`, or `spare` if it would read nothing.
    """
    graph = g.subgraph(lambda: [g.copy(y) for y in emit()])
    read = set(free_entries(graph))
    unread = [x for x in required if x not in read]
    if not read and spare is not None:
        unread = [spare]

    def reading(y: Value) -> list[Value]:
        for x in unread:
            zero = g.zeros_like(g.size_array(x, gives=INT))
            y = g.broadcast_sub(y, g.cast(zero, y.dtype))
        return [y]

    extra = g.subgraph(reading, graph.outputs[:1])
    graph.nodes += extra.nodes
    graph.outputs = [*extra.outputs, *graph.outputs[1:]]
    graph.inputs = free_entries(graph)
    sweep(graph)
    return graph


def _positions(inputs: Sequence[Value], among: Sequence[Value]) -> list[int]:
    position = {x: i for i, x in enumerate(among)}
    return [position[x] for x in inputs]


def cond(
    g: MxnetBuilder, condition: Value, then_arm: Callable[[], Sequence[Value]], else_arm: Callable[[], Sequence[Value]]
) -> list[Entry]:
    flag = g.entry(condition)
    graphs = {
        "cond": _closed(g, lambda: [g.cast(flag, FLOAT)]),
        "then": _closed(g, then_arm, spare=flag),
        "else": _closed(g, else_arm, spare=flag),
    }
    inputs = list(dict.fromkeys(x for graph in graphs.values() for x in graph.inputs))
    dtypes = [y.dtype for y in graphs["then"].outputs]
    places = {f"{name}_input_locs": _positions(graph.inputs, inputs) for name, graph in graphs.items()}
    return g.multi("_cond", dtypes, *inputs, num_args=len(inputs) + 3, num_outputs=len(dtypes), **places, **graphs)


def while_loop(
    g: MxnetBuilder, initial: Sequence[Value], test: Callable[..., Value], step: Callable[..., Sequence[Value]]
) -> list[Entry]:
    """`test` and `step` take the carried values, whose shapes may change."""
    starts = [g.entry(x) for x in initial]
    carried = [Entry(x.dtype, None) for x in starts]
    tested = _closed(g, lambda: [test(*carried)])
    body = _closed(g, lambda: step(*carried), carried)
    inputs = list(dict.fromkeys([*carried, *tested.inputs, *body.inputs]))
    return g.multi(
        "_while_loop",
        [x.dtype for x in starts],
        *starts,
        *inputs[len(starts) :],
        num_args=len(inputs) + 2,
        num_outputs=len(starts),
        num_out_data=0,
        max_iterations=_ENDLESS,
        cond_input_locs=_positions(tested.inputs, inputs),
        func_input_locs=_positions(body.inputs, inputs),
        func_var_locs=_positions(carried, body.inputs),
        cond=tested,
        func=body,
    )


def foreach(
    g: MxnetBuilder, sequence: Value, initial: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> list[Entry] | None:
    """`step(item, *states)` returns some rows, which are stacked, and then the next states, in the same shapes.

    Returns None if MXNet could not infer the shapes in the step, which this operator needs.
    """
    starts = [g.entry(x) for x in (sequence, *initial)]
    carried = [Entry(x.dtype, None) for x in starts]
    body = _closed(g, lambda: step(*carried), carried)
    if any(node.op in UNPLANNED for node in body.all_nodes()):
        return None
    others = [x for x in body.inputs if x not in carried]
    return g.multi(
        "_foreach",
        [y.dtype for y in body.outputs],
        *starts,
        *others,
        num_args=len(body.inputs) + 1,
        num_outputs=len(body.outputs),
        num_out_data=len(body.outputs) - len(initial),
        in_data_locs=_positions(carried[:1], body.inputs),
        in_state_locs=_positions(carried[1:], body.inputs),
        remain_locs=_positions(others, body.inputs),
        body=body,
    )
