"""The shapes that ML Program ops declare.

Core ML infers them again, and a declared size must be one that it can infer too. So these rules know no more than
Apple's, although the ONNX graph may. A size is None where it is not known.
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
    """Of a 1-D tensor of sizes."""
    if x.const is not None:
        return x.const.tolist()
    return [None] * x.size(0) if x.elements is None else x.elements.tolist()


def _known(x: Value) -> Any:
    return None if x.const is None else x.const.tolist()


def _product(sizes: Sequence[Any]) -> Any:
    return None if None in sizes else math.prod(sizes)


def broadcast(*shapes: Sizes) -> Sizes:
    columns = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return [
        max(filter(None, c), default=1) if None not in c or max(filter(None, c), default=1) > 1 else None
        for c in columns
    ][::-1]


def _replaced(x: Value, axis: int, *sizes: Any) -> Sizes:
    return [*sizes_of(x)[:axis], *sizes, *sizes_of(x)[axis + 1 :]]


def _reshape(a: Any) -> Sizes:
    sizes, total = entries(a.shape), _product(sizes_of(a.x))
    rest = _product([size for size in sizes if size != -1])
    return [(total and rest and total // rest) if size == -1 else size for size in sizes]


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
    return [*broadcast(x[:-2], y[:-2]), x[-1 if _known(a.transpose_x) else -2], y[-2 if _known(a.transpose_y) else -1]]


def _windowed(a: Any, kernel: Sizes, transposed: bool = False) -> Sizes:
    pad, dilations = _known(a.pad), _known(a.dilations) if hasattr(a, "dilations") else None
    window, sizes = Window.of(kernel, _known(a.strides), dilations, pad[::2] + pad[1::2]), []
    for size, span, stride, before, after in zip(
        sizes_of(a.x)[2:], window.spans, window.strides, window.before, window.after, strict=True
    ):
        if size is None or transposed:
            sizes.append(size and (size - 1) * stride + span - before - after)
        elif _known(a.pad_type).startswith("same"):
            sizes.append(-(-size // stride))
        elif hasattr(a, "ceil_mode") and _known(a.ceil_mode):
            count = -(-(size + before + after - span) // stride) + 1
            sizes.append(count - (before > 0 and (count - 1) * stride >= size + before))
        else:
            sizes.append((size + before + after - span) // stride + 1)
    return sizes


def _slice(a: Any) -> Sizes:
    sizes = []
    rows = zip(
        sizes_of(a.x),
        *(_known(x) or [None] * a.x.rank for x in (a.begin, a.end, a.stride, a.begin_mask, a.end_mask)),
        strict=True,
    )
    for size, begin, end, stride, from_start, to_end in rows:
        is_known = size is not None and ((from_start and to_end) or None not in (begin, end))
        sizes.append(
            len(range(size)[None if from_start else begin : None if to_end else end : stride]) if is_known else None
        )
    return [size for size, is_dropped in zip(sizes, _known(a.squeeze_mask), strict=True) if not is_dropped]


def _pad(a: Any) -> Sizes:
    sizes, pad = sizes_of(a.x), _known(a.pad)
    if pad is None:
        return [None] * len(sizes)
    pad = [0] * (2 * len(sizes) - len(pad)) + pad
    return [size and size + pad[2 * axis] + pad[2 * axis + 1] for axis, size in enumerate(sizes)]


def _scaled(x: Value, *factors: float) -> Sizes:
    """The last axes, times `factors`."""
    pairs = zip(sizes_of(x)[::-1], [*factors[::-1], *[1] * x.rank], strict=False)
    return [size and math.floor(size * factor + 1e-9) for size, factor in pairs][::-1]


def _range(a: Any) -> Sizes:
    start, end, step = map(_known, (a.start, a.end, a.step))
    return [None if None in (start, end, step) else math.ceil((end - start) / step)]


def _recurrent(a: Any) -> list[Sizes]:
    steps, batch, _ = sizes_of(a.x)
    width = a.weight_hh.size(1) * (2 if _known(a.direction) == "bidirectional" else 1)
    return [[steps, batch, width], *[[batch, width]] * (2 if hasattr(a, "initial_c") else 1)]


def _suppression(a: Any) -> list[Sizes]:
    batch, limit = sizes_of(a.boxes)[0], _known(a.max_boxes)
    if hasattr(a, "score_threshold"):
        return [[batch, limit, 4], [batch, limit, 1], [batch, limit], [batch]]
    return [[batch, 4, limit], [batch, 1, limit], [batch, limit]]


_ONE_OUTPUT: dict[str, Callable[[Any], Sizes]] = {
    **dict.fromkeys(
        ("avg_pool", "l2_pool", "max_pool"), lambda a: sizes_of(a.x)[:2] + _windowed(a, _known(a.kernel_sizes))
    ),
    "depth_to_space": lambda a: _scaled(a.x, _known(a.block_size) ** -2, *[_known(a.block_size)] * 2),
    **dict.fromkeys(("fill", "random_normal", "random_uniform"), lambda a: _known(a.shape) or [None] * a.shape.size(0)),
    **dict.fromkeys(("reduce_argmax", "reduce_argmin"), lambda a: _reduce(a.x, [_known(a.axis)], _known(a.keep_dims))),
    **dict.fromkeys(("scatter_along_axis", "scatter_nd"), lambda a: sizes_of(a.data)),
    **dict.fromkeys(
        ("upsample_bilinear", "upsample_nearest_neighbor"),
        lambda a: _scaled(a.x, _known(a.scale_factor_height), _known(a.scale_factor_width)),
    ),
    "concat": _concat,
    "conv": lambda a: [sizes_of(a.x)[0], a.weight.size(0), *_windowed(a, sizes_of(a.weight)[2:])],
    "conv_transpose": lambda a: [
        sizes_of(a.x)[0],
        a.weight.size(1) * _known(a.groups),
        *_windowed(a, sizes_of(a.weight)[2:], True),
    ],
    "expand_dims": _expand_dims,
    "gather": lambda a: _replaced(a.x, _known(a.axis), *sizes_of(a.indices)),
    "gather_along_axis": lambda a: sizes_of(a.indices),
    "gather_nd": lambda a: sizes_of(a.indices)[:-1] + sizes_of(a.x)[a.indices.size(-1) :],
    "linear": lambda a: [*sizes_of(a.x)[:-1], a.weight.size(0)],
    "matmul": _matmul,
    "non_zero": lambda a: [None, a.x.rank],
    "pad": _pad,
    "pixel_shuffle": lambda a: _scaled(a.x, _known(a.upscale_factor) ** -2, *[_known(a.upscale_factor)] * 2),
    "random_categorical": lambda a: [*sizes_of(a.x)[:-1], _known(a.size)],
    "range_1d": _range,
    "resample": lambda a: sizes_of(a.x)[:2] + sizes_of(a.coordinates)[1:3],
    "reshape": _reshape,
    "resize_bilinear": lambda a: [*sizes_of(a.x)[:-2], _known(a.target_size_height), _known(a.target_size_width)],
    "scaled_dot_product_attention": lambda a: [*sizes_of(a.query)[:-1], sizes_of(a.value)[-1]],
    "select": lambda a: broadcast(sizes_of(a.a), sizes_of(a.b)),
    "shape": lambda a: [a.x.rank],
    "slice_by_index": _slice,
    "space_to_depth": lambda a: _scaled(a.x, _known(a.block_size) ** 2, *[1 / _known(a.block_size)] * 2),
    "squeeze": lambda a: _reduce(a.x, _known(a.axes), keep=False),
    "tile": lambda a: [
        size and count and size * count
        for size, count in zip(sizes_of(a.x), _known(a.reps) or [None] * a.x.rank, strict=True)
    ],
    "transpose": lambda a: [sizes_of(a.x)[axis] for axis in _known(a.perm)],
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
