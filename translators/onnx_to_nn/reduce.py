from typing import Literal

from registry import Unsupported, onnx_to_nn
from translators.analysis.schema import REDUCTIONS
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value, is_integer
from translators.onnx_to_nn.numbers import typed

_OF_ONE_ELEMENT = {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"}  # these return that element
_WHOLE = {"ReduceL1", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}


def _register_reduction(op: str) -> None:
    @onnx_to_nn(op)
    def reduction(
        g: NeuralNetworkBuilder,
        x: Value,
        axes: list[int] | None = None,
        *,
        keepdims: Literal[0, 1],
        noop_with_empty_axes: int,
    ) -> Value:
        if not x.rank or (noop_with_empty_axes and not axes):
            if op not in _OF_ONE_ELEMENT:
                raise Unsupported("it reduces over no axis")
            return x
        if is_integer(x.dtype) and op not in ("ReduceMax", "ReduceMin"):  # a total may be far above its terms
            g.warn_of_float_integers()
        chosen = sorted({x.axis(axis) for axis in axes or range(x.rank)})
        y = g.layer("r" + op[1:], x, axes=chosen, keepDims=bool(keepdims), rank=x.rank - len(chosen) * (not keepdims))
        return y if op in _WHOLE else typed(g, y, x.dtype)


def _register_arg(op: str) -> None:
    @onnx_to_nn(op)
    def arg(g: NeuralNetworkBuilder, x: Value, *, axis: int, keepdims: Literal[0, 1]) -> Value:
        removes = not keepdims and x.rank > 1
        return g.layer("a" + op[1:], x, axis=x.axis(axis), removeDim=removes, rank=x.rank - removes)


for _op in sorted(REDUCTIONS):
    _register_reduction(_op)
_register_arg("ArgMax")
_register_arg("ArgMin")


@onnx_to_nn("TopK", ignore={"sorted": "a sorted result is right either way"})
def top_k(g: NeuralNetworkBuilder, x: Value, k: Value, *, axis: int, largest: int) -> list[Value]:
    inputs, count = ([x, k], 1) if k.const is None else ([x], int(k.const.item()))
    return g.multi("topK", [x.rank] * 2, *inputs, axis=x.axis(axis), K=count, useBottomK=not largest)


@onnx_to_nn("CumSum")
def cum_sum(g: NeuralNetworkBuilder, x: Value, axis: Value, *, exclusive: int, reverse: int) -> Value:
    inputs, along = ([x, axis], 0) if axis.const is None else ([x], x.axis(int(axis.const.item())))
    return g.cumSum(*inputs, rank=x.rank, axis=along, excludeFinalSum=bool(exclusive), reverse=bool(reverse))
