"""Floats cross the edge of a block in float32, so that their type does not depend on the path taken."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from registry import UnknownShape, onnx_to_mil
from translators.builders.coreml.common_limits import ENDLESS_TRIP_COUNT
from translators.builders.coreml.mil import MilBuilder, stored_type
from translators.builders.coreml.mil_shapes import sizes_of
from translators.ir.dims import common_shape
from translators.ir.graph import BOOL, INT32, Body, Graph, Value


def _exported(g: MilBuilder, results: Sequence[Value]) -> list[Value]:
    """Copies of the results, to be a block's outputs. Each of those must be made by an op of that block."""
    variables = [g.cast(x, stored_type(x.dtype)) for x in results]
    return [g.write("identity", {"x": x}, [g.variable(x.dtype, x.shape)])[0] for x in variables]


def _scalar(g: MilBuilder, x: Value) -> Value:
    return g.cast(g.squeeze(x, range(x.rank)), stored_type(x.dtype))


def _new_like(g: MilBuilder, values: Sequence[Value]) -> list[Value]:
    return _either(g, values, values)


def _either(g: MilBuilder, first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
    """New variables, each of which can hold the value from either list."""
    if any(a.rank != b.rank for a, b in zip(first, second, strict=True)):
        raise UnknownShape("the rank of a result depends on the path taken, and an ML Program's tensors have one rank")
    return [g.variable(a.dtype, common_shape(a.shape, b.shape) or ()) for a, b in zip(first, second, strict=True)]


@onnx_to_mil("If")
def if_(g: MilBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    pred = _scalar(g, condition)
    if_true = g.subgraph(lambda: _exported(g, then_branch()))
    if_false = g.subgraph(lambda: _exported(g, else_branch()))
    outputs = _either(g, if_true.outputs, if_false.outputs)
    for arm in (if_true, if_false):
        tail = g.subgraph(partial(_with_open_sizes, g, pred, arm.outputs, outputs))
        arm.nodes = arm.nodes + tail.nodes
        arm.outputs = tail.outputs
    return g.write("cond", {"pred": pred}, outputs, true_block=if_true, false_block=if_false)


def _with_open_sizes(g: MilBuilder, pred: Value, results: Sequence[Value], merged: Sequence[Value]) -> list[Value]:
    """Apple's `cond` takes its type from one branch, so a size that the other does not share must not be visible."""

    def hidden(x: Value, like: Value) -> Value:
        if sizes_of(x) == sizes_of(like):
            return x
        end = g.add(x=g.sizes(x, range(x.rank)), y=g.mul(x=g.cast(pred, INT32), y=0))  # known only at run time
        is_whole = [size is not None for size in sizes_of(like)]
        for axis, size in enumerate(sizes_of(x)):
            if size == 1 and not is_whole[axis]:  # Apple infers size 1 for any slice of such an axis
                x = g.concat(values=(x, x), axis=axis, interleave=False)
        masks = {"begin_mask": [True] * x.rank, "end_mask": is_whole, "squeeze_mask": [False] * x.rank}
        bound = {name: g.cast(mask, BOOL) for name, mask in masks.items()}
        bound |= {"begin": g.cast([0] * x.rank, INT32), "stride": g.cast([1] * x.rank, INT32)}
        return g.write("slice_by_index", {"x": x, "end": end, **bound}, [g.variable(x.dtype, like.shape)])[0]

    return [hidden(x, like) for x, like in zip(results, merged, strict=True)]


@onnx_to_mil("Loop")
def loop(
    g: MilBuilder, trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Body
) -> list[Value]:
    limit = None
    if trips is not None and (trips.const is None or trips.const.item() < ENDLESS_TRIP_COUNT):
        limit = _scalar(g, trips)
    starts = [g.constant(np.array(0)), _scalar(g, condition or g.constant(np.array(True))), *initial]
    starts = [g.cast(x, stored_type(x.dtype)) for x in starts]

    def test(iteration: Value, going: Value, *_: Value) -> list[Value]:
        if limit is None:
            return _exported(g, [going])
        return [g.logical_and(x=going, y=g.less(x=iteration, y=limit))]

    def step(iteration: Value, going: Value, *carried: Value) -> list[Value]:
        go_on, *results = body(iteration, going, *carried)
        return [g.add(x=iteration, y=1), *_exported(g, [_scalar(g, go_on), *results])]

    # A carried value keeps a size only if the body is seen to keep it.
    variables = _new_like(g, starts)
    while True:
        block: Graph[Value] = g.subgraph(step, variables)
        widened = _either(g, variables, block.outputs)
        if all(sizes_of(a) == sizes_of(b) for a, b in zip(variables, widened, strict=True)):
            break
        variables = widened
    check = g.subgraph(test, _new_like(g, variables))
    outputs = _new_like(g, variables)
    g.write("while_loop", {"loop_vars": tuple(starts)}, outputs, condition=check, body=block)
    return outputs[2:]  # without the iteration and the condition
