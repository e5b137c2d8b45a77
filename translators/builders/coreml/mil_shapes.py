"""The shapes that ML Program ops declare.

Core ML infers them again, and a declared size must be one that it can infer too. So these rules know no more than
Apple's, although the ONNX graph may. A size is None where it is not known.

A rule takes `a`, which has each of the op's arguments as an attribute.
"""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any

from translators.analysis.windows import Window
from translators.ir.graph import Value

Sizes = list[Any]


def sizes_of(x: Value) -> Sizes:
    return [dim if isinstance(dim, int) else None for dim in x.shape]


def entries(x: Value) -> Sizes:
    """The sizes that a 1-D tensor holds."""
    if x.const is not None:
        return x.const.tolist()
    return [None] * x.size(0) if x.elements is None else x.elements.tolist()


def _known(x: Value) -> Any:
    return None if x.const is None else x.const.tolist()


def _product(sizes: Sequence[Any]) -> Any:
    return None if None in sizes else math.prod(sizes)


def _broadcast_size(sizes: Sequence[Any]) -> Any:
    largest = max((size for size in sizes if size), default=1)
    return None if largest == 1 and None in sizes else largest


def broadcast(*shapes: Sizes) -> Sizes:
    if shapes.count(shapes[0]) == len(shapes) and 0 not in shapes[0]:
        return shapes[0]
    from_the_right = zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1)
    return [_broadcast_size(sizes) for sizes in from_the_right][::-1]


def _replaced(x: Value, axis: int, *sizes: Any) -> Sizes:
    return [*sizes_of(x)[:axis], *sizes, *sizes_of(x)[axis + 1 :]]


def _reshape(a: Any) -> Sizes:
    sizes = entries(a.shape)
    total = _product(sizes_of(a.x))
    rest = _product([size for size in sizes if size != -1])
    inferred = total // rest if total and rest else None
    return [inferred if size == -1 else size for size in sizes]


def _transpose(a: Any) -> Sizes:
    sizes = sizes_of(a.x)
    return [sizes[axis] for axis in _known(a.perm)]


def _expand_dims(a: Any) -> Sizes:
    sizes = sizes_of(a.x)
    for axis in sorted(_known(a.axes)):
        sizes.insert(axis, 1)
    return sizes


def _reduce(x: Value, axes: Sequence[int], keep: bool) -> Sizes:
    return [1 if axis in axes else size for axis, size in enumerate(sizes_of(x)) if keep or axis not in axes]


def _concat(a: Any) -> Sizes:
    lengths = [sizes_of(x)[_known(a.axis)] for x in a.values]
    return _replaced(a.values[0], _known(a.axis), None if None in lengths else sum(lengths))


def _matmul(a: Any) -> Sizes:
    x, y = sizes_of(a.x), sizes_of(a.y)
    rows = x[-1] if _known(a.transpose_x) else x[-2]
    columns = y[-2] if _known(a.transpose_y) else y[-1]
    return [*broadcast(x[:-2], y[:-2]), rows, columns]


