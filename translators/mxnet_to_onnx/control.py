"""Branches and loops. A subgraph reads nothing from around it: `_locs` attributes route inputs in."""

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Body, Value
from translators.mxnet_to_onnx.arguments import COUNT, Ints
from translators.mxnet_to_onnx.numbers import at_least_1d, is_true

_COUNTS = {**COUNT, "num_outputs": "the subgraphs' outputs say the same"}


def _holds(g: OnnxBuilder, test: Body, inputs: list[Value]) -> Value:
    return g.scalar(is_true(g, test(*inputs)[0]))


@mxnet_to_onnx("_cond", ignore=_COUNTS)
def cond(
    g: OnnxBuilder,
    *xs: Value,
    test: Body,
    then_body: Body,
    else_body: Body,
    cond_input_locs: Ints,
    then_input_locs: Ints,
    else_input_locs: Ints,
) -> list[Value]:
    holds = _holds(g, test, [xs[i] for i in cond_input_locs])
    arms = (lambda: then_body(*(xs[i] for i in then_input_locs)), lambda: else_body(*(xs[i] for i in else_input_locs)))
    if holds.const is not None:
        return arms[0 if holds.const else 1]()
    return flow.branch(g, holds, *map(g.subgraph, arms))


@mxnet_to_onnx("_foreach", ignore=_COUNTS)
def foreach(
    g: OnnxBuilder,
    *xs: Value,
    body: Body,
    num_out_data: int,
    in_data_locs: Ints,
    in_state_locs: Ints,
    remain_locs: Ints,
    in_state_index: Ints | None = None,
) -> list[Value]:
    """In MXNet 2, `in_state_index` says which of the body's states each state input takes. It may skip some."""
    places, count = [*in_data_locs, *in_state_locs, *remain_locs], len(in_state_locs)
    if sorted(places) != list(range(len(xs))):
        raise Invalid("its attributes do not give each input one place in its subgraph")
    sequences, others = xs[: len(in_data_locs)], xs[len(in_data_locs) :]
    carried = [num_out_data + index for index in (range(count) if in_state_index is None else in_state_index)]

    def step(*values: Value) -> list[Value]:
        items = [at_least_1d(g, item) for item in values[count:]]
        by_place = dict(zip(places, [*items, *values[:count], *others[count:]], strict=True))
        results = body(*(by_place[place] for place in range(len(xs))))
        return [*(results[i] for i in carried), *(y for i, y in enumerate(results) if i not in carried)]

    results = flow.scan(g, others[:count], sequences, step)
    states, stacks = dict(zip(carried, results[:count], strict=True)), iter(results[count:])
    outputs = [states.get(i) or next(stacks) for i in range(len(results))]
    return [y if i < num_out_data or i in states else g.Gather(y, -1) for i, y in enumerate(outputs)]


@mxnet_to_onnx("_while_loop", ignore=_COUNTS)
def while_loop(
    g: OnnxBuilder,
    *xs: Value,
    test: Body,
    body: Body,
    num_out_data: int,
    max_iterations: int,
    cond_input_locs: Ints,
    func_input_locs: Ints,
    func_var_locs: Ints,
) -> list[Value]:
    """MXNet leaves the rows after the last step undefined. Here they are zero."""
    sources = [func_input_locs[place] for place in func_var_locs]
    initial = [xs[source] for source in sources]

    def holds(variables: list[Value]) -> Value:
        current = dict(zip(sources, variables, strict=True))
        return _holds(g, test, [current.get(source, xs[source]) for source in cond_input_locs])

    def step(_: Value, *variables: Value) -> list[Value]:
        current = dict(zip(func_var_locs, variables, strict=True))
        results = body(*(current.get(place, xs[source]) for place, source in enumerate(func_input_locs)))
        return [holds(results[num_out_data:]), *results[num_out_data:], *results[:num_out_data]]

    results = flow.collecting_loop(g, max_iterations, holds(initial), initial, step)
    stacks = [g.pad(stack, {0: (0, max_iterations - g.dim(stack, 0))}) for stack in results[len(initial) :]]
    return [*(g.Reshape(stack, [max_iterations, *g.dims(stack)[1:]]) for stack in stacks), *results[: len(initial)]]
