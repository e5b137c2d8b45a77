"""Control flow of every version, as the two forms that targets see: an undecided If, and a Loop that carries values."""

from collections.abc import Sequence

from registry import Invalid, Unsupported, upgrade
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Body, Graph, Node, Value, is_integer


@upgrade("If")
def if_(g: OnnxBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    if condition.const is not None:
        return then_branch() if condition.const.item() else else_branch()
    arms = [g.subgraph(then_branch), g.subgraph(else_branch)]
    failures = [_failure(arm) for arm in arms]
    for side, failure in enumerate(failures):
        if failure and not failures[1 - side] and (arm := _failing_arm(g, arms[1 - side])):
            arms[side] = arm
            g.warn(
                f"the {('then', 'else')[side]} branch of {g.origin[1]!r} cannot run at these input sizes "
                f"({failure.origin[1]!r}: {failure.problem}). Where the source model would fail, this one gives NaN"
            )
    outputs = flow.branch(g, condition, *arms)
    for value in outputs:
        value.guessed |= value.known_shape is None  # targets refuse this node then, and what follows is only its echo
    return outputs


def _failure(arm: Graph[Value]) -> Node[Value] | None:
    """The node at which this arm fails whenever it is taken."""
    node = next((node for node in arm.nodes if node.problem), None)
    certain = node and isinstance(node.problem, Invalid) and not any(x and x.guessed for x in node.inputs)
    return node if certain and any(x.guessed for x in arm.outputs) else None


def _failing_arm(g: OnnxBuilder, other: Graph[Value]) -> Graph[Value] | None:
    """Models choose a branch by an input, such as a sample rate, and pinned sizes may suit only one of them."""
    if any(is_integer(x.dtype) or x.dtype == bool or x.known_shape is None or x.guessed for x in other.outputs):
        return None
    shapes = [[dim if isinstance(dim, int) else 1 for dim in x.shape] for x in other.outputs]
    return g.subgraph(
        lambda: [g.full(shape, float("nan"), x.dtype) for shape, x in zip(shapes, other.outputs, strict=True)]
    )


@upgrade("Loop")
def loop(
    g: OnnxBuilder, trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Body
) -> list[Value]:
    if trips is None and condition is None:
        raise Invalid("it has neither a trip count nor a condition, so it never ends")

    def step(iteration: Value, *carried: Value) -> list[Value]:
        go_on, *results = body(iteration, g.value(True), *carried)
        return [g.value(True) if condition is None else go_on, *results]

    return flow.collecting_loop(g, trips, condition, initial, step)


@upgrade("Scan")
def scan(
    g: OnnxBuilder,
    *inputs: Value,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Value]:
    count = len(inputs) - num_scan_inputs
    sequences = list(inputs[count:])
    for i, axis in enumerate(scan_input_axes):
        sequences[i] = g.move_axis(sequences[i], axis, 0)
    results = flow.scan(g, inputs[:count], _flipped(g, sequences, scan_input_directions), body)
    stacks = _flipped(g, results[count:], scan_output_directions)
    for i, axis in enumerate(scan_output_axes):
        stacks[i] = g.move_axis(stacks[i], 0, axis)
    return [*results[:count], *stacks]


def _flipped(g: OnnxBuilder, sequences: Sequence[Value], directions: Sequence[int]) -> list[Value]:
    pairs = zip(sequences, directions or [0] * len(sequences), strict=True)
    return [g.flip(x, 0) if backwards else x for x, backwards in pairs]


@upgrade("Scan-8")
def batched_scan(
    g: OnnxBuilder,
    sequence_lens: Value | None = None,
    *inputs: Value,
    body: Body,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> list[Value]:
    if sequence_lens is not None:
        raise Unsupported("input 'sequence_lens' is not supported", "export the model at opset 9 or later")

    def one_row(*rows: Value) -> list[Value]:
        return scan(g, *rows, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions)

    return flow.scan(g, [], inputs, one_row)
