"""The sizes that a network's layers give, and what they ask of their inputs' sizes."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from convert.hub.sizes import formula as f
from convert.hub.sizes.facts import Step
from convert.hub.sizes.formula import UNKNOWN, Term
from convert.hub.sizes.tensor_rules import Rule, Sizes, require_multiple, same, together
from registry import Invalid
from translators.analysis.windows import Window
from translators.ir.dims import is_static
from translators.ir.graph import present

_CHANNELS = "as many channels as its weights have"
_INNER = "equal inner sizes"
_BATCHES = "equal batches"


def _window(step: Step, kernel: Sequence[Term]) -> Window | None:
    if not is_static(kernel):
        return None
    strides, dilations, pads = map(step.attribute, ("strides", "dilations", "pads"))
    return Window.of(kernel, strides, dilations, pads, step.attribute("auto_pad", "NOTSET"))


def _slide(step: Step, sizes: Sizes, kernel: Sequence[Term]) -> list[Term]:
    """How many places a window takes on each axis."""
    if (window := _window(step, kernel)) is None:
        return [UNKNOWN] * len(sizes)
    counts = []
    for size, span, stride, before, after in zip(
        sizes, window.spans, window.strides, window.before, window.after, strict=True
    ):
        room = size + before + after - span
        if window.same:
            count = f.ceil_divide(size, stride)
        elif step.attribute("ceil_mode") and window.auto_pad == "NOTSET":  # no window starts in the padding at the end
            count = f.minimum(f.ceil_divide(room, stride) + 1, f.ceil_divide(size + before, stride))
        else:
            count = f.floor_divide(room, stride) + 1
        step.conditions.require(f.at_most(1, count), f"room for its window {window.spans}")
        counts.append(count)
    return counts


def _conv(step: Step, weights: int = 1) -> Sizes:
    x, w = step.shape(0), step.shape(weights)
    same(step, x[1:2], [w[1] * step.attribute("group")], _CHANNELS)
    return [x[0], w[0], *_slide(step, x[2:], w[2:])]


def _causal_conv(step: Step) -> None:
    x = step.shape(0)
    same(step, x[1:2], step.shape(1), _CHANNELS)
    if step.has(3):
        same(step, x[:2], step.shape(3), "a state for each channel of each item")


def _deform_conv(step: Step) -> Sizes:
    if len({step.input(position).rank for position in (0, 1, 2, 4) if step.has(position)}) > 1:
        raise Invalid("its input, weights and offsets differ in rank")
    shape = list(_conv(step))
    for position in (2, 4):
        if step.has(position):
            batch, _, *sizes = step.shape(position)
            same(step, [batch, *sizes], [shape[0], *shape[2:]], "offsets for each place of its window")
    return shape


def _pool(step: Step) -> Sizes:
    x = step.shape(0)
    return [*x[:2], *_slide(step, x[2:], step.attribute("kernel_shape"))]


def _spread(step: Step, sizes: Sizes, kernel: Sequence[Term]) -> list[Term]:
    """The sizes from which a window's places would be `sizes`."""
    if (window := _window(step, kernel)) is None:
        return [UNKNOWN] * len(sizes)
    extras = step.attribute("output_padding") or [0] * len(sizes)
    results = []
    for axis, size in enumerate(sizes):
        covered = (size - 1) * window.strides[axis] + window.spans[axis] + extras[axis]
        result = size * window.strides[axis] if window.same else covered - window.before[axis] - window.after[axis]
        step.conditions.require(f.at_most(1, result), "more than its padding removes")
        results.append(result)
    return results


def _conv_transpose(step: Step) -> Sizes | None:
    x, w = step.shape(0), step.shape(1)
    same(step, x[1:2], w[:1], _CHANNELS)
    if step.attribute("output_shape"):
        return None
    return [x[0], w[1] * step.attribute("group"), *_spread(step, x[2:], w[2:])]


def _max_unpool(step: Step) -> Sizes | None:
    x = same(step, step.shape(0), step.shape(1), "an index for each value")
    return step.numbers(2) if step.has(2) else [*x[:2], *_spread(step, x[2:], step.attribute("kernel_shape"))]


def _col2im(step: Step) -> Sizes | None:
    (batch, rows, columns), image, block = step.shape(0), step.numbers(1), step.numbers(2)
    if image is None or block is None:
        return None
    same(step, [columns], [f.product(_slide(step, image, block))], "a column for each place of its window")
    return [batch, require_multiple(step, rows, f.product(block)), *image]


