"""Shape arithmetic: the entries of small tensors that are computed from shapes, as numbers or symbols."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from registry import Array
from translators.analysis.evaluation import evaluate
from translators.ir.dims import Dim, Symbol, is_static, product, quotient
from translators.ir.graph import BOOL, Value, present
from translators.ir.match import RESHAPES

Element = Dim | None

MOST_ELEMENTS = 64
_MOVERS = RESHAPES | {"Concat", "Expand", "Gather", "Slice", "Split", "Tile", "Transpose"}
# Core ML keeps sizes in float32, and some exporters do too.
_HOLD_SIZES = {np.dtype(name) for name in ("int32", "int64", "float32", "float64")}


def _is_small(value: Value) -> bool:
    shape: Any = value.known_shape
    return shape is not None and is_static(shape) and math.prod(shape) <= MOST_ELEMENTS


def elements_of(value: Value) -> Array | None:
    """An object array of the value's whole numbers and symbols, with None for other entries."""
    if value.const is None:
        return value.elements
    if not _is_small(value) or (value.dtype not in _HOLD_SIZES and value.dtype != BOOL):
        return None
    if value.dtype.kind == "i" and type(value.const) is np.ndarray:
        return value.const.astype(object)
    whole = [int(number) if float(number).is_integer() else None for number in value.const.flat]
    return np.array(whole, object).reshape(value.const.shape)


def propagate(
    proto: onnx.NodeProto, opset: int, inputs: Sequence[Any], attributes: Mapping[str, Any], outputs: Sequence[Value]
) -> Sequence[Array] | None:
    """The elements of each output, if anything is known of them."""
    op = proto.op_type
    if op in ("Shape", "Size"):
        if (shape := inputs[0].known_shape) is None:
            return None
        if op == "Size":
            return [np.array(product(shape), object)]
        return [np.array(shape[attributes["start"] : attributes.get("end")], object)]
    if op not in _FOLLOWED or not all(map(_is_small, outputs)):
        return None
    if op in _MOVERS:
        return _move(proto, opset, inputs, outputs)
    if all(value.elements is None for value in present(inputs)):
        return None
    if op == "Cast":
        return [inputs[0].elements] if outputs[0].dtype in _HOLD_SIZES else None
    if op in _ARITHMETIC and all(map(_is_small, inputs)):
        compute = np.frompyfunc(_ARITHMETIC[op], len(inputs), 1)
        return [np.asarray(compute(*map(_elements_or_blanks, inputs)), object)]
    return None


def _elements_or_blanks(value: Value) -> Array:
    known = elements_of(value)
    return np.full(value.static_shape, None) if known is None else known


def _move(proto: onnx.NodeProto, opset: int, inputs: Sequence[Any], outputs: Sequence[Value]) -> Sequence[Array] | None:
    """Run the operator on the elements' serial numbers, to see where each one goes."""
    count = len(inputs) if proto.op_type == "Concat" else 1
    data, parameters = inputs[:count], inputs[count:]
    if any(value.const is None for value in present(parameters)) or not all(map(_is_small, data)):
        return None
    if all(elements_of(value) is None for value in data):
        return None
    pool: list[Element] = []
    serials = []
    for value in data:
        elements = _elements_or_blanks(value)
        serials.append(np.arange(len(pool), len(pool) + elements.size).reshape(elements.shape))
        pool.extend(elements.flat)
    constants = [None if value is None else value.const for value in parameters]
    moved = evaluate(proto, opset, [*serials, *constants], outputs)
    return [np.asarray(np.array(pool, object)[serial], object) for serial in moved]


def _add(a: Element, b: Element) -> Element:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    if b == 0:
        return a
    return b if a == 0 else None


def _subtract(a: Element, b: Element) -> Element:
    if isinstance(b, int):
        return _add(a, -b)
    return 0 if a == b and a is not None else None


def _multiply(a: Element, b: Element) -> Element:
    if a is None or b is None:
        return None
    result = product([a, b])
    return None if isinstance(result, Symbol) and result.factor < 0 else result


def _equal(a: Element, b: Element) -> Element:
    if a is None or b is None:
        return None
    if a == b or is_static([a, b]):
        return int(a == b)
    has_negative = any(isinstance(side, int) and side < 0 for side in (a, b))
    return 0 if has_negative else None  # a symbol is a size, which is never negative


def _divide(a: Element, b: Element) -> Element:
    return None if a is None or b is None else quotient(a, b)


def _where(condition: Element, a: Element, b: Element) -> Element:
    if condition is None:
        return a if a == b else None
    return a if condition else b


_ARITHMETIC: dict[str, Callable[..., Element]] = {
    "Add": _add,
    "Sub": _subtract,
    "Mul": _multiply,
    "Div": _divide,
    "Equal": _equal,
    "Where": _where,
}
_FOLLOWED = {*_MOVERS, *_ARITHMETIC, "Cast"}
