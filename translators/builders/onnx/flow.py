"""Branches and loops for the ONNX builder. A built Loop only carries values: it has no scan outputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from registry import ConversionError, Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import Shape, common_shape, is_static, unknown
from translators.ir.graph import BOOL, INT, Body, Graph, Size, Value

_DEEPEST_LOOP = 8  # a body is walked several times, so the time grows as a power of the depth


@contextmanager
def _inside_a_loop(g: OnnxBuilder, is_unrolled: bool = False) -> Iterator[None]:
    if len(g.open_loops) >= _DEEPEST_LOOP:
        raise ConversionError(f"loops are nested more than {_DEEPEST_LOOP} deep")
    g.open_loops.append(is_unrolled)
    try:
        yield
    finally:
        g.open_loops.pop()


def branch(g: OnnxBuilder, condition: Value, then_arm: Graph[Value], else_arm: Graph[Value]) -> list[Value]:
    then_types, else_types = ([x.dtype for x in arm.outputs] for arm in (then_arm, else_arm))
    if len(then_types) != len(else_types) or (then_types != else_types and not _guesses(then_arm, else_arm)):
        raise Invalid("its two branches give different numbers or types of outputs")
    pairs = zip(then_arm.outputs, else_arm.outputs, strict=True)
    outputs = [g.variable(a.dtype, common_shape(a.known_shape, b.known_shape)) for a, b in pairs]
    g.attach("If", [condition], outputs, {"then_branch": then_arm, "else_branch": else_arm})
    return outputs


def _guesses(*graphs: Graph[Value]) -> bool:
    return any(value.guessed for graph in graphs for value in graph.outputs)


def loop(
    g: OnnxBuilder, trips: Size | None, condition: Value | None, initial: Sequence[Value], body: Body
) -> list[Value]:
    """`body(iteration, *carried)` returns whether to go on, then the next carried values."""
    shapes = [x.known_shape for x in initial]
    varying: set[tuple[int, int]] = set()
    while True:  # the body is built again until the shapes that it gives fit those that it was given
        carried = [g.variable(x.dtype, shape) for x, shape in zip(initial, shapes, strict=True)]
        with _inside_a_loop(g):
            graph = g.subgraph(lambda i, _, *xs: body(i, *xs), [g.variable(INT, ()), g.variable(BOOL, ()), *carried])
        if len(graph.outputs) - 1 != len(initial):
            raise Invalid(f"it carries {len(initial)} values, and its body returns {len(graph.outputs) - 1}")
        pairs = enumerate(zip(shapes, graph.outputs[1:], strict=True))
        widened = [_widen(shape, after.known_shape, slot, varying) for slot, (shape, after) in pairs]
        if widened == shapes:
            break
        shapes = widened
    outputs = [g.variable(x.dtype, shape) for x, shape in zip(initial, shapes, strict=True)]
    inputs = [None if trips is None else g.value(trips), condition or g.value(True), *initial]
    g.attach("Loop", inputs, outputs, {"body": graph})
    return outputs


def _widen(before: Shape | None, after: Shape | None, slot: int, varying: set[tuple[int, int]]) -> Shape | None:
    """A carried value's shape, with a new symbol for each size that is first seen to change in an iteration."""
    if before is None or after is None or len(before) != len(after):
        return None
    dims = list(before)
    for axis, dim in enumerate(after):
        if dim != dims[axis] and (slot, axis) not in varying:
            varying.add((slot, axis))
            dims[axis] = unknown()
    return tuple(dims)


def collecting_loop(
    g: OnnxBuilder, trips: Size | None, condition: Value | None, initial: Sequence[Value], body: Body
) -> list[Value]:
    """As `loop`, but whatever else `body` returns is stacked over the iterations, and returned after the rest."""
    count = len(initial)
    with _inside_a_loop(g):
        trial = g.subgraph(body, [g.variable(INT, ()), *(g.variable(x.dtype, x.known_shape) for x in initial)])
    rows = trial.outputs[1 + count :]
    # Targets cannot hold an empty tensor, so each stack starts with a spare row that is cut off at the end.
    spares = [g.full([1, *(dim if isinstance(dim, int) else 1 for dim in row.shape)], 0, row.dtype) for row in rows]

    def step(iteration: Value, *carried: Value) -> list[Value]:
        results = body(iteration, *carried[:count])
        pairs = zip(carried[count:], results[1 + count :], strict=True)
        stacks = [_append(g, iteration, stack, g.Unsqueeze(row, [0])) for stack, row in pairs]
        return [*results[: 1 + count], *stacks]

    outputs = loop(g, trips, condition, [*initial, *spares], step)
    return [*outputs[:count], *(g.slice(stack, 0, 1) for stack in outputs[count:])]


def _append(g: OnnxBuilder, iteration: Value, stack: Value, row: Value) -> Value:
    if not is_static(row.shape):  # the spare row could not be given the right size before the loop
        (stack,) = branch(g, g.Equal(iteration, 0), g.subgraph(lambda: [row]), g.subgraph(lambda: [stack]))
    return g.Concat(stack, row, axis=0)


def scan(
    g: OnnxBuilder, states: Sequence[Value], sequences: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> list[Value]:
    """`step(*states, *items)` returns the next states, then any rows. Returns the last states and the stacked rows."""
    count = len(states)
    length = g.dim(sequences[0], 0)
    if isinstance(length, int) and 0 < length <= g.most_unrolled_steps and not any(g.open_loops):
        rows = []
        for index in range(length):
            with _inside_a_loop(g, is_unrolled=True):
                results = step(*states, *(g.Squeeze(g.slice(x, 0, index, index + 1), [0]) for x in sequences))
            states = results[:count]
            rows.append(results[count:])
        return [*states, *(g.stack(column, 0) for column in zip(*rows, strict=True))]

    def body(index: Value, *carried: Value) -> list[Value]:
        return [g.value(True), *step(*carried, *(g.Gather(x, index) for x in sequences))]

    outputs = collecting_loop(g, length, None, states, body)
    for stack in outputs[count:]:
        stack.known_shape = (sequences[0].shape[0], *stack.shape[1:])
    return outputs