def _resize(step: Step) -> Sizes | None:
    shape, scales, sizes = step.shape(0), step.numbers(2), step.numbers(3)
    axes = step.attribute("axes") or range(len(shape))
    if sizes and step.attribute("keep_aspect_ratio_policy") == "stretch":
        results = sizes
    elif scales and step.attribute("coordinate_transformation_mode") != "tf_crop_and_resize":
        results = [f.floor(shape[axis] * scale) for axis, scale in zip(axes, scales, strict=False)]
    else:
        results = [UNKNOWN] * len(axes)
    for axis, size in zip(axes, results, strict=False):
        step.conditions.require(f.at_most(1, size), "a result that is not empty")
        shape[axis] = size
    return shape


def _depth_to_space(step: Step) -> Sizes:
    (batch, channels, height, width), block = step.shape(0), step.attribute("blocksize")
    return [batch, require_multiple(step, channels, block * block), height * block, width * block]


def _space_to_depth(step: Step) -> Sizes:
    (batch, channels, *sizes), block = step.shape(0), step.attribute("blocksize")
    return [batch, channels * block * block, *(require_multiple(step, size, block) for size in sizes)]


def _mat_mul(step: Step, second: int = 1) -> Sizes:
    a, b = step.shape(0), step.shape(second)
    same(step, a[-1:], b[-2:], _INNER)
    return [*together(step, a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else [])]


def _gemm(step: Step) -> Sizes | None:
    if step.input(0).rank != 2 or step.input(1).rank != 2:
        return None
    a, b = (step.shape(i)[:: -1 if step.attribute(name) else 1] for i, name in enumerate(("transA", "transB")))
    same(step, a[-1:], b[:1], _INNER)
    return together(step, [a[0], b[-1]], step.shape(2) if step.has(2) else [])


def _einsum(step: Step) -> Sizes | None:
    left, arrow, right = cast(str, step.attribute("equation")).replace(" ", "").partition("->")
    sizes: dict[str, Term] = {}
    unnamed: list[Term] = []
    for letters, shape in zip(left.split(","), step.shapes(), strict=False):
        front, _, back = letters.partition("...")
        end = len(shape) - len(back)
        unnamed = together(step, unnamed, shape[len(front) : end])
        for letter, size in zip(front + back, [*shape[: len(front)], *shape[end:]], strict=False):
            sizes[letter] = step.conditions.broadcast(sizes.get(letter, 1), size)
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in sizes if left.count(letter) == 1))
    front, _, back = right.partition("...")
    return [*(sizes.get(x, UNKNOWN) for x in front), *unnamed, *(sizes.get(x, UNKNOWN) for x in back)]


def _by_channel(step: Step) -> Sizes:
    same(step, step.shape(0)[1:2], step.shape(1), _CHANNELS)
    return step.shape(0)


def _normalization(step: Step) -> None:
    shape = together(step, *step.shapes())
    step.facts.learn(present(step.node.outputs)[0], shape)


def _recurrent(step: Step) -> None:
    x, batch_axis = step.shape(0), 0 if step.attribute("layout") else 1
    same(step, x[2:], step.shape(1)[2:], "as many features as its weights have")
    for position, axis in ((4, 0), (5, batch_axis), (6, batch_axis)):
        if step.has(position):
            same(step, [x[batch_axis]], step.shape(position)[axis:], _BATCHES)


def _attention(step: Step) -> None:
    """Without heads as an axis, the sequence is still the last but one."""
    (q, k, v), outputs = map(step.shape, range(3)), step.node.outputs
    same(step, [q[0], q[0], k[-2]], [k[0], v[0], v[-2]], "keys and values of one length and batch")
    total = k[-2]
    if step.has(4) and step.has(5):
        keys, values = step.shape(4), step.shape(5)
        same(step, keys[:3], values, "past keys and values of one length and batch")
        same(step, q[:1], keys, _BATCHES)
        total += keys[2]
        for y, past in zip(outputs[1:3], (keys, values), strict=False):
            if y is not None:
                step.facts.learn(y, [*past[:2], total, past[3]])
    if step.has(6):
        same(step, q[:1], step.shape(6), _BATCHES)
    if step.has(3):
        *rows, columns = step.shape(3)
        together(step, rows, [q[0], UNKNOWN, q[-2]])
        step.conditions.require_at_most(columns, total, "a mask no longer than its keys")
    if outputs[0] is not None:
        step.facts.learn(outputs[0], [*q[:-1], UNKNOWN])


