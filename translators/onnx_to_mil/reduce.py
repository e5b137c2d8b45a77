from typing import Literal

from registry import Unsupported, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.mil_limits import REDUCTION_OPS
from translators.ir.graph import Value, is_integer

_OF_ONE_ELEMENT = {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"}  # these return that element


def _register_reduction(op: str, name: str) -> None:
    @onnx_to_mil(op)
    def reduction(
        g: MilBuilder, x: Value, axes: list[int] | None = None, *, keepdims: Literal[0, 1], noop_with_empty_axes: int
    ) -> Value:
        if op == "ReduceMean" and is_integer(x.dtype):
            raise Unsupported("a float would round the mean of large integers")
        if not x.rank or (noop_with_empty_axes and not axes):
            if op not in _OF_ONE_ELEMENT:
                raise Unsupported("it reduces over no axis")
            return x
        chosen = sorted({x.axis(axis) for axis in axes or range(x.rank)})
        return g.op(name, x=x, axes=chosen, keep_dims=bool(keepdims))


def _register_arg(op: str) -> None:
    @onnx_to_mil(op)
    def arg(g: MilBuilder, x: Value, *, axis: int, keepdims: Literal[0, 1]) -> Value:
        return g.op(f"reduce_{op.lower()}", x=x, axis=x.axis(axis), keep_dims=bool(keepdims))


for _op, _name in REDUCTION_OPS.items():
    _register_reduction(_op, _name)
_register_arg("ArgMax")
_register_arg("ArgMin")


@onnx_to_mil("TopK", ignore={"sorted": "a sorted result is right either way"})
def top_k(g: MilBuilder, x: Value, k: Value, *, axis: int, largest: int) -> list[Value]:
    axis = x.axis(axis)
    if k.const is not None:
        return g.multi("topk", x=x, k=int(k.const.item()), axis=axis, ascending=not largest)
    # The op needs a constant count, so all are sorted and the first ones kept.
    first = g.range_1d(start=0, end=g.squeeze(k, [0]), step=1)
    indices = g.gather(x=g.argsort(x=x, axis=axis, ascending=not largest), indices=first, axis=axis)
    return [g.gather_along_axis(x=x, indices=indices, axis=axis), indices]


@onnx_to_mil("CumSum")
def cum_sum(g: MilBuilder, x: Value, axis: int, *, exclusive: int, reverse: int) -> Value:
    return g.cumsum(x=x, axis=x.axis(axis), exclusive=bool(exclusive), reverse=bool(reverse))
