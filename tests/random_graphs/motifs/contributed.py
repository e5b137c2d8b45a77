"""onnxruntime's own operators."""

import numpy as np

from random_graphs.draft import code
from random_graphs.drawing import F32, I64, ONE, fixed, is_fixed

I32 = np.dtype("int32")


def _tokens(d, width=None):
    """[batch, sequence, width]"""
    return d.pick(
        "f",
        (3,),
        lambda x: x.dtype == F32 and is_fixed(x.dims[2]) and width in (None, x.size(2)),
        lambda _: [d.dim(1, 2), d.dim(1, 4), *fixed(width or d.randint(2, 6))],
    )


def _small(d, *dims):
    return d.operand(list(dims), F32, -1, 1, constant=0.1)


def _some(d, make, *arguments):
    return make(*arguments) if d.chance(0.5) else None


def ort_activation(d):
    x = _tokens(d)
    op = d.choice(["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
    bias = d.weight(x.size(2)) if op == "BiasGelu" or (op == "FastGelu" and d.chance(0.5)) else None
    return d.ort(op, x, bias, alpha=d.maybe(1.0, 0.3) if op == "QuickGelu" else None)


def ort_norm(d):
    x = d.blurred(_tokens(d))
    skip, width = _small(d, *d.choice([x.dims, [ONE, *x.dims[1:]], x.dims[1:]])), x.size(2)
    op = d.choice(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
    shifts = [_some(d, d.weight, width) for _ in range(1 if "Simplified" in op else 2)]
    y, _, _, total = d.ort(op, x, skip, d.weight(width), *shifts, epsilon=d.choice([1e-2, 0.5]), outputs=4)
    return [y, total][: d.randint(1, 2)]


def ort_rotary(d):
    heads, half = d.randint(1, 3), d.randint(1, 3)
    size = 2 * half + d.choice([0, 0, 2])
    x = _tokens(d, heads * size) if d.chance(0.5) else _small(d, d.dim(1, 2), *fixed(heads), d.dim(), *fixed(size))
    positions = d.operand([x.dims[0], x.dims[-2]] if d.chance(0.7) else [ONE], I64, 0, 3)
    partial = {"num_heads": heads, "rotary_embedding_dim": 2 * half} if size > 2 * half else {}
    tables = (d.weight(16, half) for _ in range(2))
    return d.ort("RotaryEmbedding", x, positions, *tables, interleaved=d.maybe(0, 1), **partial)


def _mask(d, batch, length, keys):
    dims = d.choice([[batch], [batch, keys], [batch, length, keys]])
    return d.operand(dims, I32, 0, min(keys) if len(dims) == 1 else 1, constant=0.1)


def _attention_bias(d, batch, heads, length, keys):
    return _small(d, d.choice([batch, ONE]), d.choice([(heads, heads), ONE]), length, keys)


def ort_attention(d):
    x, heads, size = _tokens(d), d.randint(1, 3), d.randint(1, 3)
    (batch, length), width = x.dims[:2], heads * size
    shared = {"num_heads": heads, "scale": d.maybe(0.3), "mask_filter_value": -7.0, "unidirectional": d.maybe(0, 1)}
    keys = length if d.chance(0.5) else d.dim()
    mask = _some(d, _mask, d, batch, length, keys)
    bias = _some(d, _attention_bias, d, batch, heads, length, keys)
    if keys == length and d.chance(0.7):
        return d.ort("Attention", x, d.weight(x.size(2), 3 * width), d.weight(3 * width), mask, None, bias, **shared)
    query = d.op("MatMul", x, d.weight(x.size(2), width))
    key, value = (_small(d, batch, keys, *fixed(width)) for _ in range(2))
    return d.ort("MultiHeadAttention", query, key, value, _some(d, d.weight, 3 * width), mask, bias, **shared)


def ort_group_query(d):
    """As onnxruntime-genai writes it: the lengths come from a mask, which may be padded on the right."""
    kv_heads, size, is_prompt = d.randint(1, 2), 16, d.chance(0.4)
    heads, batch = kv_heads * d.randint(1, 2), d.dim(1, 2) if d.chance(0.5) else ONE
    length = d.dim(1, 3) if is_prompt or batch == ONE else ONE
    held = (0, 0) if is_prompt else d.dim(1, 4)
    totals = d.free((held[0] + length[0], held[1] + length[1]))
    window = d.maybe(1, 2, 3)  # with one, onnxruntime's kernels differ on a prompt's padding
    least = [1 if is_prompt and not window else count for count in length]
    rows = [np.array(d.ints(batch[i], least[i], totals[i]))[:, None] for i in range(2)]
    mask = d.fed(*((np.arange(totals[i]) < rows[i]).astype(I64) for i in range(2)))
    lengths = d.op("Cast", d.op("Sub", d.op("ReduceSum", mask, axes=[1], keepdims=0), 1), to=code(I32))
    total = d.op("Cast", d.op("Gather", d.op("Shape", mask), 1), to=code(I32))
    widths = [heads + 2 * kv_heads, 0, 0] if d.chance(0.5) else [heads, kv_heads, kv_heads]
    new = [_small(d, batch, length, *fixed(count * size)) if count else None for count in widths]
    past = [None if is_prompt else _small(d, batch, *fixed(kv_heads), held, *fixed(size)) for _ in range(2)]
    tables = [d.weight(16, size // 2) for _ in range(2 * d.chance(0.6))]
    return d.ort(
        "GroupQueryAttention",
        *(*new, *past, lengths, total, *tables),
        outputs=3,
        num_heads=heads,
        kv_num_heads=kv_heads,
        do_rotary=int(bool(tables)),
        rotary_interleaved=d.maybe(0, 1),
        scale=d.maybe(0.1),
        softcap=d.maybe(0.5),
        local_window_size=window,
        smooth_softmax=d.maybe(0, 1),
    )


def ort_fused(d):
    if d.chance(0.5):
        x = d.pick("f", (2, 3, 4), lambda x: x.dtype == F32)
        flips = {"transA": d.maybe(0, 1), "transB": d.maybe(0, 1)}
        dims = [x.dims[-2 if flips["transA"] else -1], d.dim(dynamic=0.1)][:: -1 if flips["transB"] else 1]
        return d.ort("FusedMatMul", x, d.operand(dims, F32, -1, 1), alpha=d.maybe(0.5, -2.0), **flips)
    x = d.image()
    kernel = d.weight(3, x.size(1), *(d.randint(1, 2) for _ in x.dims[2:]))
    name, values = d.choice([("Relu", None), ("Tanh", None), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.2, 0.4])])
    pads = d.maybe(d.ints(2 * x.rank - 4, 0, 1))
    return d.ort("FusedConv", x, kernel, _some(d, d.weight, 3), pads=pads, activation=name, activation_params=values)


MOTIFS = {ort_activation: 1, ort_norm: 1, ort_rotary: 1, ort_attention: 2, ort_group_query: 2, ort_fused: 1}
