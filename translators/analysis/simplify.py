"""Nodes that do nothing, or that merge with the node before them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from translators.ir.graph import Emitter, Value, present
from translators.ir.match import RESHAPES, Constant, Op, behind, made_by, match

Rule = Callable[[Emitter, Sequence[Any], Mapping[str, Any], Value], Value | None]


def simplify(
    g: Emitter, op: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any], output: Value
) -> Value | None:
    """A value to use instead of the node's only output, if there is a simpler one."""
    if op not in _RULES or any(value.known_shape is None for value in (*present(inputs), output)):
        return None
    return _RULES[op](g, inputs, attributes, output)


def permutation(x: Value, perm: Sequence[int] | None) -> list[int]:
    return list(reversed(range(x.rank)) if perm is None else perm)


def _undone_reshape(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
    return next((x for x in reversed(behind(inputs[0])) if x.known_shape == output.shape), None)


def _reshape(g: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any], output: Value) -> Value | None:
    if same := _undone_reshape(g, inputs, attributes, output):
        return same
    x, target = inputs
    sizes = [dim if isinstance(dim, int) else -1 for dim in output.shape]
    source = behind(x)[-1]
    settled = source is x and target.const is not None and target.const.tolist() == sizes
    return None if settled or sizes.count(-1) > 1 or 0 in sizes else g.op("Reshape", source, sizes)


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
    found, axes = match(Op("Unsqueeze", "x", Constant("axes")), inputs[0]), inputs[1].const
    if found is None or axes is None:
        return None
    added = {output.axis(axis) for axis in axes.ravel().tolist()}
    kept = [axis for axis in range(output.rank) if axis not in added]
    return g.op("Unsqueeze", found["x"], sorted(added | {kept[axis] for axis in found.array("axes").ravel().tolist()}))


def _where(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
    condition, a, b = inputs
    if condition.const is None or condition.const.any() != condition.const.all():
        return None
    chosen = a if condition.const.all() else b
    return chosen if chosen.shape == output.shape else None


def _neutral(number: int, commutes: bool) -> Rule:
    def rule(_: Emitter, inputs: Sequence[Any], __: Mapping[str, Any], output: Value) -> Value | None:
        for x, other in (inputs, inputs[::-1])[: 1 + commutes]:
            is_neutral = other.const is not None and other.const.size == 1 and other.const.item() == number
            if is_neutral and x.shape == output.shape:
                return x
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
    "Cast": lambda _, inputs, __, output: inputs[0] if inputs[0].dtype == output.dtype else None,
    "Pad": lambda _, inputs, *__: inputs[0] if inputs[1].const is not None and not inputs[1].const.any() else None,
    "Add": _neutral(0, commutes=True),
    "And": _neutral(1, commutes=True),
    "Or": _neutral(0, commutes=True),
    "Sub": _neutral(0, commutes=False),
    "Mul": _neutral(1, commutes=True),
    "Div": _neutral(1, commutes=False),
}
