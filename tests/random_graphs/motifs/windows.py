"""Convolution, pooling, padding and resampling."""

import operator
from functools import partial

import numpy as np

from random_graphs import specification
from random_graphs.conditioning import Rejected
from random_graphs.drawing import F32, I64, fixed

_COORDINATES = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric")


def _window(d, x, dilates=True):
    count = x.rank - 2
    kernel = d.ints(count, 1, 4 if count < 3 else 3)
    window = {
        "kernel_shape": kernel,
        "strides": d.maybe(d.ints(count, 1, 3), [2] * count),
        "dilations": d.ints(count, 1, 3) if dilates and d.chance(0.3) else None,
    }
    if d.chance(0.3):
        window["auto_pad"] = d.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    elif d.chance(0.8):
        before, after = ([d.randrange(size) for size in kernel] for _ in range(2))
        window["pads"] = before + (after if d.chance(0.5) else before)
    return window


def _extents(window):
    dilations = window["dilations"] or [1] * len(window["kernel_shape"])
    return [(size - 1) * step + 1 for size, step in zip(window["kernel_shape"], dilations, strict=True)]


def _is_same(window):
    return window.get("auto_pad", "").startswith("SAME")


def _require_fit(x, window):
    pads = window.get("pads") or [0] * 2 * (x.rank - 2)
    for i, extent in enumerate(_extents(window)):
        if not _is_same(window) and x.least(i + 2) + pads[i] + pads[i + x.rank - 2] < extent:
            raise Rejected("the window is larger than the input")


def _groups(d, channels):
    return d.choice([1, *(count for count in range(1, channels + 1) if channels % count == 0)])


