"""Branches, loops, states and lists. A list is held as a tensor with one row for each element."""

from registry import Invalid, mil_to_onnx
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, Body, Value, is_integer


def _widened(g: OnnxBuilder, body: Body, *inputs: Value) -> list[Value]:
    """A block's results as float32, int64 or bool. It may return one of its constants, which is in its stored type."""
    results = []
    for y in body(*inputs):
        if y.dtype != BOOL:
            y = g.cast(y, INT if is_integer(y.dtype) else FLOAT)
        results.append(y)
    return results


@mil_to_onnx("cond")
def cond(g: OnnxBuilder, pred: Value, *, true_block: Body, false_block: Body) -> list[Value]:
    if pred.const is not None:
        return true_block() if g.scalar(pred).const else false_block()
    if_true = g.subgraph(lambda: _widened(g, true_block))
    if_false = g.subgraph(lambda: _widened(g, false_block))
    return flow.branch(g, pred, if_true, if_false)


@mil_to_onnx("while_loop")
def while_loop(g: OnnxBuilder, loop_vars: tuple[Value, ...], *, condition: Body, body: Body) -> list[Value]:
    def goes_on(*carried: Value) -> Value:
        results = condition(*carried)
        if len(results) != 1:
            raise Invalid(f"its condition gives {len(results)} results, and must give one")
        return g.scalar(results[0])

    def step(_: Value, *carried: Value) -> list[Value]:
        results = _widened(g, body, *carried)
        return [goes_on(*results), *results]

    return flow.loop(g, None, goes_on(*loop_vars), loop_vars, step)


@mil_to_onnx("read_state")
def read_state(_: OnnxBuilder, input: Value) -> Value:
    return input


@mil_to_onnx("write_state")
def write_state(_: OnnxBuilder, input: Value, data: Value) -> Value:
    if input.rank != data.rank:
        raise Invalid(f"it writes a tensor of rank {data.rank} to a state of rank {input.rank}")
    return data


@mil_to_onnx(
    "make_list",
    ignore={"dynamic_length": "a list of fixed length never needs to grow", "dtype": "its output says the same"},
)
def make_list(g: OnnxBuilder, elem_shape: tuple[Value, ...], init_length: Value | None = None) -> Value:
    """An entry of `elem_shape` may be the name of a symbol. That axis has size 1 until an element is written."""
    sizes = [size if is_integer(size.dtype) else 1 for size in elem_shape]
    parts = [g.Reshape(size, [-1]) for size in (init_length or 1, *sizes)]
    return g.full(g.Concat(*parts, axis=0), 0)


@mil_to_onnx("list_length")
def list_length(g: OnnxBuilder, ls: Value) -> Value:
    return g.value(g.dim(ls, 0))


@mil_to_onnx("list_read")
def list_read(g: OnnxBuilder, ls: Value, index: Value) -> Value:
    return g.Gather(ls, g.scalar(index))


@mil_to_onnx("list_gather")
def list_gather(g: OnnxBuilder, ls: Value, indices: Value) -> Value:
    return g.Gather(ls, indices)


@mil_to_onnx("list_scatter")
def list_scatter(g: OnnxBuilder, ls: Value, indices: Value, value: Value) -> Value:
    missing = g.Max(g.ReduceMax(indices, keepdims=0) + 1 - g.dim(ls, 0), 0)
    rows = g.pad(g.Expand(ls, [1, *g.dims(value)[1:]]), {0: (0, missing)})
    return g.ScatterND(rows, g.Unsqueeze(indices, [1]), value)


@mil_to_onnx("list_write")
def list_write(g: OnnxBuilder, ls: Value, index: Value, value: Value) -> Value:
    return list_scatter(g, ls, g.Reshape(index, [1]), g.Unsqueeze(value, [0]))
