"""Each operator on tensors with padded axes. One that has no rule is refused if it reads such a tensor."""

import math
from collections.abc import Sequence

import numpy as np

from convert.hub.adapt.decoder.causality import is_masked_by_query
from convert.hub.adapt.decoder.extents import Extent
from convert.hub.adapt.decoder.padded import Padded, Rule
from registry import Unsupported
from translators.analysis.schema import ELEMENTWISE, REDUCTIONS
from translators.analysis.slices import clamp_slice
from translators.ir.graph import BOOL, INT, DType, Node, Size, Value, is_integer, padded, present
from translators.ir.match import RESHAPES, made_by, number_of

_KEEP_ENTRIES_APART = ELEMENTWISE | {"Transpose", "Trilu"}
_KEEP_ZEROS = RESHAPES | {"Cast", "Transpose"}
_REARRANGED = "it rearranges the axis of the cached tokens"


def emit(p: Padded, node: Node[Value]) -> Sequence[Value] | None:
    _note_zeros(p, node)
    if rule := _RULES.get(node.op):
        return rule(p, node)
    if node.op not in _KEEP_ENTRIES_APART and any(map(p.padded_axes, present(node.inputs))):
        raise Unsupported(f"{node.op} over the cached tokens is not supported")
    return None


def _note_zeros(p: Padded, node: Node[Value]) -> None:
    """A softmax leaves zeros as filler, so the product that follows it needs no mask."""
    if node.op == "Where":
        keeps = all(x in p.zero_filled or number_of(x) == 0 for x in node.inputs[1:])
    else:
        keeps = node.op in _KEEP_ZEROS and node.inputs[0] in p.zero_filled
    if keeps:
        p.zero_filled.update(present(node.outputs))


def _ends(node: Node[Value]) -> tuple[Value, Value]:
    return present(node.inputs)[0], present(node.outputs)[0]


# Sizes.


def _true_sizes(p: Padded, x: Value) -> list[Size]:
    return [p.true(extent) if extent else p.g.dim(p[x], axis) for axis, extent in enumerate(p.shape(x))]


def _shape(p: Padded, node: Node[Value]) -> list[Value]:
    sizes = _true_sizes(p, _ends(node)[0])
    return [p.g.value(sizes[node.attributes.get("start") : node.attributes.get("end")], INT)]


def _size(p: Padded, node: Node[Value]) -> list[Value]:
    return [p.g.value(p.g.count(_true_sizes(p, _ends(node)[0])))]


def _held_sizes(p: Padded, y: Value, given: Value) -> list[Size]:
    """The shape of `y`. `given` is the source's tensor of its last sizes."""
    extents = p.shape(y)
    skipped = len(extents) - p[given].size(0)
    sizes: list[Size] = []
    for axis, extent in enumerate(extents):
        if extent:
            sizes.append(p.held(extent))
        elif axis < skipped:
            sizes.append(1)  # an Expand keeps its input's size there
        else:
            sizes.append(p.g.Gather(p[given], axis - skipped))
    return sizes


def _expand(p: Padded, node: Node[Value]) -> list[Value]:
    return p.copy(node, {1: _held_sizes(p, _ends(node)[1], present(node.inputs)[1])})


def _constant_of_shape(p: Padded, node: Node[Value]) -> list[Value]:
    shape, y = _ends(node)
    return p.copy(node, {0: _held_sizes(p, y, shape)})


def _range(p: Padded, node: Node[Value]) -> list[Value] | None:
    start, _, step = present(node.inputs)
    (extent,) = p.shape(_ends(node)[1])
    return None if extent is None else [p.g.arange(p.held(extent), start.dtype) * p[step] + p[start]]


# Moving entries about.


def _reshape(p: Padded, node: Node[Value]) -> list[Value] | None:
    x, y = _ends(node)
    if _places(p, x) != _places(p, y):
        raise Unsupported(_REARRANGED)
    if node.op == "Reshape":
        return p.copy(node, {1: _held_sizes(p, y, present(node.inputs)[1])})
    return None


