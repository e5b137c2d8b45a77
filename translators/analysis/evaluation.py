"""The value of a node whose inputs are constants.

ONNX's reference implementation is slow to import and copies its inputs, so the operators that exporters leave on
weights and sizes are done here: as views, or a block at a time.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from registry import Array, Fault, Invalid
from translators.analysis.schema import ELEMENTWISE, plain_attribute
from translators.analysis.slices import clamp_slice
from translators.ir import large_arrays
from translators.ir.deferred import as_array, plain
from translators.ir.dims import is_static
from translators.ir.graph import Value, padded
from translators.ir.match import RESHAPES

Inputs = Sequence[Any]  # arrays, with None for omitted ones
Mover = Callable[[Inputs, Mapping[str, Any], tuple[int, ...]], Any]


def evaluate(proto: onnx.NodeProto, opset: int, arrays: Inputs, outputs: Sequence[Value]) -> list[Array]:
    try:
        with np.errstate(all="ignore"):
            return _compute(proto, opset, arrays, outputs[0])
    except (ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
        if proto.op_type == "Cast" and arrays[0].dtype == object:
            raise Invalid(f"its text is not a number: {error}") from error
        raise Fault.of(error) from error  # `validity` has already refused what the model got wrong


def _compute(proto: onnx.NodeProto, opset: int, arrays: Inputs, first: Value) -> list[Array]:
    """`first` is the node's first output, whose type and shape are already inferred."""
    op = proto.op_type
    if op in _MOVERS and first.known_shape is not None and is_static(first.shape):
        attributes = {attribute.name: plain_attribute(attribute) for attribute in proto.attribute}
        return [as_array(_MOVERS[op](arrays, attributes, first.static_shape))]
    if op not in ELEMENTWISE or any(array is None for array in arrays):
        return _reference(proto, opset)(*arrays)
    if op in _ARITHMETIC and all(x.dtype.type in _PLAIN_TYPES for x in (*arrays, first)):
        return [large_arrays.elementwise(_ARITHMETIC[op], first.dtype, *arrays)]
    run = _reference(proto, opset)
    if not any(array.ndim for array in arrays):  # some of the reference's operators fail on scalars
        return [run(*map(np.atleast_1d, arrays))[0].reshape(())]
    return [large_arrays.elementwise(lambda *blocks: run(*blocks)[0], first.dtype, *arrays, is_thread_safe=False)]


def _reference(proto: onnx.NodeProto, opset: int) -> Callable[..., list[Array]]:
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(proto, opsets={"": opset})

    def run(*arrays: Array | None) -> list[Array]:
        feeds = {name: plain(array) for name, array in zip(proto.input, arrays, strict=True) if name}
        return [np.asarray(result) for result in evaluator.run(None, feeds)]

    return run


def _divide(a: Array, b: Array) -> Array:
    """ONNX's division of integers rounds towards zero, where NumPy's rounds down."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _slice(inputs: Inputs, *_: Any) -> Array:
    x, starts, ends, axes, steps = padded(inputs, 5)
    axes = range(len(starts)) if axes is None else axes.tolist()
    steps = [1] * len(starts) if steps is None else steps.tolist()
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts.tolist(), ends.tolist(), steps, strict=True):
        index[axis] = slice(*clamp_slice(x.shape[axis], start, end, step))
    return x[tuple(index)]


def _gather(inputs: Inputs, attributes: Mapping[str, Any], _: tuple[int, ...]) -> Any:
    x, indices = inputs
    before = [slice(None)] * (attributes.get("axis", 0) % x.ndim)
    return x[(*before, indices if indices.ndim else int(indices), ...)]


def _concat(inputs: Inputs, attributes: Mapping[str, Any], shape: tuple[int, ...]) -> Array:
    axis = attributes["axis"] % len(shape)
    if math.prod(shape) <= large_arrays.BLOCK_SIZE:
        return np.concatenate(inputs, axis)
    pieces = (block for x in inputs for block in large_arrays.blocks(np.moveaxis(x, axis, 0)))
    moved = (shape[axis], *shape[:axis], *shape[axis + 1 :])
    return np.moveaxis(large_arrays.assemble(moved, inputs[0].dtype, pieces), 0, axis)


def _fill(_: Inputs, attributes: Mapping[str, Any], shape: tuple[int, ...]) -> Array:
    value = numpy_helper.to_array(attributes["value"]) if "value" in attributes else np.zeros((), np.float32)
    return np.full(shape, value.reshape(()))


def _range(inputs: Inputs, _: Mapping[str, Any], shape: tuple[int, ...]) -> Array:
    start, _limit, delta = inputs
    return start + np.arange(shape[0], dtype=np.int64 if start.dtype.kind == "i" else float) * delta


_MOVERS: dict[str, Mover] = {
    **dict.fromkeys(RESHAPES, lambda inputs, _, shape: large_arrays.reshaped(inputs[0], shape)),
    "Concat": _concat,
    "ConstantOfShape": _fill,
    "Expand": lambda inputs, _, shape: np.broadcast_to(inputs[0], shape).copy(),
    "Gather": _gather,
    "Range": _range,
    "Slice": _slice,
    "Transpose": lambda inputs, attributes, _: inputs[0].transpose(attributes.get("perm")),
}

# NumPy's own booleans, integers and floats, by their type codes.
_PLAIN_TYPES = {np.dtype(code).type for code in "?bBhHiIlLqQefd"}
_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Neg": np.negative,
    "Sqrt": np.sqrt,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Not": np.logical_not,
    "Cast": np.asarray,  # the result is stored in the output's type
    "Where": np.where,
}
