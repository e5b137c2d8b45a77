from typing import Literal

from registry import Unsupported, onnx_to_nn
from translators.analysis.schema import REDUCTIONS
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value, is_integer
from translators.onnx_to_nn.numbers import typed

_OF_ONE_ELEMENT = {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"}  # these return that element
_KEEP_WHOLE_NUMBERS = {"ReduceL1", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}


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
        rank = x.rank if keepdims else x.rank - len(chosen)
        y = g.layer(op.replace("Reduce", "reduce"), x, axes=chosen, keepDims=bool(keepdims), rank=rank)
        return y if op in _KEEP_WHOLE_NUMBERS else typed(g, y, x.dtype)


def _register_arg(op: str, layer: str) -> None:
    @onnx_to_nn(op)
    def arg(g: NeuralNetworkBuilder, x: Value, *, axis: int, keepdims: Literal[0, 1]) -> Value:
        removes = not keepdims and x.rank > 1
        rank = x.rank - 1 if removes else x.rank
        return g.layer(layer, x, axis=x.axis(axis), removeDim=removes, rank=rank)


for _op in sorted(REDUCTIONS):
    _register_reduction(_op)
_register_arg("ArgMax", "argMax")
_register_arg("ArgMin", "argMin")


@onnx_to_nn("TopK", ignore={"sorted": "a sorted result is right either way"})
def top_k(g: NeuralNetworkBuilder, x: Value, k: Value, *, axis: int, largest: int) -> list[Value]:
    inputs = [x, k] if k.const is None else [x]
    count = 1 if k.const is None else int(k.const.item())  # a second input overrides it
    return g.multi("topK", [x.rank] * 2, *inputs, axis=x.axis(axis), K=count, useBottomK=not largest)


@onnx_to_nn("CumSum")
def cum_sum(g: NeuralNetworkBuilder, x: Value, axis: Value, *, exclusive: int, reverse: int) -> Value:
    inputs = [x, axis] if axis.const is None else [x]
    along = 0 if axis.const is None else x.axis(int(axis.const.item()))  # a second input overrides it
    return g.cumSum(*inputs, rank=x.rank, axis=along, excludeFinalSum=bool(exclusive), reverse=bool(reverse))