def _places(p: Padded, x: Value) -> list[tuple[Extent, list[object]]]:
    """For each padded axis, its extent and how many entries come after it in each trial."""
    shapes = [trial[x] for trial in p.extents.trials]
    return [
        (extent, [math.prod(each.static_shape[axis + 1 :]) for each in shapes])
        for axis, extent in p.padded_axes(x).items()
    ]


def _across_other_axes(p: Padded, node: Node[Value]) -> None:
    """For an operator that changes the size of any axis that it works on."""
    axes = p.padded_axes(_ends(node)[0])
    if any(p.padded_axes(y) != axes for y in present(node.outputs)):
        raise Unsupported(_REARRANGED)


def _pad(p: Padded, node: Node[Value]) -> list[Value] | None:
    """ONNX's Attention pads its mask to the length of the keys, which it already has."""
    x, y = _ends(node)
    if not p.padded_axes(x) and not p.padded_axes(y):
        return None
    if any(pads is None or pads.any() for pads in p.extents.values(present(node.inputs)[1])):
        raise Unsupported("Pad over the cached tokens is not supported")
    return [p[x]]


def _within(p: Padded, indices: Value, size: Size) -> Value:
    """Filler may point anywhere."""
    return p.g.Min(p.g.Max(indices, 0), p.g.cast(size - 1, indices.dtype))


def _concat(p: Padded, node: Node[Value]) -> list[Value] | None:
    g, y = p.g, _ends(node)[1]
    axis = node.attributes["axis"] % len(p.shape(y))
    if (extent := p.padded_axes(y).get(axis)) is None:
        return None
    places = g.arange(p.held(extent))
    rows, end = places, g.value(0)
    for x in present(node.inputs)[:-1]:  # each part's filler is stepped over
        size = _true_sizes(p, x)[axis]
        end = end + size
        rows = rows + g.cast(g.GreaterOrEqual(places, end), INT) * (g.dim(p[x], axis) - size)
    (joined,) = p.copy(node)
    return [g.Gather(joined, _within(p, rows, g.dim(joined, axis)), axis=axis)]


def _only_value(x: Value) -> float | None:
    return x.const.flat[0] if x.const is not None and x.dtype.kind in "bi" and x.const.min() == x.const.max() else None


def _gather(p: Padded, node: Node[Value]) -> list[Value] | None:
    g, (x, indices) = p.g, present(node.inputs)
    axis, rows = node.attributes.get("axis", 0) % len(p.shape(x)), p[indices]
    if (shape := made_by(x, "Shape")) and not shape.attributes and indices.const is not None and not indices.rank:
        return [g.value(_true_sizes(p, _ends(shape)[0])[indices.const.item()])]
    if axis not in p.padded_axes(x) and not p.padded_axes(indices):
        return None
    if (same := _only_value(p[x])) is not None:  # the attention mask, which is all ones
        return [g.full([*g.dims(p[x])[:axis], *g.dims(rows), *g.dims(p[x])[axis + 1 :]], same, x.dtype)]
    if rows.const is None or (rows.const < 0).any():
        rows = g.Where(g.Less(rows, 0), rows + g.cast(_true_sizes(p, x)[axis], rows.dtype), rows)
    return p.copy(node, {1: _within(p, rows, g.dim(p[x], axis))})


def _points(p: Padded, x: Value, indices: Value, first_axis: int = 0) -> Value:
    """The indices of a GatherND or a ScatterND, counted from the front and kept inside `x`."""
    g, points = p.g, p[indices]
    axes = slice(first_axis, first_axis + points.size(-1))
    if points.const is None or (points.const < 0).any():
        points = g.Where(g.Less(points, 0), points + g.value(_true_sizes(p, x)[axes]), points)
    return _within(p, points, g.value(g.dims(p[x])[axes]))


def _gather_nd(p: Padded, node: Node[Value]) -> list[Value] | None:
    x, indices = present(node.inputs)
    if not p.padded_axes(x) and not p.padded_axes(indices):
        return None
    return p.copy(node, {1: _points(p, x, indices, node.attributes.get("batch_dims", 0))})


def _numbers(p: Padded, given: Value | None) -> list[int]:
    """The axes or the steps of a node. There are none where that input is left out."""
    if given is None:
        return []
    if (numbers := p[given].const) is None:
        raise Unsupported("its axes or steps are computed")
    return numbers.tolist()


