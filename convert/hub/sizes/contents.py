"""The values of tensors that are computed from sizes: each entry of a small one, and the span of one of positions."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from convert.hub.sizes import formula as f
from convert.hub.sizes.facts import MOST_ENTRIES, Facts, Span, Step
from convert.hub.sizes.formula import UNKNOWN, Term
from registry import Array
from translators.analysis.slices import clamp_slice
from translators.ir.dims import is_static
from translators.ir.graph import BOOL, Value, is_integer, present
from translators.ir.match import RESHAPES, Constant, Op, match


def follow_contents(step: Step) -> None:
    facts, y = step.facts, step.node.outputs[0]
    if step.node.op == "Split":
        _split(step)
    elif y is not None and _is_small(y) and (entries := _entries(step, y)) is not None:
        facts.contents[y] = np.asarray(entries, object).reshape(y.static_shape)
    elif y is not None and (span := _span(step)) is not None and UNKNOWN not in span:
        facts.spans[y] = span


def _is_small(x: Value) -> bool:
    return is_static(x.shape) and 0 < math.prod(x.static_shape) <= MOST_ENTRIES


def _entries(step: Step, y: Value) -> Any:
    op, inputs = step.node.op, present(step.node.inputs)
    if op == "Shape":
        return step.shape(0)[step.attribute("start") : step.attribute("end")]
    if op == "Size":
        return f.product(step.shape(0))
    if not any(x in step.facts.contents and x.const is None for x in inputs) or not all(map(_is_small, inputs)):
        return None
    arrays = [np.array(step.numbers(i), object).reshape(x.static_shape) for i, x in enumerate(step.node.inputs) if x]
    if op == "Concat":
        return np.concatenate(arrays, step.attribute("axis"))
    if compute := _entrywise(step, y):
        return np.frompyfunc(compute, len(arrays), 1)(*arrays)
    if op in _REDUCTIONS and math.prod(y.static_shape) == 1:
        return reduce(_REDUCTIONS[op], arrays[0].flat)
    return _moved(step, arrays[0], y) if all(x.const is not None for x in inputs[1:]) else None


def _moved(step: Step, x: Array, y: Value) -> Any:
    op = step.node.op
    if op in RESHAPES:
        return x
    if op == "Transpose":
        return x.transpose(step.attribute("perm"))
    if op == "Expand":
        return np.broadcast_to(x, y.static_shape)
    if op not in ("Gather", "Slice", "Tile"):
        return None
    given = [value and value.const for value in step.node.inputs[1:]]
    first: Any = given[0]
    if op == "Gather":
        return x.take(first, step.attribute("axis"))
    if op == "Tile":
        return np.tile(x, first)
    index = [slice(None)] * x.ndim
    starts, ends, steps = (step.axes(i, 0) or [1] * first.size for i in (1, 2, 4))
    for axis, *bounds in zip(step.axes(3, first.size) or (), starts, ends, steps, strict=True):
        index[axis] = slice(*clamp_slice(x.shape[axis], *bounds))
    return x[tuple(index)]


def _split(step: Step) -> None:
    entries, axis, outputs = step.facts.entries(step.input(0)), step.attribute("axis"), step.node.outputs
    if entries is not None and all(y is not None and is_static(y.shape) for y in outputs):
        ends = np.cumsum([y.size(axis) for y in present(outputs)])
        step.facts.contents.update(zip(present(outputs), np.split(entries, ends[:-1], axis), strict=True))


def _towards_zero(x: Term) -> Term:
    return f.where(f.at_most(0, x), f.floor(x), -f.floor(-x))


def _whole_quotient(a: Term, b: Term) -> Term:
    """ONNX's, which rounds towards zero."""
    has_one_sign = f.equal(f.at_most(0, a), f.at_most(0, b))
    return f.where(has_one_sign, f.floor_divide(a, b), -f.floor_divide(-a, b))


def _power(a: Term, b: Term) -> Term:
    if b == 0.5:
        return f.square_root(a)
    return f.product([a] * b) if isinstance(b, int) and 0 <= b <= 4 else UNKNOWN


def _entrywise(step: Step, y: Value) -> Callable[..., Term] | None:
    op = step.node.op
    if op == "Cast" and y.dtype == BOOL:
        return lambda x: 1 - f.equal(x, 0)
    if op == "Cast":
        return _towards_zero if is_integer(y.dtype) else lambda x: x
    if op == "Div":
        return _whole_quotient if is_integer(y.dtype) else f.divide
    if op == "Mod":
        quotient = _whole_quotient if step.attribute("fmod") else f.floor_divide
        return lambda a, b: a - quotient(a, b) * b
    if op == "Clip":
        return partial(_clipped, step)
    return _ENTRYWISE.get(op)


