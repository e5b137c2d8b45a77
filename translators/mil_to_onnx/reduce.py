from registry import mil_to_onnx
from translators.builders.coreml.mil_limits import REDUCTION_OPS
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value

_NEED_FLOATS = ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean")
_INDEX_TYPE = "indices are int64, whatever their declared type"


def _are_height_and_width(x: Value, axes: list[int] | None) -> bool:
    return len(x.known_shape or ()) == 4 and sorted(map(x.axis, axes or ())) == [2, 3]


def _register_reduction(name: str, op: str) -> None:
    @mil_to_onnx(name)
    def reduction(g: OnnxBuilder, x: Value, axes: list[int] | None = None, keep_dims: bool = False) -> Value:
        if op == "ReduceMean" and keep_dims and x.dtype == FLOAT and _are_height_and_width(x, axes):
            return g.GlobalAveragePool(x)  # onnxruntime keeps this one in the layout of its convolutions
        if op in _NEED_FLOATS:
            x = g.cast(x, FLOAT)
        return g.op(op, x, axes or None, keepdims=int(keep_dims))


def _register_arg(op: str) -> None:
    @mil_to_onnx(f"reduce_{op.lower()}", ignore={"output_dtype": _INDEX_TYPE})
    def arg(g: OnnxBuilder, x: Value, axis: int = -1, keep_dims: bool = False) -> Value:
        return g.op(op, x, axis=axis, keepdims=int(keep_dims))


for _op, _name in REDUCTION_OPS.items():
    _register_reduction(_name, _op)
_register_arg("ArgMax")
_register_arg("ArgMin")


@mil_to_onnx(
    "topk",
    ignore={
        "output_indices_dtype": _INDEX_TYPE,
        "sort": "a sorted result is right either way",
        "return_indices": "its outputs say the same",
    },
)
def top_k(g: OnnxBuilder, x: Value, k: Value | None = None, axis: int = -1, ascending: bool = False) -> list[Value]:
    return g.multi("TopK", 2, x, [k or 1], axis=axis, largest=int(not ascending))


@mil_to_onnx("argsort")
def argsort(g: OnnxBuilder, x: Value, axis: int = -1, ascending: bool = False) -> Value:
    return g.multi("TopK", 2, x, [g.dim(x, axis)], axis=axis, largest=int(not ascending))[1]


@mil_to_onnx("cumsum")
def cumsum(g: OnnxBuilder, x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
    return g.CumSum(x, axis, exclusive=int(exclusive), reverse=int(reverse))