def _slice(p: Padded, node: Node[Value]) -> list[Value]:
    g, (x, y) = p.g, _ends(node)
    _, starts, ends, given_axes, given_steps = padded(node.inputs, 5)
    result, count = p[x], p[starts].size(0)
    axes = [result.axis(axis) for axis in _numbers(p, given_axes) or range(count)]
    steps = _numbers(p, given_steps) or [1] * count
    for i, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        start, length = _first_taken(p, node, i, axis, step), p.shape(y)[axis]
        is_padded = axis in p.padded_axes(x) or axis in p.padded_axes(y)
        if start and length and (is_padded or start.past or step == 1):
            result = _taken(p, result, axis, start, length, step)
        elif is_padded:
            raise Unsupported("it cuts the cached tokens at a place that depends on the data")
        else:
            result = g.slice(result, axis, g.Gather(p[starts], i), g.Gather(p[ends], i), step)
    return [result]


def _taken(p: Padded, x: Value, axis: int, start: Extent, length: Extent, step: int) -> Value:
    """A slice from a place that is known only at run time is a Gather, whose size Core ML can see."""
    g, first, count = p.g, p.true(start), p.held(length)
    if step == 1 and isinstance(first, int):
        return g.slice(x, axis, first, first + count)
    rows = g.arange(count) * step + first
    if length.past:
        rows = _within(p, rows, g.dim(x, axis))
    return g.Gather(x, rows, axis=axis)


def _first_taken(p: Padded, node: Node[Value], i: int, axis: int, step: int) -> Extent | None:
    """Where the `i`th cut of a Slice starts, counted from the front."""
    x, starts = present(node.inputs)[:2]
    firsts = []
    for trial in p.extents.trials:
        size, given = trial[x].shape[axis], trial[starts].const
        if not isinstance(size, int) or given is None:
            return None
        firsts.append(clamp_slice(size, int(given[i]), 0, step)[0])
    return p.extents.fit(firsts, node)


def _scatter_nd(p: Padded, node: Node[Value]) -> list[Value] | None:
    """PyTorch exports `mask[..., start:end] = new` so. Most often that is the whole mask."""
    g, (x, indices, updates) = p.g, present(node.inputs)
    if not any(map(p.padded_axes, (x, indices, updates))):
        return None
    known = [points for points in p.extents.values(indices) if points is not None]
    in_order = all(np.array_equal(points, np.moveaxis(np.indices(points.shape[:-1]), 0, -1)) for points in known)
    if known and in_order and p.shape(x) == p.shape(updates) and node.attributes.get("reduction", "none") == "none":
        return [p[updates]]
    # The filler of the updates goes to a spare row.
    points, rows = _points(p, x, indices), g.dim(p[x], 0)
    spare = g.value([rows, *[0] * (points.size(-1) - 1)])
    for axis, extent in p.padded_axes(indices).items():
        points = g.Where(p.is_filled(extent, axis, points.rank), points, spare)
    (written,) = p.copy(node, {0: g.Concat(p[x], g.slice(p[x], 0, 0, 1), axis=0), 1: points})
    return [g.slice(written, 0, 0, -1)]


# Combining entries.


def _either(p: Padded, condition: Value, if_true: float, if_false: float, dtype: DType) -> Value:
    """A `select` would first expand both numbers to a size that is known only at run time, which devices get wrong."""
    return p.g.Gather(np.array([if_false, if_true], dtype), p.g.cast(condition, INT))


def _where(p: Padded, node: Node[Value]) -> list[Value] | None:
    condition, a, b = present(node.inputs)
    y = _ends(node)[1]
    if (guard := made_by(condition, "IsNaN")) and guard.inputs[0] is b and b in p.zero_filled and made_by(b, "Softmax"):
        return [p[b]]  # PyTorch's guard for a token of padding, which sees no other. There is none here.
    if_true, if_false = number_of(a), number_of(b)
    if if_true is None or if_false is None or not p.padded_axes(y) or p.shape(y) != p.shape(condition):
        return None
    return [_either(p, p[condition], if_true, if_false, y.dtype)] if y.dtype.kind == "f" else None


