"""Nodes that do nothing, or that merge with the node before them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from translators.ir.dims import Shape
from translators.ir.graph import Emitter, Value
from translators.ir.match import RESHAPES, Constant, Op, behind, made_by, match

Rule = Callable[[Emitter, Sequence[Any], Mapping[str, Any], Value], Value | None]


def simplify(
    g: Emitter, op: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any], output: Value
) -> Value | None:
    """A value to use instead of the node's only output, if there is a simpler one."""
    if op not in _RULES:
        return None
    for value in (*inputs, output):
        if value and value.known_shape is None:
            return None
    return _RULES[op](g, inputs, attributes, output)


def permutation(x: Value, perm: Sequence[int] | None) -> list[int]:
    return list(reversed(range(x.rank)) if perm is None else perm)


def _undone_reshape(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
    return _first_of_shape(behind(inputs[0]), output.shape)


def _first_of_shape(run: Sequence[Value], shape: Shape) -> Value | None:
    """The earliest value that already has this shape, in a run of reshapes that is listed backwards."""
    for x in reversed(run):
        if x.known_shape == shape:
            return x
    return None


def _reshape(g: Emitter, inputs: Sequence[Any], _: Mapping[str, Any], output: Value) -> Value | None:
    x, target = inputs
    run = behind(x)
    if same := _first_of_shape(run, output.shape):
        return same
    sizes = [dim if isinstance(dim, int) else -1 for dim in output.shape]
    source = run[-1]
    if sizes.count(-1) > 1 or 0 in sizes:  # no constant can state this shape
        return None
    is_already_simplest = source is x and target.const is not None and target.const.tolist() == sizes
    return None if is_already_simplest else g.op("Reshape", source, sizes)


def _transpose(g: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> Value | None:
    x = inputs[0]
    perm = permutation(x, attributes.get("perm"))
    if perm == sorted(perm):
        return x
    if before := made_by(x, "Transpose"):
        first = permutation(x, before.attributes.get("perm"))
        return g.op("Transpose", before.inputs[0], perm=[first[axis] for axis in perm])
    return None


def _concat(g: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> Value | None:
    filled = [x for x in inputs if x.shape[attributes["axis"]] != 0]
    if len(filled) == 1:
        return filled[0]
    return g.op("Concat", *filled, **attributes) if 0 < len(filled) < len(inputs) else None


def _same_shape(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
    return inputs[0] if inputs[0].shape == output.shape else None


def _slice(g: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any], output: Value) -> Value | None:
    forwards = len(inputs) < 5 or (inputs[4].const is not None and (inputs[4].const > 0).all())
    return _same_shape(g, inputs, attributes, output) if forwards else None


def _resize(g: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> Value | None:
    """Exporters spell an omitted input as an empty tensor."""
    filled = [None if x is None or x.shape == (0,) else x for x in inputs]
    return g.op("Resize", *filled, **attributes) if filled != list(inputs) else None


def _unsqueeze(g: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any], output: Value) -> Value | None:
    if same := _undone_reshape(g, inputs, attributes, output):
        return same
    found = match(Op("Unsqueeze", "x", Constant("axes")), inputs[0])
    axes = inputs[1].const
    if found is None or axes is None:
        return None
    added = {output.axis(axis) for axis in axes.ravel().tolist()}
    kept = [axis for axis in range(output.rank) if axis not in added]
    added_before = {kept[axis] for axis in found.array("axes").ravel().tolist()}
    return g.op("Unsqueeze", found["x"], sorted(added | added_before))


def _where(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
    condition, a, b = inputs
    if condition.const is None or condition.const.any() != condition.const.all():
        return None
    chosen = a if condition.const.all() else b
    return chosen if chosen.shape == output.shape else None


def _cast(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
    return inputs[0] if inputs[0].dtype == output.dtype else None


def _pad(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], ___: Value) -> Value | None:
    pads = inputs[1].const
    return inputs[0] if pads is not None and not pads.any() else None


def _neutral(number: int, commutes: bool) -> Rule:
    """The rule for an operator that leaves its first operand as it is when the second is `number`."""

    def is_neutral(x: Value) -> bool:
        return x.const is not None and x.const.size == 1 and x.const.item() == number

    def rule(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
        a, b = inputs
        if is_neutral(b) and a.shape == output.shape:
            return a
        if commutes and is_neutral(a) and b.shape == output.shape:
            return b
        return None

    return rule


_RULES: dict[str, Rule] = {
    **dict.fromkeys(RESHAPES, _undone_reshape),
    "Reshape": _reshape,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Where": _where,
    "Concat": _concat,
    "Expand": _same_shape,
    "Tile": _same_shape,
    "Slice": _slice,
    "Resize": _resize,
    "Split": _same_shape,
    "Cast": _cast,
    "Pad": _pad,
    "Add": _neutral(0, commutes=True),
    "And": _neutral(1, commutes=True),
    "Or": _neutral(0, commutes=True),
    "Sub": _neutral(0, commutes=False),
    "Mul": _neutral(1, commutes=True),
    "Div": _neutral(1, commutes=False),
}
