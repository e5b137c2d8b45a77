"""Convolution and pooling, against loops over their windows."""

from itertools import product

import numpy as np
from support.nn_cases import case, table
from support.onnx_cases import W, X

IMAGE, VOLUME = X("N", 4, "H", "W"), X("N", 4, "D", "H", "W")
PADS = [(1, 0), (2, 1)]
PADS_3D = [(1, 0), (0, 1), (1, 1)]
VALID = {"paddingAmounts": {"borderAmounts": [{"startEdgeSize": a, "endEdgeSize": b} for a, b in PADS]}}
CUSTOM = dict(customPaddingFront=1, customPaddingBottom=1, customPaddingLeft=1, customPaddingRight=1)  # noqa: C408
HEAVY = ("BOTTOM_RIGHT_HEAVY", "TOP_LEFT_HEAVY")


def same(x, spans, strides, mode=HEAVY[0]):
    totals = [
        max(0, (-(-n // s) - 1) * s + k - n) for n, k, s in zip(x.shape[-len(spans) :], spans, strides, strict=True)
    ]
    return [(total // 2, total - total // 2)[:: 1 if mode == HEAVY[0] else -1] for total in totals]


def pad(x, pads, fill):
    return np.pad(x, [(0, 0)] * (x.ndim - len(pads)) + list(pads), constant_values=fill)


def windows(x, spans, strides):
    view = np.lib.stride_tricks.sliding_window_view(x, spans, axis=tuple(range(-len(spans), 0)))
    return view[(..., *(slice(None, None, s) for s in strides), *[slice(None)] * len(spans))]


def convolve(x, w, strides, pads, dilations=(1, 1), groups=1):
    spans = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilations, strict=True)]
    taps = windows(pad(x, pads, 0), spans, strides)[(..., *(slice(None, None, d) for d in dilations))]
    equation = "...chwij,ocij->...ohw" if len(spans) == 2 else "ncdhwijk,ocijk->nodhw"
    axis = -1 - len(spans)
    parts = zip(np.split(taps, groups, axis - len(spans)), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum(equation, *part) for part in parts], axis)


def deconvolve(x, w, strides, pads):
    y = np.zeros(
        [len(x), w.shape[1], *((n - 1) * s + k for n, s, k in zip(x.shape[2:], strides, w.shape[2:], strict=True))]
    )
    for place in np.ndindex(x.shape[2:]):
        reach = (slice(i * s, i * s + k) for i, s, k in zip(place, strides, w.shape[2:], strict=True))
        y[(..., *reach)] += np.tensordot(x[(..., *place)], w, 1)
    y = pad(y, [(0, max(-after, 0)) for _, after in pads], 0)
    return y[(..., *(slice(before, -after if after > 0 else None) for before, after in pads))]


def pool(x, kind, kernel, strides, pads, count_pads, overhang=None):
    padded = pad(pad(x, pads, 0 if count_pads and kind != "MAX" else np.nan), overhang or [(0, 0)], np.nan)
    view, axes = windows(padded, kernel, strides), tuple(range(-len(kernel), 0))
    return np.nansum(view**2, axes) ** 0.5 if kind == "L2" else (np.nanmax if kind == "MAX" else np.nanmean)(view, axes)


def last_pixel(x, kernel, strides, pads):
    overhang = []
    for n, k, s, p in zip(x.shape[-2:], kernel, strides, pads, strict=True):
        count = -(-(n + 2 * p - k) // s) + 1
        count -= any(pads) and (count - 1) * s >= n + p
        overhang.append((0, max(0, (count - 1) * s + k - n - 2 * p)))
    return overhang


def per_axis(**triples):
    return {
        name + axis: n
        for name, sizes in triples.items()
        for axis, n in zip(("Depth", "Height", "Width"), sizes, strict=True)
    }


KERNEL, TRANSPOSED, KERNEL_3D, BIAS = W(6, 2, 3, 2), W(4, 3, 3, 4), W(6, 4, 2, 3, 2), W(6, 1, 1)
CONV = {"outputChannels": 6, "kernelChannels": 2, "nGroups": 2, "kernelSize": [3, 2], "stride": [2, 1]}
DECONV = {
    "outputChannels": 3,
    "kernelChannels": 4,
    "kernelSize": [3, 4],
    "stride": [2, 3],
    "isDeconvolution": True,
    "weights": TRANSPOSED,
}
CONV_3D = {"nGroups": 1, "weights": KERNEL_3D, **per_axis(kernel=(2, 3, 2), stride=(1, 2, 2), dilation=(1, 1, 1))}

test_convolution = table(
    *(
        case(
            "convolution",
            [x],
            lambda x: convolve(x, KERNEL, (2, 1), PADS, groups=2) + BIAS,
            weights=KERNEL,
            hasBias=True,
            bias=BIAS,
            valid=VALID,
            **CONV,
        )
        for x in (IMAGE, X(4, "H", "W"), X(2, "N", 4, "H", "W"), X(1, "N", 4, "H", "W"))
    ),
    *(
        case(
            "convolution",
            [IMAGE],
            lambda x, m=mode: convolve(x, KERNEL, (2, 1), same(x, (5, 4), (2, 1), m), (2, 3), 2),
            weights=KERNEL,
            dilationFactor=[2, 3],
            same={"asymmetryMode": mode},
            **CONV,
        )
        for mode in HEAVY
    ),
    case(
        "convolution", [IMAGE, X(6, 2, 3, 2)], lambda x, w: convolve(x, w, (2, 1), PADS, groups=2), valid=VALID, **CONV
    ),
    case(
        "convolution3d",
        [VOLUME],
        lambda x: convolve(x, KERNEL_3D, (1, 2, 2), PADS_3D, (1, 1, 1)),
        inputChannels=4,
        outputChannels=6,
        **CUSTOM,
        **CONV_3D,
    ),
    case(
        "convolution3d",
        [VOLUME],
        lambda x: convolve(x, KERNEL_3D, (1, 2, 2), same(x, (2, 3, 2), (1, 2, 2)), (1, 1, 1)),
        inputChannels=4,
        outputChannels=6,
        paddingType="SAME",
        **CONV_3D,
    ),
)

test_deconvolution = table(
    case("convolution", [IMAGE], lambda x: deconvolve(x, TRANSPOSED, (2, 3), PADS), valid=VALID, **DECONV),
    case("convolution", [IMAGE], lambda x: deconvolve(x, TRANSPOSED, (2, 3), [(0, 1), (0, 1)]), same={}, **DECONV),
    case(
        "convolution",
        [IMAGE],
        lambda x: deconvolve(x, TRANSPOSED, (2, 3), [(1, 0), (1, 0)]),
        same={"asymmetryMode": HEAVY[1]},
        **DECONV,
    ),
    case(
        "convolution",
        [X("N", 4, 3, 3)],
        lambda x: deconvolve(x, TRANSPOSED, (2, 3), [(0, -1), (0, 0)]) + BIAS[:3],
        valid={},
        outputShape=[8, 10],
        hasBias=True,
        bias=BIAS[:3],
        **DECONV,
    ),
    case(
        "convolution",
        [X("N", 4, 3, 3)],
        lambda x: deconvolve(x, TRANSPOSED, (2, 3), [(1, 1), (0, 1)]),
        same={},
        outputShape=[5, 9],
        **DECONV,
    ),
    case(
        "convolution3d",
        [X("N", 6, 3, 3, "W")],
        lambda x: deconvolve(x, KERNEL_3D, (1, 2, 2), PADS_3D),
        inputChannels=6,
        outputChannels=4,
        isDeconvolution=True,
        **CUSTOM,
        **CONV_3D,
    ),
)

MODES = list(product(("MAX", "AVERAGE", "L2"), (False, True)))

test_pooling = table(
    *(
        case(
            "pooling",
            [IMAGE],
            lambda x, k=kind, e=exclude: pool(x, k, (2, 3), (2, 1), PADS, not e),
            type=kind,
            kernelSize=[2, 3],
            stride=[2, 1],
            valid=VALID,
            avgPoolExcludePadding=exclude,
        )
        for kind, exclude in MODES
    ),
    *(
        case(
            "pooling",
            [IMAGE],
            lambda x, k=kind, e=exclude, m=mode: pool(x, k, (2, 3), (2, 2), same(x, (2, 3), (2, 2), m), not e),
            type=kind,
            kernelSize=[2, 3],
            stride=[2, 2],
            same={"asymmetryMode": mode},
            avgPoolExcludePadding=exclude,
        )
        for (kind, exclude), mode in product(MODES, HEAVY)
    ),
    *(
        case(
            "pooling",
            [IMAGE],
            lambda x, k=kind, e=exclude, p=p: pool(
                x, k, (3, 2), (2, 2), [(n, n) for n in p], not e, last_pixel(x, (3, 2), (2, 2), p)
            ),
            type=kind,
            kernelSize=[3, 2],
            stride=[2, 2],
            includeLastPixel={"paddingAmounts": p},
            avgPoolExcludePadding=exclude,
        )
        for (kind, exclude), p in product(MODES, ([0, 0], [1, 1]))
    ),
    *(
        case(
            "pooling",
            [IMAGE],
            lambda x, k=kind: pool(x, k, x.shape[2:], (1, 1), [], True),
            type=kind,
            globalPooling=True,
        )
        for kind, _ in MODES[::2]
    ),
    *(
        case(
            "pooling3d",
            [VOLUME],
            lambda x, k=kind, e=exclude: pool(x, k, (2, 3, 2), (1, 2, 2), PADS_3D, not e),
            type=kind,
            countExcludePadding=exclude,
            **CUSTOM,
            **per_axis(kernel=(2, 3, 2), stride=(1, 2, 2)),
        )
        for kind, exclude in MODES[:4]
    ),
    case("globalPooling3d", [VOLUME], lambda x: x.mean((2, 3, 4), keepdims=True), type="AVERAGE"),
)
