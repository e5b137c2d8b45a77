"""Plugins were promised operators in their form at opset 18. These functions change such a call to the current form.

Only these operators differ. Where a call is valid in both forms and means two things, it keeps its meaning at 18.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from translators.ir.graph import Emitter, Value, padded

Inputs = list[Value | None]


def _grid_sample(_g: Emitter, _inputs: Inputs, attributes: dict[str, Any]) -> None:
    if attributes.get("mode") in ("bilinear", "bicubic"):
        attributes["mode"] = attributes["mode"].removeprefix("bi")


def _dft(g: Emitter, inputs: Inputs, attributes: dict[str, Any]) -> None:
    x, length, axis = padded(inputs, 3)[:3]
    if axis is None:
        inputs[:] = [x, length, g.op("Identity", np.array(attributes.pop("axis", 1), np.int64))]


def _hamming_window(_g: Emitter, _inputs: Inputs, attributes: dict[str, Any]) -> None:
    if not attributes.keys() & {"alpha", "beta"}:
        attributes |= {"alpha": 25 / 46, "beta": 21 / 46}


def _group_normalization(g: Emitter, inputs: Inputs, attributes: dict[str, Any]) -> None:
    """At opset 18 there is one scale and one bias for each group. Now there is one for each channel."""
    x, scale, bias = padded(inputs, 3)[:3]
    groups = attributes.get("num_groups")
    if x and scale and scale.known_shape == (groups,) and x.rank > 1 and x.shape[1] != groups:
        channels = g.op("Gather", g.op("Shape", x), 1)
        group_of_channel = g.op("Range", 0, channels, 1) // (channels // groups)
        inputs[1:] = [g.op("Gather", scale, group_of_channel), g.op("Gather", bias, group_of_channel)]


SPELLINGS: dict[str, Callable[[Emitter, Inputs, dict[str, Any]], None]] = {
    "DFT": _dft,
    "GridSample": _grid_sample,
    "GroupNormalization": _group_normalization,
    "HammingWindow": _hamming_window,
}
