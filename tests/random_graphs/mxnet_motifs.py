"""Motifs of MXNet's operators."""

import math

import numpy as np

from random_graphs.conditioning import Rejected
from random_graphs.drawing import F32, ONE, fixed, is_fixed

_SMOOTH = (
    *("sigmoid", "tanh", "exp", "expm1", "erf", "softsign", "square", "sin", "cos", "arctan", "sinh", "cosh"),
    *("arcsinh", "cbrt", "degrees", "radians", "hard_sigmoid"),
)
_POSITIVE = ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "rcbrt", "reciprocal", "gammaln")
_STEPS = ("abs", "negative", "relu", "sign", "floor", "ceil", "round", "rint", "fix", "trunc", "logical_not")
_COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal")
_LOGIC = ("logical_and", "logical_or", "logical_xor")


def _axes(d, x):
    return tuple(d.some_axes(x.rank))


def _indices(d, dims, low, high):
    """As floats or as integers."""
    arrays = [d.values([dim[size] for dim in dims], "int32", low, high) for size in range(2)]
    dtype = d.dtype("ffi")
    arrays = [array.astype(dtype) for array in arrays]
    return d.constant(arrays[0]) if all(map(is_fixed, dims)) and d.chance(0.4) else d.fed(*arrays)


def _partner(d, x, low=None, high=None):
    dims = [dim if d.is_free(dim) and d.chance(0.65) else ONE for dim in x.dims[d.choice([0, 0, x.rank - 1]) :]]
    return d.operand(
        [d.dim(high=3) if a == ONE and d.chance(0.3) else b for a, b in _tails(x, dims)], x.dtype, low, high
    )


def _tails(x, dims):
    return zip(x.dims[-len(dims) :], dims, strict=True)


def unary(d):
    x, kind = d.pick("f"), d.randrange(5)
    if kind == 0:
        return d.op(d.choice(_POSITIVE), d.op("_internal._plus_scalar", d.op("abs", x, exact=True), scalar=0.5))
    if kind == 1:
        return d.op("Activation", x, act_type=d.choice(["relu", "sigmoid", "tanh", "softrelu", "softsign"]))
    if kind == 2:
        return d.op(d.choice(_SMOOTH), x)
    return d.op(d.choice(_STEPS), x, exact=True)


def activation(d):
    x, kind = d.pick("f", (2, 3, 4)), d.choice(["leaky", "elu", "selu", "gelu", "prelu", "clip", "smooth_l1"])
    if kind == "prelu":
        return d.op("LeakyReLU", x, d.weight(x.size(1)), act_type=kind)
    if kind == "clip":
        return d.op(kind, x, a_min=d.choice([-1, 0, -0.5]), a_max=d.choice([0.25, 1, 6]), exact=True)
    if kind == "smooth_l1":
        return d.op(kind, x, scalar=d.choice([0.5, 1, 2]))
    return d.op("LeakyReLU", x, act_type=kind, slope=d.maybe(0.1, 1.5))


def binary(d):
    x = d.pick("ffi")
    op = d.choice(["add", "sub", "mul", "div", "mod", "maximum", "minimum", "hypot", d.choice(_COMPARISONS + _LOGIC)])
    if op == "hypot" and x.dtype != F32:
        raise Rejected("it is for floats")
    if op in ("div", "mod"):
        operands = [x, _partner(d, x, *d.choice([(1, 5), (-5, -2)]))]
    else:
        operands = d.sample([x, _partner(d, x)], 2)
    return d.op(f"broadcast_{op}", *operands, on_grid=True, exact=op in ("maximum", "minimum", *_COMPARISONS, *_LOGIC))


def with_scalar(d):
    x, number = d.pick("ffi"), d.choice([2, 3, -2, 1, 2.5, -1.5])
    op = d.choice(["plus", "minus", "rminus", "mul", "div", "mod", "maximum", "minimum", "power", *_COMPARISONS[::2]])
    if op == "power":
        op, number = d.choice([("power", 2), ("power", 3), ("rpower", 2)])
    return d.op(f"_internal._{op}_scalar", x, scalar=number, on_grid=True, exact=op in _COMPARISONS)