def _softmax(p: Padded, node: Node[Value]) -> list[Value] | None:
    x, y = _ends(node)
    axis = p[x].axis(node.attributes.get("axis", -1))
    if axis not in p.padded_axes(x):
        return None
    visible = _visible(p, x, axis)
    if len(p.padded_axes(x)) == 1:
        p.zero_filled.add(y)
    hiding, add = _either(p, visible, 0, -np.inf, x.dtype), made_by(x, "Add")
    terms = sorted(present(add.inputs), key=lambda term: term in p.computed) if add else []
    if terms and terms[0] not in p.computed:
        # The layers then share one mask, and keep the usual form of a product, a sum and a softmax.
        return p.copy(node, {0: p[terms[1]] + (p[terms[0]] + hiding)})
    return p.copy(node, {0: p[x] + hiding})


def _visible(p: Padded, scores: Value, axis: int) -> Value:
    """True for the keys that are no filler, and for a source without a mask of its own, no later token either."""
    g, extents, rank = p.g, p.shape(scores), p[scores].rank
    keys = p.padded_axes(scores)[axis]
    if not p.extents.takes_prompts or is_masked_by_query(scores, p.computed, p.extents.short):
        return p.is_filled(keys, axis, rank)
    if extents[-2:] != [p.extents.new, p.extents.total] or axis != rank - 1:
        raise Unsupported(
            "it has no causal mask, and its scores are not a row of keys for each token; pin input_ids to one token"
        )
    g.warn(
        "the source has no causal mask, as if it was exported for a token at a time; one is added, so that a prompt "
        "gives what its tokens would give one by one"
    )
    queries = g.unsqueeze(g.arange(p.new) + p.past, [1])
    return g.LessOrEqual(g.arange(p.held(keys)), queries)


def _mat_mul(p: Padded, node: Node[Value]) -> list[Value] | None:
    a, b = present(node.inputs)
    last = len(p.shape(a)) - 1
    if last not in p.padded_axes(a) or a in p.zero_filled or b in p.zero_filled:
        return None
    return p.copy(node, {0: p.with_filler(a, [last], 0), 1: p.with_filler(b, [max(len(p.shape(b)) - 2, 0)], 0)})


def _extremes(dtype: DType) -> tuple[float, float]:
    """Integers stay within Core ML's int32."""
    if dtype == BOOL:
        return 0, 1
    if is_integer(dtype):
        own, held = np.iinfo(dtype), np.iinfo(np.int32)
        return max(own.min, held.min), min(own.max, held.max)
    return -np.inf, np.inf


def _reduce(p: Padded, node: Node[Value]) -> list[Value] | None:
    x, given = padded(node.inputs, 2)
    if not p.padded_axes(x):
        return None
    axes = [p[x].axis(axis) for axis in _numbers(p, given)]
    if not axes and not node.attributes.get("noop_with_empty_axes"):
        axes = list(range(p[x].rank))
    if p.padded_axes(x).keys().isdisjoint(axes):
        return None
    least, largest = _extremes(x.dtype)
    neutral = {"ReduceSum": 0, "ReduceProd": 1, "ReduceMax": least, "ReduceMin": largest}
    if node.op not in neutral:
        raise Unsupported(f"{node.op} over the cached tokens is not supported")
    return p.copy(node, {0: p.with_filler(x, axes, neutral[node.op])})


def _cum_sum(p: Padded, node: Node[Value]) -> list[Value] | None:
    x = _ends(node)[0]
    return p.copy(node, {0: p.with_filler(x, list(p.padded_axes(x)), 0)}) if node.attributes.get("reverse") else None


_RULES: dict[str, Rule] = {
    **dict.fromkeys(RESHAPES, _reshape),
    **dict.fromkeys(REDUCTIONS, _reduce),
    **dict.fromkeys(("Split", "Tile"), _across_other_axes),
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "CumSum": _cum_sum,
    "Expand": _expand,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "MatMul": _mat_mul,
    "Pad": _pad,
    "Range": _range,
    "ScatterND": _scatter_nd,
    "Shape": _shape,
    "Size": _size,
    "Slice": _slice,
    "Softmax": _softmax,
    "Where": _where,
}
