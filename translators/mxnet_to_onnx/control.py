"""Branches and loops. A subgraph reads nothing from around it: `_locs` attributes route inputs in."""

from functools import partial

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Body, Value
from translators.mxnet_to_onnx.arguments import COUNT, Ints
from translators.mxnet_to_onnx.numbers import at_least_1d, is_true

_COUNTS = {**COUNT, "num_outputs": "the subgraphs' outputs say the same"}


def _check_places(count: int, **attributes: Ints) -> None:
    """Each of these attributes lists positions among `count` inputs."""
    for name, places in attributes.items():
        if not all(0 <= place < count for place in places):
            raise Invalid(f"attribute {name} names an input that is not among its {count}")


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
    _check_places(
        len(xs), cond_input_locs=cond_input_locs, then_input_locs=then_input_locs, else_input_locs=else_input_locs
    )
    holds = _holds(g, test, [xs[i] for i in cond_input_locs])
    then_arm = partial(then_body, *(xs[i] for i in then_input_locs))
    else_arm = partial(else_body, *(xs[i] for i in else_input_locs))
    if holds.const is not None:
        return then_arm() if holds.const else else_arm()
    return flow.branch(g, holds, g.subgraph(then_arm), g.subgraph(else_arm))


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
    places = [*in_data_locs, *in_state_locs, *remain_locs]
    if sorted(places) != list(range(len(xs))):
        raise Invalid("its attributes do not give each input one place in its subgraph")
    count = len(in_state_locs)
    sequences, others = xs[: len(in_data_locs)], xs[len(in_data_locs) :]
    initial, unchanging = others[:count], others[count:]
    state_indices = range(count) if in_state_index is None else in_state_index
    carried = [num_out_data + index for index in state_indices]  # positions among the body's outputs

    def step(*values: Value) -> list[Value]:
        states, items = values[:count], [at_least_1d(g, item) for item in values[count:]]
        by_place = dict(zip(places, [*items, *states, *unchanging], strict=True))
        results = body(*(by_place[place] for place in range(len(xs))))
        if len(carried) != count or not all(0 <= position < len(results) for position in carried):
            raise Invalid(f"its body gives {len(results)} results for {num_out_data} rows and {count} states")
        return [*(results[i] for i in carried), *(y for i, y in enumerate(results) if i not in carried)]

    results = flow.scan(g, initial, sequences, step)
    last_states = dict(zip(carried, results[:count], strict=True))
    stacks = iter(results[count:])
    outputs = []
    for position in range(len(results)):
        if position in last_states:
            outputs.append(last_states[position])
        elif position < num_out_data:
            outputs.append(next(stacks))
        else:  # a state that no step reads was stacked like a row
            outputs.append(g.Gather(next(stacks), -1))
    return outputs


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
    _check_places(len(xs), cond_input_locs=cond_input_locs, func_input_locs=func_input_locs)
    _check_places(len(func_input_locs), func_var_locs=func_var_locs)
    sources = [func_input_locs[place] for place in func_var_locs]
    initial = [xs[source] for source in sources]

    def holds(variables: list[Value]) -> Value:
        current = dict(zip(sources, variables, strict=True))
        return _holds(g, test, [current.get(source, xs[source]) for source in cond_input_locs])

    def step(_: Value, *variables: Value) -> list[Value]:
        current = dict(zip(func_var_locs, variables, strict=True))
        results = body(*(current.get(place, xs[source]) for place, source in enumerate(func_input_locs)))
        if num_out_data < 0 or len(results) != num_out_data + len(variables):
            raise Invalid(
                f"its body gives {len(results)} results for {num_out_data} rows and {len(variables)} variables"
            )
        return [holds(results[num_out_data:]), *results[num_out_data:], *results[:num_out_data]]

    results = flow.collecting_loop(g, max_iterations, holds(initial), initial, step)
    last_variables, stacks = results[: len(initial)], results[len(initial) :]
    return [*(_with_rows(g, stack, max_iterations) for stack in stacks), *last_variables]


def _with_rows(g: OnnxBuilder, stack: Value, count: int) -> Value:
    """Padded to that many rows. The Reshape only makes the number known to later nodes."""
    padded = g.pad(stack, {0: (0, count - g.dim(stack, 0))})
    return g.Reshape(padded, [count, *g.dims(padded)[1:]])