def cast(d):
    return d.op("Cast", d.pick("fi"), dtype=d.choice(["float32", "int32"]), exact=True)


def where(d):
    x = d.pick("ffi")
    condition = _indices(d, x.dims[: d.choice([1, x.rank])], -1, 1)
    return d.op("where", condition, x, d.operand(x.dims, x.dtype), exact=True)


def reduction(d):
    x = d.pick("fffi")
    op = d.choice(["sum", "max", "min", *["mean", "prod", "nansum", "norm"] * (x.dtype == F32)])
    if op == "norm":
        return d.op(op, x, ord=d.maybe(1, 2), axis=d.maybe(d.any_axis(x)), keepdims=d.maybe(True))
    axes = d.choice([None, d.any_axis(x), _axes(d, x), _axes(d, x)])
    exclude = d.maybe(True) if axes is not None else None
    return d.op(op, x, axis=axes, keepdims=d.maybe(True), exclude=exclude, exact=op in ("max", "min"))


def ordering(d):
    x, op = d.pick("f"), d.choice(["argmax", "argmin", "topk", "topk", "sort", "argsort"])
    axis = d.any_axis(x)
    if op in ("argmax", "argmin"):
        return d.op(op, x, axis=axis, keepdims=d.maybe(True), exact=True)
    if any((np.diff(np.sort(run, axis), axis=axis) == 0).any() for run in x.runs):
        raise Rejected("MXNet does not define the order of ties")
    if op != "topk":
        return d.op(op, x, axis=axis, is_ascend=d.maybe(False), exact=True)
    kind, k = d.maybe("value", "indices", "both", "mask"), d.randint(1, x.least(axis))
    return d.op(op, x, axis=axis, k=k, ret_typ=kind, is_ascend=d.maybe(True), exact=True, every=True)


def _window(d, x):
    count = x.rank - 2
    kernel = tuple(d.ints(count, 1, 3))
    pad = tuple(d.randrange(size) for size in kernel)
    return {"kernel": kernel, "stride": d.maybe(tuple(d.ints(count, 1, 3))), "pad": d.maybe(pad)}


def _require_fit(x, window):
    for i, size in enumerate(window["kernel"]):
        span = (size - 1) * (window.get("dilate") or [1] * 3)[i] + 1
        if span > x.least(i + 2) + 2 * (window["pad"] or [0] * 3)[i]:
            raise Rejected("the window is larger than the input")


