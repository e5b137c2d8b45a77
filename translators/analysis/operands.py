"""Operands with which a node cannot run, although ONNX's inference lets them pass. Later code relies on this."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnx import helper

from registry import Invalid
from translators.analysis.schema import REDUCTIONS
from translators.ir.dims import is_static
from translators.ir.graph import Value, padded, present

Inputs = Sequence[Any]  # Values, with None for omitted ones

_ANY, _ONE_UP, _TWO_UP, _THREE_UP = (range(least, 1 << 30) for least in range(4))
_LIST, _NUMBER_OR_LIST = (1,), (0, 1)

# For each operator, the ranks that its first inputs may have.
_RANKS: dict[str, Sequence[Sequence[int]]] = {
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool", "MaxUnpool"), (_THREE_UP,)),
    **dict.fromkeys(("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "LRN", "Trilu"), (_TWO_UP,)),
    **dict.fromkeys(("Conv", "ConvTranspose"), (_THREE_UP, _THREE_UP, _LIST)),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), ((3,), (3,), (3,), (2,), _LIST, (3,), (3,), (2,))),
    **dict.fromkeys(("GatherElements", "GatherND", "ScatterElements", "ScatterND"), (_ONE_UP, _ONE_UP)),
    **dict.fromkeys(REDUCTIONS, (_ANY, _NUMBER_OR_LIST)),
    "BatchNormalization": (_ONE_UP, _LIST, _LIST, _LIST, _LIST),
    "Col2Im": ((3,), _LIST, _LIST),
    "CumProd": (_ONE_UP,),
    "CumSum": (_ONE_UP,),
    "DFT": (_TWO_UP,),
    "DeformConv": (_THREE_UP, _THREE_UP, _THREE_UP, _LIST, _THREE_UP),
    "Gather": (_ONE_UP,),
    "GridSample": (_THREE_UP, _THREE_UP),
    "InstanceNormalization": (_TWO_UP, _LIST, _LIST),
    "NonMaxSuppression": ((3,), (3,)),
    "Pad": (_ANY, _LIST, _ANY, _LIST),
    "Reshape": (_ANY, _LIST),
    "ReverseSequence": (_TWO_UP, _LIST),
    "RoiAlign": ((4,), (2,), _LIST),
    "STFT": ((3,),),
    "Slice": (_ANY, _LIST, _LIST, _LIST, _LIST),
    "Tile": (_ANY, _LIST),
}


def check_operands(op: str, inputs: Inputs, attributes: Mapping[str, Any]) -> None:
    if op not in _CHECKED or any(x.known_shape is None or x.guessed for x in present(inputs)):
        return
    for position, (x, ranks) in enumerate(zip(inputs, _RANKS.get(op, ()), strict=False)):
        if x is not None and x.rank not in ranks:
            wanted = f"{ranks.start} or more" if isinstance(ranks, range) else " or ".join(map(str, ranks))
            raise Invalid(f"input {position} of {op} must have rank {wanted}, and has the shape {list(x.shape)}")
    if op in _CHECKS and inputs and inputs[0] is not None:
        _CHECKS[op](inputs, attributes)


def require_rank(name: str, x: Value, *ranks: int) -> None:
    if x.rank not in ranks:
        raise Invalid(f"input {name!r} has rank {x.rank}, where {' or '.join(map(str, ranks))} is needed")


def _count(x: Value | None) -> int | None:
    return math.prod(x.static_shape) if x is not None and is_static(x.shape) else None


def _distinct_axes(x: Value, axes: Value | None) -> None:
    if axes is not None and axes.const is not None and axes.dtype.kind == "i":
        listed = axes.const.ravel().tolist()
        if len({x.axis(axis) for axis in listed}) < len(listed):
            raise Invalid(f"the axes {listed} name one twice")


def _slice(inputs: Inputs, _: Mapping[str, Any]) -> None:
    counts = {_count(bounds) for bounds in inputs[1:]} - {None}
    if len(counts) > 1 or any(count and count > inputs[0].rank for count in counts):
        raise Invalid("its starts, ends, axes and steps must be equally many, and no more than its input's axes")
    _distinct_axes(inputs[0], padded(inputs, 4)[3])


def _pad(inputs: Inputs, _: Mapping[str, Any]) -> None:
    x, pads, _fill, axes = padded(inputs, 4)[:4]
    count = _count(pads)
    wanted = x.rank if axes is None else _count(axes)
    if count is not None and wanted is not None and count != 2 * wanted:
        raise Invalid(f"it has {count} pads for {wanted} axes")
    _distinct_axes(x, axes)


def _concat(inputs: Inputs, attributes: Mapping[str, Any]) -> None:
    if "axis" in attributes:
        for x in present(inputs):
            _has_axis(x, attributes["axis"])


def _by_element(inputs: Inputs, attributes: Mapping[str, Any]) -> None:
    if len({x.rank for x in present(inputs)}) > 1:
        raise Invalid("its inputs must all have one rank")
    _has_axis(inputs[0], attributes["axis"])


def _has_axis(x: Value, axis: int) -> None:
    x.axis(axis)  # raises if it has none


def _along_an_axis(inputs: Inputs, attributes: Mapping[str, Any]) -> None:
    _has_axis(inputs[0], attributes["axis"])


def _by_points(inputs: Inputs, attributes: Mapping[str, Any]) -> None:
    x, points, updates = padded(inputs, 3)[:3]
    depth = points and points.shape[-1]
    if not isinstance(depth, int):
        return
    if not 0 <= attributes.get("batch_dims", 0) <= x.rank - depth:
        raise Invalid(f"its indices {list(points.shape)} do not fit its input {list(x.shape)}")
    if updates is not None and updates.rank != points.rank - 1 + x.rank - depth:
        raise Invalid(f"its updates {list(updates.shape)} do not fit its indices {list(points.shape)}")


def _cast(_: Inputs, attributes: Mapping[str, Any]) -> None:
    if attributes.get("to") not in helper.get_all_tensor_dtypes():
        raise Invalid(f"to={attributes.get('to')} is not a type")


def _positive(name: str) -> Callable[[Inputs, Mapping[str, Any]], None]:
    def check_attribute(_: Inputs, attributes: Mapping[str, Any]) -> None:
        if attributes.get(name, 1) < 1:
            raise Invalid(f"{name}={attributes[name]} must be positive")

    return check_attribute


_CHECKS: dict[str, Callable[[Inputs, Mapping[str, Any]], None]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "DeformConv", "QLinearConv"), _positive("group")),
    **dict.fromkeys(("GatherElements", "ScatterElements"), _by_element),
    "Cast": _cast,
    "GatherND": _by_points,
    "ScatterND": _by_points,
    "Concat": _concat,
    "GroupNormalization": _positive("num_groups"),
    "LRN": _positive("size"),
    "Pad": _pad,
    **dict.fromkeys(("GlobalLpPool", "LpPool"), _positive("p")),
    **dict.fromkeys(
        ("ArgMax", "ArgMin", "Gather", "Hardmax", "LogSoftmax", "Softmax", "Split", "TopK"), _along_an_axis
    ),
    **dict.fromkeys(("LayerNormalization", "LpNormalization", "RMSNormalization"), _along_an_axis),
    "Slice": _slice,
}
_CHECKED = _RANKS.keys() | _CHECKS.keys()
