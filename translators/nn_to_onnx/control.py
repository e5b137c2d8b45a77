import numpy as np

from registry import Invalid, Unsupported, nn_to_onnx
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Body, Size, Value
from translators.recipes.blobs import as_count

# What a blob holds before the loop that first writes it. No layer accepts this type.
UNWRITTEN = np.empty(0, object)

_SMALLEST_TRUE = 1e-6


def _is_true(g: OnnxBuilder, x: Value) -> Value:
    return g.scalar(g.Greater(g.Abs(x), _SMALLEST_TRUE))


def _written_or_blank(g: OnnxBuilder, x: Value, like: Value) -> Value:
    """Zeros in place of an unwritten blob that another path writes as `like`. ONNX needs one type on every path."""
    if x.dtype == FLOAT or like.dtype != FLOAT:
        return x
    return g.constant(np.zeros([dim if isinstance(dim, int) else 1 for dim in like.shape], FLOAT))


@nn_to_onnx("copy")
def copy(_: OnnxBuilder, x: Value) -> Value:
    return x


@nn_to_onnx("branch")
def branch(g: OnnxBuilder, x: Value, *, ifBranch: Body, elseBranch: Body) -> list[Value]:
    condition = _is_true(g, x)
    if condition.const is not None:
        return ifBranch() if condition.const else elseBranch()
    arms = g.subgraph(ifBranch), g.subgraph(elseBranch)
    for arm, other in (arms, arms[::-1]):
        arm.outputs = [_written_or_blank(g, y, like) for y, like in zip(arm.outputs, other.outputs, strict=True)]
    return flow.branch(g, condition, *arms)


@nn_to_onnx("loop")
def loop(
    g: OnnxBuilder,
    trips: Value | None = None,
    condition: Value | None = None,
    *carried: Value,
    maxLoopIterations: int,
    bodyNetwork: Body,
) -> list[Value]:
    if trips is None and condition is None and not maxLoopIterations:
        raise Invalid("it has neither an iteration count nor a condition")
    initial = list(carried)
    if any(x.dtype != FLOAT for x in initial):
        first = g.subgraph(bodyNetwork, initial).outputs[2:]
        initial = [_written_or_blank(g, x, like) for x, like in zip(initial, first, strict=True)]

    def step(_: Value, *blobs: Value) -> list[Value]:
        stop, go_on, *results = bodyNetwork(*blobs)
        return [g.And(g.Not(_is_true(g, stop)), _is_true(g, go_on)), *results]

    count: Size | None = None
    if trips is not None:
        count = as_count(g, trips)
    elif maxLoopIterations:
        count = min(maxLoopIterations, 2**63 - 1)  # the field is unsigned
    starts = None if condition is None else _is_true(g, condition)
    return flow.loop(g, count, starts, initial, step)


@nn_to_onnx("loopBreak", "loopContinue")
def jump(g: OnnxBuilder, *, output_count: int) -> list[Value]:
    """The reader has turned each jump into a layer whose outputs are flags. This sets them all."""
    return [g.value([1.0])] * output_count


@nn_to_onnx("custom", ignore=dict.fromkeys(("weights", "parameters", "description"), "the layer is refused anyway"))
def custom(_: OnnxBuilder, *_inputs: Value, className: str) -> Value:
    raise Unsupported(
        f"the code of the custom layer {className!r} is in an app, not in the model",
        "write a translator for it (--plugin), or end the model before it (--outputs)",
    )