def _windowed(a: Any, kernel: Sizes, transposed: bool = False) -> Sizes:
    """The spatial sizes of a convolution's or a pooling's output."""
    pad = _known(a.pad)
    dilations = _known(a.dilations) if hasattr(a, "dilations") else None
    window = Window.of(kernel, _known(a.strides), dilations, pad[::2] + pad[1::2])
    axes = zip(sizes_of(a.x)[2:], window.spans, window.strides, window.before, window.after, strict=True)
    is_same = _known(a.pad_type).startswith("same")
    sizes: Sizes = []
    for size, span, stride, before, after in axes:
        if size is None:
            sizes.append(None)
        elif transposed:
            sizes.append((size - 1) * stride + span - before - after)
        elif is_same:
            sizes.append(math.ceil(size / stride))
        elif hasattr(a, "ceil_mode") and _known(a.ceil_mode):
            count = math.ceil((size + before + after - span) / stride) + 1
            last_starts_outside = (count - 1) * stride >= size + before
            sizes.append(count - 1 if last_starts_outside and before > 0 else count)
        else:
            sizes.append((size + before + after - span) // stride + 1)
    return sizes


def _pool(a: Any) -> Sizes:
    return sizes_of(a.x)[:2] + _windowed(a, _known(a.kernel_sizes))


def _conv(a: Any) -> Sizes:
    return [sizes_of(a.x)[0], a.weight.size(0), *_windowed(a, sizes_of(a.weight)[2:])]


def _conv_transpose(a: Any) -> Sizes:
    channels = a.weight.size(1) * _known(a.groups)
    return [sizes_of(a.x)[0], channels, *_windowed(a, sizes_of(a.weight)[2:], transposed=True)]


def _slice(a: Any) -> Sizes:
    settings = [_known(x) or [None] * a.x.rank for x in (a.begin, a.end, a.stride, a.begin_mask, a.end_mask)]
    sizes: Sizes = []
    for size, begin, end, stride, from_start, to_end in zip(sizes_of(a.x), *settings, strict=True):
        has_known_bounds = (from_start and to_end) or None not in (begin, end)
        if size is None or not has_known_bounds:
            sizes.append(None)
            continue
        start = None if from_start else begin
        stop = None if to_end else end
        sizes.append(len(range(size)[start:stop:stride]))
    return [size for size, is_dropped in zip(sizes, _known(a.squeeze_mask), strict=True) if not is_dropped]


def _tile(a: Any) -> Sizes:
    counts = _known(a.reps) or [None] * a.x.rank
    return [_product(pair) for pair in zip(sizes_of(a.x), counts, strict=True)]


def _pad(a: Any) -> Sizes:
    sizes, pad = sizes_of(a.x), _known(a.pad)
    if pad is None:
        return [None] * len(sizes)
    pad = [0] * (2 * len(sizes) - len(pad)) + pad
    return [None if size is None else size + pad[2 * axis] + pad[2 * axis + 1] for axis, size in enumerate(sizes)]


def _scaled(x: Value, *factors: float) -> Sizes:
    """The sizes of `x`, with the last ones multiplied by `factors`."""
    sizes = sizes_of(x)
    for axis, factor in enumerate(factors, -len(factors)):
        if sizes[axis] is not None:
            sizes[axis] = math.floor(sizes[axis] * factor + 1e-9)
    return sizes


def _depth_to_space(x: Value, block: int) -> Sizes:
    return _scaled(x, block**-2, block, block)


def _space_to_depth(x: Value, block: int) -> Sizes:
    return _scaled(x, block**2, 1 / block, 1 / block)


def _upsample(a: Any) -> Sizes:
    return _scaled(a.x, _known(a.scale_factor_height), _known(a.scale_factor_width))


def _given_shape(a: Any) -> Sizes:
    return _known(a.shape) or [None] * a.shape.size(0)


def _range(a: Any) -> Sizes:
    start, end, step = map(_known, (a.start, a.end, a.step))
    return [None if None in (start, end, step) else math.ceil((end - start) / step)]


def _recurrent(a: Any) -> list[Sizes]:
    steps, batch, _ = sizes_of(a.x)
    width = a.weight_hh.size(1) * (2 if _known(a.direction) == "bidirectional" else 1)
    sequence = [steps, batch, width]
    state = [batch, width]
    return [sequence, state, state] if hasattr(a, "initial_c") else [sequence, state]


def _suppression(a: Any) -> list[Sizes]:
    batch, limit = sizes_of(a.boxes)[0], _known(a.max_boxes)
    if hasattr(a, "score_threshold"):  # the form before iOS 17
        return [[batch, limit, 4], [batch, limit, 1], [batch, limit], [batch]]
    return [[batch, 4, limit], [batch, 1, limit], [batch, limit]]


_ONE_OUTPUT: dict[str, Callable[[Any], Sizes]] = {
    **dict.fromkeys(("avg_pool", "l2_pool", "max_pool"), _pool),
    **dict.fromkeys(("fill", "random_normal", "random_uniform"), _given_shape),
    **dict.fromkeys(("reduce_argmax", "reduce_argmin"), lambda a: _reduce(a.x, [_known(a.axis)], _known(a.keep_dims))),
    **dict.fromkeys(("scatter_along_axis", "scatter_nd"), lambda a: sizes_of(a.data)),
    **dict.fromkeys(("upsample_bilinear", "upsample_nearest_neighbor"), _upsample),
    "concat": _concat,
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "depth_to_space": lambda a: _depth_to_space(a.x, _known(a.block_size)),
    "expand_dims": _expand_dims,
    "gather": lambda a: _replaced(a.x, _known(a.axis), *sizes_of(a.indices)),
    "gather_along_axis": lambda a: sizes_of(a.indices),
    "gather_nd": lambda a: sizes_of(a.indices)[:-1] + sizes_of(a.x)[a.indices.size(-1) :],
    "linear": lambda a: [*sizes_of(a.x)[:-1], a.weight.size(0)],
    "matmul": _matmul,
    "non_zero": lambda a: [None, a.x.rank],
    "pad": _pad,
    "pixel_shuffle": lambda a: _depth_to_space(a.x, _known(a.upscale_factor)),
    "random_categorical": lambda a: [*sizes_of(a.x)[:-1], _known(a.size)],
    "range_1d": _range,
    "resample": lambda a: sizes_of(a.x)[:2] + sizes_of(a.coordinates)[1:3],
    "reshape": _reshape,
    "resize_bilinear": lambda a: [*sizes_of(a.x)[:-2], _known(a.target_size_height), _known(a.target_size_width)],
    "scaled_dot_product_attention": lambda a: [*sizes_of(a.query)[:-1], sizes_of(a.value)[-1]],
    "select": lambda a: broadcast(sizes_of(a.a), sizes_of(a.b)),
    "shape": lambda a: [a.x.rank],
    "slice_by_index": _slice,
    "space_to_depth": lambda a: _space_to_depth(a.x, _known(a.block_size)),
    "squeeze": lambda a: _reduce(a.x, _known(a.axes), keep=False),
    "tile": _tile,
    "transpose": _transpose,
}
_SEVERAL_OUTPUTS: dict[str, Callable[[Any], list[Sizes]]] = {
    **dict.fromkeys(("gru", "lstm", "rnn"), _recurrent),
    "non_maximum_suppression": _suppression,
    "split": lambda a: [_replaced(a.x, _known(a.axis), size) for size in _known(a.split_sizes)],
    "topk": lambda a: [_replaced(a.x, _known(a.axis), _known(a.k))] * 2,
}


def output_shapes(op: str, arguments: dict[str, Any]) -> list[Sizes]:
    """Axes must be counted from the front. An op without a rule broadcasts `x` with `y`, or keeps the shape of `x`."""
    a = SimpleNamespace(**arguments)
    if op in _SEVERAL_OUTPUTS:
        return _SEVERAL_OUTPUTS[op](a)
    if op in _ONE_OUTPUT:
        return [_ONE_OUTPUT[op](a)]
    if op.startswith("reduce_"):
        return [_reduce(a.x, _known(a.axes), _known(a.keep_dims))]
    return [broadcast(sizes_of(a.x), sizes_of(a.y)) if "y" in arguments else sizes_of(a.x)]
