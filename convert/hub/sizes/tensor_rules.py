"""The sizes that operators on tensors give, and what they ask of their inputs' sizes.

A rule returns the shape of the outputs, or None where it can add nothing to what the graph's own symbols say.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest

from convert.hub.sizes import formula as f
from convert.hub.sizes.facts import Step
from convert.hub.sizes.formula import UNKNOWN, Term
from translators.analysis.schema import ELEMENTWISE, REDUCTIONS
from translators.ir.graph import Value, present
from translators.ir.match import made_by

Sizes = Sequence[Term]
Rule = Callable[[Step], Sizes | None]


def together(step: Step, *shapes: Sizes) -> list[Term]:
    columns = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return [reduce(step.conditions.broadcast, column) for column in columns][::-1]


def same(step: Step, a: Sizes, b: Sizes, text: str) -> list[Term]:
    return [step.conditions.require_equal(x, y, text) for x, y in zip(a, b, strict=False)]


def require_multiple(step: Step, size: Term, factor: Term) -> Term:
    """Returns the quotient."""
    quotient = f.floor_divide(size, factor)
    text = f"a multiple of {factor}" if isinstance(factor, int) else "sizes that divide"
    step.conditions.require(f.equal(size, quotient * factor), text)
    if f.exact_quotient(size, factor) is None:  # follows from the other, and gives a lower bound
        step.conditions.require(f.either(f.equal(size, 0), f.at_most(1, quotient)), text)
    return quotient


def _elementwise(step: Step) -> Sizes | None:
    return together(step, *step.shapes()) if len(step.node.inputs) > 1 else None


def _expand(step: Step) -> Sizes | None:
    sizes = step.numbers(1)
    return None if sizes is None else together(step, step.shape(0), sizes)


def _tile(step: Step) -> Sizes | None:
    repeats = step.numbers(1)
    return None if repeats is None else [size * count for size, count in zip(step.shape(0), repeats, strict=False)]


def _filled(step: Step) -> Sizes | None:
    sizes = step.numbers(0)
    for size in sizes or ():
        step.conditions.require(f.at_most(0, size), "sizes from 0 up")
    return sizes


def _range(step: Step) -> Sizes:
    start, limit, delta = map(step.number, range(3))
    return [f.maximum(-f.floor_divide(start - limit, delta), 0)]


def _concat(step: Step) -> Sizes:
    axis = step.input(0).axis(step.attribute("axis"))
    sizes = []
    for i, column in enumerate(zip(*step.shapes(), strict=True)):
        if i == axis:
            sizes.append(reduce(f.add, column))
        else:
            sizes.append(reduce(lambda a, b: step.conditions.require_equal(a, b, "equal sizes to join"), column))
    return sizes


def _split(step: Step) -> None:
    shape, axis, count = step.shape(0), step.input(0).axis(step.attribute("axis")), len(step.node.outputs)
    if step.has(1):
        lengths = step.numbers(1) or [UNKNOWN] * count
        step.conditions.require_equal(shape[axis], reduce(f.add, lengths), "a size that is the sum of its parts")
    else:
        each = f.ceil_divide(shape[axis], count)
        lengths = [*[each] * (count - 1), shape[axis] - each * (count - 1)]
        step.conditions.prefer(f.equal(lengths[-1], each))  # before opset 18 it was required
        step.conditions.require(f.at_most(1, lengths[-1]), f"enough elements for {count} parts")
    for y, length in zip(step.node.outputs, lengths, strict=False):
        step.conditions.require(f.at_most(0, length), "sizes from 0 up")
        step.conditions.prefer(f.at_most(1, length))
        if y is not None:
            step.facts.learn(y, [*shape[:axis], length, *shape[axis + 1 :]])


def _reshape(step: Step) -> Sizes | None:
    shape, sizes = step.shape(0), step.numbers(1)
    if sizes is None:
        return None
    if not step.attribute("allowzero"):
        sizes = [shape[i] if size == 0 else size for i, size in enumerate(sizes)]
    given = [size for size in sizes if size != -1]
    # Sizes on both sides cancel, which keeps the formulas short.
    before, after = list(shape), []
    for size in given:
        if size in before and size is not UNKNOWN:
            before.remove(size)
        else:
            after.append(size)
    if len(given) == len(sizes):
        step.conditions.require_equal(f.product(before), f.product(after), "as many elements as its new shape has")
        return sizes
    rest = require_multiple(step, f.product(before), f.product(after))
    return [rest if size == -1 else size for size in sizes]


def _flatten(step: Step) -> Sizes:
    shape, axis = step.shape(0), step.attribute("axis")
    return [f.product(shape[:axis]), f.product(shape[axis:])]


def _squeeze(step: Step) -> None:
    for axis in step.axes(1, 0) or ():
        step.conditions.require_equal(step.shape(0)[axis], 1, "a size of 1")


def _reduce(step: Step) -> Sizes | None:
    shape, axes = step.shape(0), step.axes(1, 0)
    if not axes or not step.attribute("keepdims"):
        return None
    reduced = set(map(step.input(0).axis, axes))
    return [1 if axis in reduced else size for axis, size in enumerate(shape)]


def _position(bound: Term, size: Term, least: int, most: Term) -> Term:
    """A slice's bound, counted from the front and kept within the axis."""
    if f.least(bound) >= f.LARGEST:
        return most
    if f.greatest(bound) <= -f.LARGEST:
        return least
    from_front = f.where(f.at_most(0, bound), bound, bound + size)
    return f.minimum(f.maximum(from_front, least), most)