def conv(d):
    x = d.image()
    window, channels = _window(d, x), x.size(1)
    groups = d.choice([1, *(count for count in range(1, channels + 1) if channels % count == 0)])
    window["dilate"], each = d.maybe(tuple(d.ints(x.rank - 2, 1, 2))), d.randint(1, 3)
    bias = [d.weight(groups * each)] * d.chance(0.5)
    common = {"num_filter": groups * each, "num_group": groups, "no_bias": not bias, **window}
    if d.chance(0.6):
        _require_fit(x, window)
        return d.op("Convolution", x, d.weight(groups * each, channels // groups, *window["kernel"]), *bias, **common)
    if any((x.least(i + 2) - 1) + size <= 2 * (window["pad"] or [0] * 3)[i] for i, size in enumerate(window["kernel"])):
        raise Rejected("nothing may be left")
    adjustment = d.maybe(tuple(d.randrange(step) for step in window["stride"])) if window["stride"] else None
    return d.op("Deconvolution", x, d.weight(channels, each, *window["kernel"]), *bias, adj=adjustment, **common)


def pool(d):
    x, kind = d.image(), d.choice([None, "max", "avg", "avg", "sum", "lp"])
    _require_fit(x, window := _window(d, x))
    return d.op(
        *("Pooling", x),
        pool_type=kind,
        p_value=d.choice([1, 2]) if kind == "lp" else None,
        count_include_pad=d.maybe(False, True) if kind == "avg" else None,
        pooling_convention=d.maybe("full", "full", "valid"),
        global_pool=d.chance(0.1) or None,
        exact=kind in (None, "max"),
        **window,
    )


def pad(d):
    x, mode = d.image((4, 4, 5)), d.choice(["constant", "edge", "reflect"])
    widths = [d.randint(0, min(2, x.least(axis) - 1)) for axis in range(2, x.rank) for _ in range(2)]
    fill = d.maybe(1.5) if mode == "constant" else None
    return d.op("Pad", x, mode=mode, pad_width=(0, 0, 0, 0, *widths), constant_value=fill, exact=True)


def resize(d):
    x, kind = d.image((4,)), d.randrange(5)
    if kind == 0:
        return d.op("UpSampling", x, scale=d.randint(1, 3), sample_type="nearest", exact=True)
    if kind == 1:
        return d.op("contrib.AdaptiveAvgPooling2D", x, output_size=tuple(d.ints(d.randint(1, 2), 1, 5)))
    if kind == 2:
        return d.op("BilinearSampler", x, d.operand([x.dims[0], *fixed(2), d.dim(), d.dim()], F32, -1.3, 1.3))
    sizes = {"height": d.randint(1, 9), "width": d.randint(1, 9)}
    if d.chance(0.4):
        sizes = {name: d.choice([0.5, 1.5, 2, 3]) for name in ("scale_height", "scale_width")}
    return d.op("contrib.BilinearResize2D", x, align_corners=d.maybe(False), **sizes)


def normalization(d):
    x, kind, eps = d.image((3, 4, 4)), d.randrange(5), d.maybe(1e-2, 0.1)
    channels = x.size(1)
    if kind == 0:
        axis = d.maybe(d.any_axis(x))
        size = x.size(1 if axis is None else axis)
        values = [d.constant(d.values([size], F32, low, 2)) for low in (-2, -2, -2, 0.2)]
        return d.op("BatchNorm", x, *values, eps=eps, axis=axis, fix_gamma=d.maybe(False))
    if kind == 1:
        return d.op("InstanceNorm", x, d.weight(channels), d.weight(channels), eps=eps)
    if kind == 2:
        axis = d.any_axis(x)
        return d.op("LayerNorm", x, d.weight(x.size(axis)), d.weight(x.size(axis)), axis=axis, eps=eps)
    if kind == 3:
        return d.op("L2Normalization", x, mode=d.maybe("instance", "channel", "spatial"), eps=eps)
    return d.op(
        "LRN", d.image((4,)), nsize=d.choice([1, 3, 5]), alpha=d.maybe(0.5), beta=d.maybe(0.5), knorm=d.maybe(1)
    )


def softmax(d):
    x, op = d.pick("f"), d.choice(["softmax", "softmax", "log_softmax", "softmin"])
    return d.op(op, x, axis=d.maybe(d.any_axis(x)), temperature=d.maybe(0.5, 2.0))


def product(d):
    x, kind = d.pick("f", (2, 3, 4)), d.randrange(4)
    if kind < 2:
        flatten, units = d.maybe(False), d.randint(1, 4)
        width = x.size(-1) if flatten is False else math.prod(x.size(axis) for axis in range(1, x.rank))
        bias = [d.weight(units)] * d.chance(0.6)
        w = d.weight(units, width)
        return d.op("FullyConnected", x, w, *bias, num_hidden=units, flatten=flatten, no_bias=not bias)
    flips = {"transpose_a": d.maybe(True), "transpose_b": d.maybe(True)}
    order = -1 if flips["transpose_b"] else 1
    if kind == 2 or x.rank == 2:
        dims = [x.dims[0 if flips["transpose_a"] else -1], *(d.dim(high=3) for _ in range(d.randint(1, 2)))]
        return d.op("dot", x, d.operand(dims[::order]), **flips)
    dims = x.dims[:-2] + [x.dims[-2 if flips["transpose_a"] else -1], d.dim()][::order]
    return d.op(d.choice(["batch_dot", "linalg.gemm2"]), x, d.operand(dims), **flips)


def recurrent(d):
    def fresh(_):
        return [d.dim(1, 3, 0.6), d.dim(1, 3), *fixed(d.randint(1, 3))]

    x = d.pick("f", (3,), lambda x: is_fixed(x.dims[2]) and max(x.dims[0]) < 6, fresh)
    mode, gates = d.choice([("rnn_relu", 1), ("rnn_tanh", 1), ("gru", 3), ("lstm", 4)])
    hidden, layers, sides = d.randint(1, 3), d.randint(1, 2), d.randint(1, 2)
    widths = [x.size(2), *[sides * hidden] * (layers - 1)]
    flat = d.weight(sum(sides * gates * hidden * (width + hidden + 2) for width in widths))
    states = [d.operand([*fixed(layers * sides), x.dims[1], *fixed(hidden)]) for _ in range(1 + (mode == "lstm"))]
    named = {"state_size": hidden, "num_layers": layers, "bidirectional": sides == 2, "state_outputs": d.maybe(True)}
    return d.op("RNN", x, flat, *states, mode=mode, every=True, **named)


def sequence(d):
    x, op = d.pick("f", (2, 3, 4)), d.choice(["SequenceMask", "SequenceLast", "SequenceReverse"])
    axis = 0 if op == "SequenceReverse" else d.randint(0, 1)
    lengths = [_indices(d, [x.dims[1 - axis]], 1, x.least(axis))] * d.chance(0.8)
    fill = d.maybe(-1.5) if op == "SequenceMask" else None
    return d.op(op, x, *lengths, use_sequence_length=bool(lengths), axis=axis, value=fill, exact=True)


def reshape(d):
    x, codes, axis, reverse = d.pick("ffi"), [], 0, d.chance(0.2)
    dims = x.dims[:: -1 if reverse else 1]
    while axis < x.rank:
        choice = d.choice([0, 0, -1, -2, -3, -4, "size"])
        if choice == -4 and not reverse:
            factor = 2 if dims[axis][0] % 2 == dims[axis][1] % 2 == 0 else 1
            codes += [-4, *d.sample([factor, -1], 2)]
        elif (choice == -3 and axis + 1 < x.rank) or choice == -2 or (choice == -1 and -1 not in codes):
            codes.append(choice)
            axis += {-1: 0, -2: x.rank, -3: 1}[choice]
        else:
            codes.append(dims[axis][0] if choice == "size" and is_fixed(dims[axis]) else 0)
        axis += 1
    return d.op("Reshape", x, shape=tuple(codes[:: -1 if reverse else 1]), reverse=reverse or None, exact=True)


def rearrange(d):
    x = d.pick("ffi")
    units = tuple(axis for axis, dim in enumerate(x.dims) if dim == ONE)
    op, attributes = d.choice(
        [
            ("transpose", {"axes": d.maybe(tuple(d.sample(range(x.rank), x.rank)))}),
            ("SwapAxis", {"dim1": d.any_axis(x), "dim2": d.any_axis(x)}),
            ("expand_dims", {"axis": d.axis(d.randint(0, x.rank), x.rank + 1)}),
            ("Flatten", {}),
            ("tile", {"reps": tuple(d.ints(d.randint(1, min(x.rank + 1, 5)), 1, 2))}),
            ("repeat", {"repeats": d.randint(1, 3), "axis": d.maybe(d.any_axis(x))}),
            ("reverse", {"axis": tuple(d.sample(range(x.rank), d.randint(1, x.rank)))}),
            *[("squeeze", {"axis": units[: d.randint(1, 2)]})] * bool(units),
            *[("broadcast_axis", {"axis": units[:1], "size": d.randint(1, 3)})] * bool(units),
            *[("broadcast_to", {"shape": tuple(2 if dim == ONE else 0 for dim in x.dims)})] * bool(units),
            *[("diag", {"k": d.randint(-1, 1)})] * (x.rank < 4 and min(map(min, x.dims)) > 1),
            (d.choice(["zeros_like", "ones_like", "BlockGrad", "identity"]), {}),
        ]
    )
    return d.op(op, x, exact=True, **attributes)


def join(d):
    x = d.pick("ffi")
    axis, dims = d.any_axis(x), list(x.dims)
    if d.chance(0.3):
        return d.op("stack", x, d.operand(dims, x.dtype), axis=axis, exact=True)
    if d.chance(0.5):
        count = d.choice([n for n in (1, 2, 3) if all(size % n == 0 for size in dims[axis])])
        squeezes = x.rank > 1 and dims[axis] == (count, count) and d.chance(0.6)
        return d.op("SliceChannel", x, num_outputs=count, axis=axis, squeeze_axis=squeezes, exact=True, every=True)
    dims[axis] = d.dim(high=3)
    return d.op("Concat", *d.sample([x, d.operand(dims, x.dtype)], 2), dim=axis, exact=True)


def _bounds(d, size, step):
    first = d.randrange(size)
    last = d.randint(first, size - 1)
    start, end = (first, last + 1) if step > 0 else (last, first - 1)
    return d.choice([start, start - size, None]), d.choice([end, end - size, None]) if 0 <= end < size else None


def slicing(d):
    x, kind = d.pick("ffi"), d.randrange(4)
    if kind == 0:
        axis = d.any_axis(x)
        begin, end = _bounds(d, x.least(axis), 1)
        return d.op("slice_axis", x, axis=axis, begin=begin or 0, end="None" if end is None else end, exact=True)
    if kind == 1:
        like = d.operand([dim if d.is_free(dim) and d.chance(0.5) else fixed(min(dim))[0] for dim in x.dims], x.dtype)
        return d.op("slice_like", x, like, axes=d.maybe(_axes(d, x)), exact=True)
    steps = [d.choice([1, 1, 1, 2, -1, -2]) for _ in range(d.randint(1, x.rank))]
    begin, end = zip(*(_bounds(d, x.least(axis), step) for axis, step in enumerate(steps)), strict=True)
    return d.op("slice", x, begin=begin, end=end, step=None if set(steps) == {1} else tuple(steps), exact=True)


def indexing(d):
    x, kind = d.pick("ffi", (1, 2, 3, 4)), d.randrange(5)
    axis, dims = d.any_axis(x), [d.dim(high=3) for _ in range(d.randint(1, 2))]
    reach, mode = x.least(axis) + 2, d.maybe("clip", "wrap")
    if kind == 0:
        return d.op("take", x, _indices(d, dims, -reach, reach), axis=axis, mode=mode, exact=True)
    if kind == 1 and x.rank > 1:
        rest = [dim for i, dim in enumerate(x.dims) if i != axis % x.rank]
        return d.op(
            "pick", x, _indices(d, rest, -reach, reach), axis=axis, mode=mode, keepdims=d.maybe(True), exact=True
        )
    if kind == 2:
        count = d.randint(1, x.rank)
        coordinates = _indices(d, fixed(count) + dims, 0, min(x.least(i) for i in range(count)) - 1)
        return d.op("gather_nd", x, coordinates, exact=True)
    if kind == 3:
        values = {"on_value": d.maybe(2.5), "off_value": d.maybe(-1)}
        return d.op("one_hot", _indices(d, dims, -1, 4), depth=d.randint(1, 4), exact=True, **values)
    rows, width = d.randint(1, 5), d.randint(1, 3)
    table = d.weight(rows, width)
    return d.op("Embedding", _indices(d, dims, -1, rows), table, input_dim=rows, output_dim=width, exact=True)


MOTIFS = {
    **{unary: 4, activation: 2, binary: 5, with_scalar: 4, cast: 1, where: 1, reduction: 4, ordering: 2, conv: 5},
    **{pool: 5, pad: 1, resize: 3, normalization: 3, softmax: 1.5, product: 3, recurrent: 2, sequence: 1, reshape: 3},
    **{rearrange: 4, join: 2, slicing: 3, indexing: 4},
}
