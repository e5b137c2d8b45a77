"""Operators of quantized models, detectors and transformers."""

import numpy as np

from random_graphs.conditioning import Rejected
from random_graphs.drawing import F32, I64, fixed

_LARGEST_WEIGHT = 63  # with more, onnxruntime saturates on some processors


def integer_layer(d):
    kind = d.choice(["uint8", "int8"])
    zeros = [d.maybe(d.operand([], dtype, 0, 100, constant=0.9)) for dtype in ("uint8", kind)]
    channels, filters = d.randint(1, 3), d.randint(1, 3)
    if d.chance(0.5):
        x = d.operand([d.dim(), d.dim(), *fixed(channels)], "uint8", 0, 255, constant=0)
        w = d.weight(channels, filters, dtype=kind, low=0, high=_LARGEST_WEIGHT)
        return d.op("MatMulInteger", x, w, a_zero_point=zeros[0], b_zero_point=zeros[1])
    x = d.operand([d.dim(high=2), *fixed(channels), d.dim(3, 6), d.dim(3, 6)], "uint8", 0, 255, constant=0)
    w = d.weight(filters, channels, *d.ints(2, 1, 3), dtype=kind, low=0, high=_LARGEST_WEIGHT)
    window = {"pads": d.maybe(d.ints(4, 0, 2)), "strides": d.maybe(d.ints(2, 1, 2))}
    return d.op("ConvInteger", x, w, x_zero_point=zeros[0], w_zero_point=zeros[1], **window)


def roi_align(d):
    x, count = d.image((4,)), d.dim(high=3)
    boxes = [d.values([size, 2], F32, -1, 4) for size in count]
    boxes = d.fed(*(np.hstack([corner, corner + d.values(corner.shape, F32, 0.3, 5)]) for corner in boxes))
    return d.op(
        *("RoiAlign", x, boxes, d.operand([count], I64, 0, x.least(0) - 1)),
        coordinate_transformation_mode=d.maybe("half_pixel", "output_half_pixel") if d.opset >= 16 else None,
        output_height=d.randint(1, 3),
        output_width=d.randint(1, 3),
        sampling_ratio=d.randint(1, 2),
        spatial_scale=d.maybe(0.5, 2.0),
    )


def suppression(d):
    batch, count, centred = d.dim(high=2, dynamic=0.1), d.dim(2, 6), d.maybe(1)
    boxes, scores = d.operand([batch, count, *fixed(4)], F32, 0.2, 2), []
    for size in range(2):  # no two are equal
        ranks = d.arrays.permutation(batch[size] * 2 * count[size]).reshape(batch[size], 2, -1)
        scores.append((ranks / ranks.size).astype(F32))
    limits = [d.constant([d.randint(1, 4)]), np.array([d.uniform(0.1, 0.6)], F32), d.maybe(np.array([0.31], F32))]
    return d.op("NonMaxSuppression", boxes, d.fed(*scores), *limits, center_point_box=centred)


def unpool(d):
    size = d.randint(2, 3)
    x = d.op("Tile", d.image((3, 4)), np.array([1, 1, size, size])) if d.chance(0.5) else d.image((3, 4))
    if min(map(min, x.dims[2:])) < size:
        raise Rejected("the window is larger than the input")
    window = {"kernel_shape": [size] * (x.rank - 2), "strides": [size] * (x.rank - 2)}
    return d.op("MaxUnpool", *d.op("MaxPool", x, outputs=2, **window), d.op("Shape", x), **window)


def fused_attention(d):
    batch, heads, width, keys = d.dim(high=2), d.randint(1, 2), d.randint(1, 4), d.dim(high=4)
    queries = d.dim(high=3)
    q = d.operand([batch, *fixed(heads * d.randint(1, 2)), queries, *fixed(width)], constant=0)
    k, v = (d.operand([batch, *fixed(heads), keys, *fixed(width)], constant=0) for _ in range(2))
    mask = d.maybe(d.operand([queries, keys]))
    return d.op("Attention", q, k, v, mask, is_causal=d.maybe(1), scale=d.maybe(0.5), softcap=d.maybe(2.0))


def rotary(d):
    batch, steps, half = d.dim(high=2), d.dim(high=3), d.randint(1, 2)
    x = d.operand([batch, *fixed(2), steps, *fixed(2 * half)], constant=0)
    tables, positions = [d.weight(7, half) for _ in range(2)], d.operand([batch, steps], I64, 0, 6)
    return d.op("RotaryEmbedding", x, *tables, positions, interleaved=d.maybe(1))


def fourier(d):
    x = d.operand([d.dim(high=2), *fixed(d.randint(2, 6), d.randint(1, 2))], constant=0)
    is_real = x.size(2) == 1
    return d.op("DFT", x, axis=1, inverse=None if is_real else d.maybe(1), onesided=d.maybe(1) if is_real else None)


def determinant(d):
    return d.op("Det", d.operand([*[d.dim()] * d.randint(0, 1), *fixed(*[d.randint(1, 4)] * 2)], constant=0))


MOTIFS = {
    **{integer_layer: 1, roi_align: 0.5, suppression: 0.5, unpool: 0.5, fused_attention: 2, rotary: 1, fourier: 0.3},
    determinant: 0.2,
}