def _clipped(step: Step, x: Term, *limits: Term) -> Term:
    if step.has(1):
        x = f.maximum(x, limits[0])
    return f.minimum(x, limits[-1]) if step.has(2) else x


_ENTRYWISE: dict[str, Callable[..., Term]] = {
    "Abs": lambda x: f.maximum(x, -x),
    "Add": f.add,
    "And": f.minimum,
    "Ceil": lambda x: -f.floor(-x),
    "Equal": f.equal,
    "Floor": f.floor,
    "Greater": lambda a, b: 1 - f.at_most(a, b),
    "GreaterOrEqual": lambda a, b: f.at_most(b, a),
    "Less": lambda a, b: 1 - f.at_most(b, a),
    "LessOrEqual": f.at_most,
    "Max": lambda *xs: reduce(f.maximum, xs),
    "Min": lambda *xs: reduce(f.minimum, xs),
    "Mul": f.multiply,
    "Neg": lambda x: -x,
    "Not": lambda x: 1 - x,
    "Or": f.maximum,
    "Pow": _power,
    "Reciprocal": lambda x: f.divide(1, x),
    "Relu": lambda x: f.maximum(x, 0),
    "Round": f.rounded,
    "Sqrt": f.square_root,
    "Sub": lambda a, b: a - b,
    "Sum": lambda *xs: reduce(f.add, xs),
    "Where": f.where,
    "Xor": lambda a, b: 1 - f.equal(a, b),
}
_REDUCTIONS = {"ReduceMax": f.maximum, "ReduceMin": f.minimum, "ReduceProd": f.multiply, "ReduceSum": f.add}
_NOT_PADDING = (0, 1)  # RoBERTa counts such tokens to find their positions. There may be no padding at all.
_ONES = (1, 1)
_KEEP_SPAN = RESHAPES | {"Expand", "Tile", "Transpose"}
_COMBINE_SPANS = {"Add": f.add, "Max": f.maximum, "Min": f.minimum, "Mul": f.multiply, "Sub": f.add}


def span_of_input(facts: Facts, x: Value) -> Span | None:
    """Of the inputs that language models name alike, for one text with no padding."""
    if len(x.known_shape or ()) != 2 or not is_integer(x.dtype):
        return None
    return {"attention_mask": _ONES, "position_ids": (0, facts.shape(x)[1] - 1)}.get(x.name)


def _span(step: Step) -> Span | None:
    """Only a span whose two ends are truly among the values, since bounds are derived from it."""
    op, facts = step.node.op, step.facts
    if op == "Range":
        start, delta = step.number(0), step.number(2)
        last = start + (facts.shape(present(step.node.outputs)[0])[0] - 1) * delta
        if f.least(delta) > 0:
            return start, last
        return (last, start) if f.greatest(delta) < 0 else None
    inputs = present(step.node.inputs)
    if op in _KEEP_SPAN or (op == "Cast" and present(step.node.outputs)[0].dtype.itemsize >= 4):
        return facts.span(inputs[0])
    if op == "Not" and match(Op("Equal", "tokens", Constant("padding")), inputs[0]):
        return _NOT_PADDING
    if not any(x in facts.spans for x in inputs):
        return None
    if op == "CumSum" and facts.span(inputs[0]) in (_NOT_PADDING, _ONES) and (axes := step.axes(1, 0)):
        return 0, step.shape(0)[axes[0]] - step.attribute("exclusive")
    if op == "ReduceSum" and facts.span(inputs[0]) == _ONES and (axes := step.axes(1, 0)):
        count = f.product(step.shape(0)[axis] for axis in axes)
        return count, count
    if op not in _COMBINE_SPANS or len(inputs) != 2:
        return None
    a, b = map(facts.span, inputs)
    if a is None or b is None or (op == "Mul" and min(f.least(a[0]), f.least(b[0])) < 0):
        return None
    is_uniform = a[0] == a[1] or b[0] == b[1] or (op == "Mul" and _NOT_PADDING in (a, b))
    if not is_uniform and not _vary_apart(*inputs):
        return None
    if op == "Sub":
        b = -b[1], -b[0]
    return _COMBINE_SPANS[op](a[0], b[0]), _COMBINE_SPANS[op](a[1], b[1])


def _vary_apart(a: Value, b: Value) -> bool:
    """Whether each entry of one meets each entry of the other."""
    return all(1 in pair for pair in zip(a.shape[::-1], b.shape[::-1], strict=False))