def _slice(step: Step) -> Sizes | None:
    shape, starts, ends = step.shape(0), step.numbers(1), step.numbers(2)
    if starts is None or ends is None or (axes := step.axes(3, len(starts))) is None:
        return None
    for axis, start, end, stride in zip(axes, starts, ends, step.numbers(4) or [1] * len(starts), strict=False):
        size = shape[axis]
        if f.least(stride) > 0:
            distance = _position(end, size, 0, size) - _position(start, size, 0, size)
        elif f.greatest(stride) < 0:
            distance = _position(start, size, 0, size - 1) - _position(end, size, -1, size - 1)
        else:
            distance = UNKNOWN
        shape[axis] = f.maximum(f.ceil_divide(distance, f.maximum(stride, -stride)), 0)
    return shape


def _pad(step: Step) -> Sizes | None:
    shape, pads = step.shape(0), step.numbers(1)
    if pads is None or (axes := step.axes(3, len(shape))) is None:
        return None
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if step.attribute("mode") == "reflect":
            step.conditions.require(f.at_most(f.maximum(before, after) + 1, shape[axis]), "more than it reflects")
        shape[axis] += before + after
        step.conditions.likely_pairs[after, 0] = None  # a mask is padded to the length of the keys, which it has
        step.conditions.require(f.at_most(0, shape[axis]), "as much as it crops")
    return shape


def _center_crop_pad(step: Step) -> Sizes | None:
    shape, sizes = step.shape(0), step.numbers(1)
    for axis, size in zip(step.attribute("axes") or range(len(shape)), sizes or (), strict=False):
        shape[step.input(0).axis(axis)] = size
    return shape if sizes else None


def _top_k(step: Step) -> Sizes:
    shape, axis, k = step.shape(0), step.attribute("axis"), step.number(1)
    step.conditions.require(f.at_most(k, shape[axis]), "at least k elements", at_least_sizes=True)
    shape[axis] = k
    return shape


def _one_hot(step: Step) -> Sizes:
    shape = step.shape(0)
    shape.insert(step.attribute("axis") % (len(shape) + 1), step.number(1))
    return shape


def _require_within(step: Step, indices: Value, size: Term) -> None:
    if span := step.facts.span(indices):
        text = f"positions within its table of {size}" if isinstance(size, int) else "positions within its input"
        step.conditions.require_at_most(span[1] + 1, size, text)
        step.conditions.require(f.at_most(-size, span[0]), text)


def _gather(step: Step) -> None:
    _require_within(step, step.input(1), step.shape(0)[step.input(0).axis(step.attribute("axis"))])


def _by_elements(step: Step) -> None:
    _gather(step)
    axis = step.input(0).axis(step.attribute("axis"))
    for i, (size, count) in enumerate(zip(step.shape(0), step.shape(1), strict=False)):
        if i != axis:
            step.conditions.require_at_most(count, size, "no more indices than data")
    if step.has(2):
        same(step, step.shape(1), step.shape(2), "an update for each index")


def _columns(points: Value) -> list[Value]:
    """The parts of a tensor of points along its last axis, so far as they can be told apart."""
    if points.const is not None:
        return [Value(points.dtype, points.shape[:-1], points.const[..., i]) for i in range(points.size(-1))]
    joined = made_by(points, "Concat")
    is_stack = joined and points.axis(joined.attributes["axis"]) == points.rank - 1
    return present(joined.inputs) if joined and is_stack else [points]


def _by_points(step: Step) -> None:
    shape, points, batch_axes = step.shape(0), step.input(1), step.attribute("batch_dims", 0)
    same(step, shape[:batch_axes], step.shape(1), "equal batches")
    columns = _columns(points)
    if len(columns) == points.shape[-1]:
        for column, size in zip(columns, shape[batch_axes:], strict=False):
            _require_within(step, column, size)
    if step.has(2) and isinstance(depth := points.shape[-1], int):
        same(step, step.shape(2), [*step.shape(1)[:-1], *shape[depth:]], "an update for each index")


def _reverse_sequence(step: Step) -> None:
    same(
        step,
        [step.shape(0)[step.input(0).axis(step.attribute("batch_axis"))]],
        step.shape(1),
        "a length for each sequence",
    )


TENSOR_RULES: dict[str, Rule] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys(REDUCTIONS, _reduce),
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow", "ConstantOfShape"), _filled),
    **dict.fromkeys(("GatherElements", "ScatterElements"), _by_elements),
    **dict.fromkeys(("GatherND", "ScatterND"), _by_points),
    **dict.fromkeys(("CumProd", "CumSum", "Trilu"), lambda step: step.shape(0)),
    "CenterCropPad": _center_crop_pad,
    "Concat": _concat,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "OneHot": _one_hot,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "ReverseSequence": _reverse_sequence,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "TopK": _top_k,
}