def conv(d, x=None):
    x = x or d.image()
    window, groups = _window(d, x), _groups(d, x.size(1))
    if "pads" in window and d.chance(0.2):
        window["pads"] = d.ints(len(window["pads"]), 0, 4)
    _require_fit(x, window)
    filters = groups * d.randint(1, 3)
    w = d.weight(filters, x.size(1) // groups, *window["kernel_shape"])
    if d.chance(0.3):
        del window["kernel_shape"]
    return d.op("Conv", x, w, B=d.weight(filters) if d.chance(0.6) else None, group=groups, **window)


def conv_transpose(d, x=None):
    x = x or d.image()
    window, groups, each = _window(d, x), _groups(d, x.size(1)), d.randint(1, 3)
    strides = window["strides"] or [1] * (x.rank - 2)
    if d.chance(0.4):
        window["output_padding"] = [d.randrange(stride) for stride in strides]
    if "pads" not in window and d.chance(0.3):
        full = [(x.size(i + 2) - 1) * strides[i] + extent for i, extent in enumerate(_extents(window))]
        window["output_shape"] = [max(1, size - d.randint(0, 2)) for size in full]
    w = d.weight(x.size(1), each, *window["kernel_shape"])
    if _is_same(window) and "output_shape" not in window and any(map(operator.gt, strides, _extents(window))):
        window["specified"] = partial(specification.same_conv_transpose, group=groups, **window)
    return d.op("ConvTranspose", x, w, B=d.weight(each * groups) if d.chance(0.6) else None, group=groups, **window)


def pool(d):
    x, op = d.image(), d.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"])
    window = _window(d, x, dilates=d.opset >= {"MaxPool": 10, "AveragePool": 19, "LpPool": 18}[op])
    _require_fit(x, window)
    if d.opset >= (18 if op == "LpPool" else 10) and ("auto_pad" not in window or d.chance(0.3)):
        window["ceil_mode"] = d.maybe(1)
    if op == "AveragePool":
        window["count_include_pad"] = d.maybe(0, 1, 1)
    elif op == "LpPool":
        window["p"] = d.maybe(1, 2, 3)
    is_dilated, counts_overhang = max(window["dilations"] or [1]) > 1, window.get("ceil_mode") and op == "AveragePool"
    leaves_gaps = any(map(operator.gt, window["strides"] or [], _extents(window)))
    ignores_ceil_mode = window.get("ceil_mode") and "auto_pad" in window
    if ignores_ceil_mode or (is_dilated and counts_overhang) or (_is_same(window) and (is_dilated or leaves_gaps)):
        return d.op(op, x, specified=partial(specification.pool, op, **window), **window)
    if op == "MaxPool" and d.chance(0.1):
        return d.op(op, x, outputs=2, storage_order=d.maybe(0, 1), **window)
    return d.op(op, x, **window)


def global_pool(d):
    op = d.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
    return d.op(op, d.pick("f", (3, 4, 5)), p=d.maybe(1, 2, 3) if op == "GlobalLpPool" else None)


def pad(d):
    x = d.pick("fffi")
    mode = d.choice([None, "constant", "reflect", "edge", *["wrap"] * (d.opset >= 19)])
    axes = d.some_axes(x.rank) if d.opset >= 18 and d.chance(0.3) else None
    crops = d.chance(0.2)

    def amount(axis):
        if d.chance(0.4):
            return 0
        if crops and mode in (None, "constant"):
            return d.randint(-((x.least(axis) - 1) // 2), 2)
        return d.randint(0, min(3, x.least(axis) - (mode == "reflect")) if mode in ("reflect", "wrap") else 3)

    pads = [amount(axis) for axis in (axes or list(range(x.rank))) * 2]
    fill = d.maybe(0, 2, -1.5) if mode in (None, "constant") else None
    if d.opset < 11:
        return d.op("Pad", x, pads=pads, mode=mode, value=(fill and float(fill)) or None)
    return d.op("Pad", x, pads=pads, mode=mode, axes=axes, constant_value=fill and np.array(fill).astype(x.dtype))


def resize(d):
    x = d.image() if d.chance(0.8) else d.pick("f", (1, 2, 3, 4))
    axes = list(range(2, x.rank)) if x.rank > 2 and d.chance(0.85) else sorted(d.sample(range(x.rank), min(2, x.rank)))
    factors = [1, 2, 2, 3, 4, 1.5, 2.5, 1.25] + [0.5, 0.5, 0.75, 0.6, 1.7, 0.25] * (d.opset >= 10)
    scales = [d.choice(factors) if axis in axes else 1 for axis in range(x.rank)]
    if d.opset < 11:
        op = "Resize" if d.opset == 10 else "Upsample"
        return _resized(d, op, x, scales, scales=np.array(scales, F32), mode=d.maybe("nearest", "linear", "linear"))
    mode = d.choice([None, "nearest", "linear", "linear", "cubic"])
    named = {"coordinate_transformation_mode": d.choice([None, *_COORDINATES[: 4 + (d.opset >= 19)]])}
    if mode == "cubic":
        named |= {"cubic_coeff_a": d.maybe(-0.5), "exclude_outside": d.maybe(1)}
    elif mode != "linear":
        named["nearest_mode"] = d.maybe("floor", "floor", "ceil", "round_prefer_ceil", "round_prefer_floor")
    if d.opset >= 18 and mode in ("linear", "cubic") and d.chance(0.2):
        named["antialias"] = 1
    listed = list(range(x.rank))
    if d.opset >= 18 and d.chance(0.3):
        listed = named["axes"] = axes
    if d.chance(0.08):
        named["coordinate_transformation_mode"], named["extrapolation_value"] = "tf_crop_and_resize", d.maybe(3.0)
        ends = [(d.uniform(-0.2, 0.4), d.uniform(0.6, 1.2)) if axis in axes else (0, 1) for axis in listed]
        named["roi"] = np.array(ends, F32).T.ravel()
    elif d.opset < 13:
        named["roi"] = np.zeros(0, F32)
    coordinates = named["coordinate_transformation_mode"]
    if coordinates == "half_pixel_symmetric" and "nearest_mode" in named:
        if any(scale * 4 % 1 for scale in scales):
            raise Rejected("the rounding of the scale decides which row is nearest")
        named["specified"] = partial(specification.nearest_symmetric, scales=scales, rounding=named["nearest_mode"])
    if "specified" in named or (d.chance(0.55) and coordinates != "tf_crop_and_resize"):
        return _resized(
            d, "Resize", x, scales, mode=mode, scales=np.array([scales[axis] for axis in listed], F32), **named
        )
    if "axes" in named:
        named["keep_aspect_ratio_policy"] = d.maybe("stretch", "not_larger", "not_smaller")
    if "axes" not in named and x.rank > 2 and axes == listed[2:] and d.chance(0.7):
        leading = d.op("Slice", d.op("Shape", x), [0], [2])
        sizes = d.op("Concat", leading, d.constant(d.ints(len(axes), 1, 12), I64), axis=0)
    else:
        sizes = [d.randint(1, 12) if axis in axes else x.size(axis) for axis in listed]
    named["scales"] = np.zeros(0, F32) if d.opset < 13 else None
    moves = "extrapolation_value" in named or named.get("keep_aspect_ratio_policy") not in (None, "stretch")
    factors = [None if moves and axis in axes else 1 for axis in range(x.rank)]
    return _resized(d, "Resize", x, factors, mode=mode, sizes=sizes, **named)


def _resized(d, op, x, factors, /, **named):
    y = d.op(op, x, **named)
    for before, after, factor in zip(x.dims, y.dims, factors, strict=True):
        if factor != 1 and any(map(operator.eq, before, after)):
            raise Rejected("onnxruntime may copy an axis that keeps its size, though the samples move")
    return y


def grid_sample(d):
    x = d.image((4,))
    grid = d.operand([x.dims[0], d.dim(high=3), d.dim(high=3), *fixed(2)], F32, -1.4, 1.4)
    modes = ("linear", "nearest", "cubic") if d.opset >= 20 else ("bilinear", "nearest", "bicubic")
    padding = d.maybe("zeros", "border", "reflection")
    return d.op("GridSample", x, grid, mode=d.maybe(*modes), padding_mode=padding, align_corners=d.maybe(1))


def blocks(d):
    size = d.choice([2, 2, 3])
    if d.chance(0.5):
        x = d.operand([d.dim(high=2), *fixed(size * size * d.randint(1, 2)), d.dim(), d.dim()], constant=0)
        return d.op("DepthToSpace", x, blocksize=size, mode=d.maybe("DCR", "CRD") if d.opset >= 11 else None)
    return d.op("SpaceToDepth", d.op("Tile", d.image((4,)), [1, 1, size, size]), blocksize=size)


MOTIFS = {conv: 7, conv_transpose: 5, pool: 9, global_pool: 1, pad: 4, resize: 9, grid_sample: 1, blocks: 1}