def _rotary(step: Step) -> Sizes:
    x = step.shape(0)
    together(step, [x[0], x[-2]], step.shape(3) if step.has(3) else step.shape(1)[:2])
    if step.has(3) and (span := step.facts.span(step.input(3))):
        step.conditions.require(f.at_most(span[1] + 1, step.shape(1)[0]), "positions within its table")
    return x


def _stft(step: Step) -> Sizes:
    batch, samples, parts = step.shape(0)
    step.conditions.require(f.at_most(parts, 2), "real or complex numbers")
    window = step.shape(2)[0] if step.has(2) else samples
    length = step.number(3) if step.has(3) else window
    step.conditions.require(f.at_most(length, samples), "room for one frame")
    bins = f.floor_divide(length, 2) + 1 if step.attribute("onesided") else length
    return [batch, f.floor_divide(samples - length, step.number(1)) + 1, bins, 2]


def _dft(step: Step) -> Sizes | None:
    shape, axes = step.shape(0), step.axes(2, 0)
    step.conditions.require(f.at_most(shape[-1], 2), "real or complex numbers")
    if axes is None:
        return None
    axis, is_inverse = axes[0] if axes else -2, step.attribute("inverse")
    is_halved = step.attribute("onesided")
    whole = (shape[axis] - 1) * 2 if is_halved and is_inverse else shape[axis]
    length = step.number(1) if step.has(1) else whole
    shape[axis] = f.floor_divide(length, 2) + 1 if is_halved and not is_inverse else length
    return shape


def _grid_sample(step: Step) -> Sizes:
    x, grid = step.shape(0), step.shape(1)
    same(step, grid[-1:], [len(x) - 2], "a coordinate for each axis")
    return [*same(step, x[:1], grid, _BATCHES), x[1], *grid[1:-1]]


def _affine_grid(step: Step) -> Sizes | None:
    sizes = step.numbers(1)
    if sizes is None:
        return None
    rank = len(sizes) - 2
    batch, *_ = same(step, [sizes[0], rank, rank + 1], step.shape(0), "a matrix for each item")
    return [batch, *sizes[2:], rank]


def _non_max_suppression(step: Step) -> None:
    same(step, step.shape(0)[:2], step.shape(1)[::2], "a score for each box")
    same(step, step.shape(0)[2:], [4], "four numbers for each box")


def _roi_align(step: Step) -> None:
    same(step, step.shape(1)[:1], step.shape(2), "a batch index for each box")


def _linear_attention(step: Step) -> None:
    query = step.shape(0)
    for position in filter(step.has, range(1, 6)):
        shared = 1 if position == 3 else 2  # the state has no sequence
        same(step, query[:shared], step.shape(position), "inputs of one batch and length")


def _tensor_scatter(step: Step) -> Sizes:
    cache, update, axis = step.shape(0), step.shape(1), step.input(0).axis(step.attribute("axis"))
    step.conditions.require(f.at_most(update[axis], cache[axis]), "an update no longer than its cache")
    same(step, [*cache[:axis], *cache[axis + 1 :]], [*update[:axis], *update[axis + 1 :]], "an update that fits")
    if step.has(2):
        same(step, cache[:1], step.shape(2), _BATCHES)
    return cache


def _determinant(step: Step) -> None:
    same(step, step.shape(0)[-2:], step.shape(0)[-1:], "a square matrix")


LAYER_RULES: dict[str, Rule] = {
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pool),
    **dict.fromkeys(("BatchNormalization", "GroupNormalization", "InstanceNormalization"), _by_channel),
    **dict.fromkeys(("Conv", "ConvInteger"), _conv),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _normalization),
    **dict.fromkeys(("MatMul", "MatMulInteger"), _mat_mul),
    "AffineGrid": _affine_grid,
    "Attention": _attention,
    "CausalConvWithState": _causal_conv,
    "Col2Im": _col2im,
    "ConvTranspose": _conv_transpose,
    "DFT": _dft,
    "DeformConv": _deform_conv,
    "DepthToSpace": _depth_to_space,
    "Det": _determinant,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "GridSample": _grid_sample,
    "LinearAttention": _linear_attention,
    "MaxUnpool": _max_unpool,
    "NonMaxSuppression": _non_max_suppression,
    "QLinearConv": partial(_conv, weights=3),
    "QLinearMatMul": partial(_mat_mul, second=3),
    "Resize": _resize,
    "RoiAlign": _roi_align,
    "RotaryEmbedding": _rotary,
    "STFT": _stft,
    "SpaceToDepth": _space_to_depth,
    "TensorScatter": _tensor_scatter,
}
