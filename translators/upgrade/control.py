"""Control flow of every version, as the two forms that targets see: an undecided If, and a Loop that carries values."""

from collections.abc import Sequence

from registry import Invalid, Unsupported, upgrade
from translators.analysis.lengths import most_entries
from translators.builders.onnx import flow, sequences
from translators.builders.onnx.builder import OnnxBuilder
from translators.builders.onnx.sequences import Layout, TensorSequence
from translators.ir.graph import Body, Graph, Node, Value, is_integer, present
from translators.ir.match import Number, Op, match


@upgrade("If")
def if_(g: OnnxBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    if condition.const is not None:
        return then_branch() if g.scalar(condition).const else else_branch()
    arms = [g.subgraph(then_branch), g.subgraph(else_branch)]
    if _squeezes_a_short_slice(condition, *arms):
        g.warn(f"{g.origin[1]!r} squeezes a slice of one entry. Where that slice is empty, this model fails")
        return then_branch()
    then_arm, else_arm = arms
    then_failure, else_failure = _failure(then_arm), _failure(else_arm)
    if then_failure and not else_failure:
        arms[0] = _arm_of_nans(g, "then", then_failure, else_arm) or then_arm
    elif else_failure and not then_failure:
        arms[1] = _arm_of_nans(g, "else", else_failure, then_arm) or else_arm
    layouts = _sequence_layouts(*(arm.outputs for arm in arms))
    outputs = flow.branch(g, condition, *(_giving_tensors(g, arm, layouts) for arm in arms))
    for value in outputs:
        value.guessed |= value.known_shape is None  # targets refuse this node then, and what follows is only its echo
    return sequences.from_tensors(outputs, layouts)


def _squeezes_a_short_slice(condition: Value, then_arm: Graph[Value], else_arm: Graph[Value]) -> bool:
    """PyTorch's `squeeze` asks whether a dynamic size is 1, so its rank is unknown. After `x[:, :1]`, the size is 1."""
    found = match(Op("Equal", "size", Number(1)), condition)
    if found is None or found["size"].elements is None or found["size"].elements.size != 1:
        return False
    if len(then_arm.outputs) != 1 or len(else_arm.outputs) != 1:
        return False
    squeezed, x = then_arm.outputs[0], else_arm.outputs[0]
    size = found["size"].elements.item()
    if squeezed.known_shape is None or x.known_shape is None or squeezed.rank == x.rank or size not in x.shape:
        return False
    return most_entries(x, x.shape.index(size)) == 1


def _sequence_layouts(*alternatives: Sequence[Value]) -> dict[int, Layout | None]:
    """For each position at which these lists of values have sequences, a layout that suits them all."""
    return {
        position: sequences.common_layout(values)
        for position, values in enumerate(zip(*alternatives, strict=False))
        if any(isinstance(value, TensorSequence) for value in values)
    }


def _giving_tensors(g: OnnxBuilder, arm: Graph[Value], layouts: dict[int, Layout | None]) -> Graph[Value]:
    tail = g.subgraph(lambda: sequences.as_tensors(g, arm.outputs, layouts))
    return Graph(arm.inputs, arm.nodes + tail.nodes, tail.outputs)


def _failure(arm: Graph[Value]) -> Node[Value] | None:
    """The node at which this arm fails whenever it is taken."""
    node = next((node for node in arm.nodes if node.problem), None)
    if node is None or not isinstance(node.problem, Invalid):
        return None
    follows_a_guess = any(x.guessed for x in present(node.inputs))
    reaches_an_output = any(x.guessed for x in arm.outputs)
    return node if reaches_an_output and not follows_a_guess else None


def _arm_of_nans(g: OnnxBuilder, side: str, failure: Node[Value], other: Graph[Value]) -> Graph[Value] | None:
    """An arm to take the place of one that always fails. None if the `other` arm's outputs cannot hold NaN.

    Models choose a branch by an input, such as a sample rate, and pinned sizes may suit only one of the branches.
    """
    if any(is_integer(x.dtype) or x.dtype == bool or x.known_shape is None or x.guessed for x in other.outputs):
        return None
    g.warn(
        f"the {side} branch of {g.origin[1]!r} cannot run at these input sizes "
        f"({failure.origin[1]!r}: {failure.problem}). Where the source model would fail, this one gives NaN"
    )
    shapes = [[dim if isinstance(dim, int) else 1 for dim in x.shape] for x in other.outputs]
    return g.subgraph(
        lambda: [g.full(shape, float("nan"), x.dtype) for shape, x in zip(shapes, other.outputs, strict=True)]
    )


class _LayoutsChanged(Exception):
    """A loop's body adds items that do not fit what was assumed of its sequences, so the loop is built again."""

    def __init__(self, layouts: dict[int, Layout | None]) -> None:
        super().__init__()
        self.layouts = layouts


@upgrade("Loop")
def loop(
    g: OnnxBuilder, trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Body
) -> list[Value]:
    if trips is None and condition is None:
        raise Invalid("it has neither a trip count nor a condition, so it never ends")

    def step(iteration: Value, *carried: Value) -> list[Value]:
        go_on, *results = body(iteration, g.value(True), *sequences.from_tensors(carried, layouts))
        widened = {slot: sequences.common_layout([results[slot]], layout) for slot, layout in layouts.items()}
        if widened != layouts:
            raise _LayoutsChanged(widened)
        return [g.value(True) if condition is None else go_on, *sequences.as_tensors(g, results, layouts)]

    layouts = _sequence_layouts(initial)
    while True:
        try:
            outputs = flow.collecting_loop(g, trips, condition, sequences.as_tensors(g, initial, layouts), step)
        except _LayoutsChanged as change:
            layouts = change.layouts
        else:
            return sequences.from_tensors(outputs, layouts)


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
    scanned = list(inputs[count:])
    for i, axis in enumerate(scan_input_axes):
        scanned[i] = g.move_axis(scanned[i], axis, 0)
    results = flow.scan(g, inputs[:count], _flipped(g, scanned, scan_input_directions), body)
    stacks = _flipped(g, results[count:], scan_output_directions)
    for i, axis in enumerate(scan_output_axes):
        stacks[i] = g.move_axis(stacks[i], 0, axis)
    return [*results[:count], *stacks]


def _flipped(g: OnnxBuilder, scanned: Sequence[Value], directions: Sequence[int]) -> list[Value]:
    pairs = zip(scanned, directions or [0] * len(scanned), strict=True)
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
