"""ONNX's specification in NumPy, for the forms on which onnxruntime departs from it."""

import math
from fractions import Fraction

import numpy as np


def pool(op, x, kernel_shape, strides, dilations, auto_pad="", pads=None, ceil_mode=0, count_include_pad=0, p=None):
    count = x.ndim - 2
    places, counted, ceil_mode = [], [], ceil_mode and not auto_pad
    for i, (size, kernel) in enumerate(zip(x.shape[2:], kernel_shape, strict=True)):
        stride, dilation = (values[i] if values else 1 for values in (strides, dilations))
        span, (before, after) = (kernel - 1) * dilation + 1, pads[i::count] if pads else (0, 0)
        if auto_pad.startswith("SAME"):
            total = max(0, (math.ceil(size / stride) - 1) * stride + span - size)
            before = (total + (auto_pad == "SAME_LOWER")) // 2
            after = total - before
        length = (math.ceil if ceil_mode else math.floor)((size + before + after - span) / stride) + 1
        length -= bool(ceil_mode) and (length - 1) * stride >= size + before
        places.append(np.arange(length)[:, None] * stride + np.arange(kernel) * dilation - before)
        # ONNX's tests count the overhang of a dilated window, and of no other.
        counted.append(((places[-1] < size + after) | (max(dilations or [1]) > 1)).sum(1))
    y = np.zeros((*x.shape[:2], *map(len, places)))
    for index in np.ndindex(*y.shape[2:]):
        rows = [at[i][(at[i] >= 0) & (at[i] < size)] for at, i, size in zip(places, index, x.shape[2:], strict=True)]
        window = x[:, :, *np.ix_(*rows)].reshape(*x.shape[:2], -1).astype(float)
        if not window.size:
            return [np.full(1, np.nan)]  # undefined
        if op == "MaxPool":
            y[:, :, *index] = window.max(-1)
        elif op == "LpPool":
            y[:, :, *index] = np.linalg.norm(window, p or 2, -1)
        else:
            full = math.prod(counts[i] for counts, i in zip(counted, index, strict=True))
            y[:, :, *index] = window.sum(-1) / (full if count_include_pad else window.shape[-1])
    return [y.astype(x.dtype)]


def same_conv_transpose(x, w, bias=None, *, group, auto_pad, kernel_shape, strides, dilations, output_padding=None):
    """Its output is the input's size times the stride, even where the kernel covers less."""
    count, (inputs, each) = x.ndim - 2, (w.shape[0] // group, w.shape[1])
    y = np.zeros((len(x), each * group, *np.multiply(x.shape[2:], strides)))
    dilations = np.array(dilations or [1] * count)
    excess = (np.array(kernel_shape) - 1) * dilations + 1 + (output_padding or 0) - strides
    before = (np.maximum(excess, 0) + (auto_pad == "SAME_LOWER")) // 2
    for tap in np.ndindex(*kernel_shape):
        places = [np.arange(x.shape[2 + i]) * strides[i] + tap[i] * dilations[i] - before[i] for i in range(count)]
        kept = [(at >= 0) & (at < size) for at, size in zip(places, y.shape[2:], strict=True)]
        grouped = x.reshape(len(x), group, inputs, *x.shape[2:])
        terms = np.einsum("ngi...,gio->ngo...", grouped, w[:, :, *tap].reshape(group, inputs, each))
        terms = terms.reshape(*y.shape[:2], *x.shape[2:])[:, :, *np.ix_(*kept)]
        y[:, :, *np.ix_(*(at[keep] for at, keep in zip(places, kept, strict=True)))] += terms
    return [(y if bias is None else y + bias.reshape(-1, *[1] * count)).astype(x.dtype)]


def nearest_symmetric(x, *_, scales, rounding):
    """A nearest Resize with `half_pixel_symmetric` coordinates, in exact arithmetic."""
    half = Fraction(1, 2)
    rounders = {"floor": math.floor, "ceil": math.ceil, "round_prefer_ceil": lambda at: math.floor(at + half)}
    rounded = rounders.get(rounding, lambda at: math.ceil(at - half))
    for axis, (size, scale) in enumerate(zip(x.shape, map(Fraction, scales), strict=True)):
        length = math.floor(size * scale)
        offset = size * half * (1 - length / (size * scale))
        rows = [rounded(offset + (i + half) / scale - half) for i in range(length)]
        x = x.take(np.array(rows, int), axis, mode="clip")
    return [x]
