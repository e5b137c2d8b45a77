"""A NeuralNetwork's weights in float16, on a grid, or by table. Each becomes the fields of a WeightParams message."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from convert.files.wire import Stored
from convert.hub.compression import forms
from convert.hub.compression.growth import note_stored
from convert.hub.compression.plan import Plan
from convert.hub.model import FEWEST_COMPRESSED
from registry import Array
from translators.ir.bit_fields import PackedBytes, is_signed
from translators.ir.deferred import ARRAYS
from translators.ir.float16 import cast
from translators.ir.graph import FLOAT, HALF, UINT8, Graph, Node, Value, is_integer
from translators.ir.large_arrays import blocks, stored_order
from translators.ir.packed import PackedWeight, packed_form
from translators.ir.packing import from_codes
from translators.ir.parallel import in_parallel

Fields = dict[str, Any]

_LARGEST_HALF, _LARGEST_EXACT_HALF = 65504, 2048
_QUANTIZED_LAYERS = {
    *("batchedMatmul", "biDirectionalLSTM", "convolution", "embeddingND", "gru", "innerProduct", "simpleRecurrent"),
    "uniDirectionalLSTM",
}
_HALVED_LAYERS = {*_QUANTIZED_LAYERS, "convolution3d"}
_CAUSE = (
    "a .mlmodel holds only a layer's weights, with one table or with a scale for each output; a .mlpackage holds more"
)


def compress(graph: Graph[Value], plan: Plan, with_float16: bool) -> None:
    for node in graph.all_nodes():
        if node.op in _QUANTIZED_LAYERS:
            for fields, name in _arrays(node.attributes):
                if fields[name].ndim > 1 and fields[name].size >= FEWEST_COMPRESSED:
                    fields[name] = _quantized(fields[name], node, plan)
        places = list(_arrays(node.attributes))
        arrays = [fields[name] for fields, name in places]
        is_halved = node.op in _HALVED_LAYERS and _halve(arrays, node, plan, with_float16)
        for (fields, name), array in zip(places, arrays, strict=True):
            if is_halved:
                fields[name] = {"float16Value": Stored(array, HALF)}
            if isinstance(array, PackedWeight):
                is_asked_for = array.is_only_narrow and plan.widens_float16
                note_stored(array, 0 if is_asked_for else array.size * (2 if is_halved else 4), _CAUSE)


def _arrays(fields: Fields) -> Iterator[tuple[Fields, str]]:
    for name, value in list(fields.items()):
        if isinstance(value, ARRAYS):
            yield fields, name
        items = value if isinstance(value, list) else [value]
        for inner in items:
            if isinstance(inner, dict):
                yield from _arrays(inner)


def _halve(arrays: list[Array], node: Node[Value], plan: Plan, is_asked_for: bool) -> bool:
    """Whether a layer's arrays are stored as float16: all or none, since it cannot mix that with float32."""
    were_halves = any((array.precision if isinstance(array, PackedWeight) else array.dtype) == HALF for array in arrays)
    if not is_asked_for:
        return were_halves and not plan.widens_float16 and all(_rounding(array)[0] == 0 for array in arrays)
    roundings = list(map(_rounding, arrays))
    # Whole numbers may be ids, and must stay as they are.
    if any(largest > (_LARGEST_EXACT_HALF if are_whole else _LARGEST_HALF) for _, largest, are_whole in roundings):
        return False
    for array, (error, largest, _) in zip(arrays, roundings, strict=True):
        plan.count(node, 2 * array.size, error, largest)
    return True


def _rounding(array: Array) -> tuple[float, float, bool]:
    """The largest error of a finite element in float16, the largest such element, and whether all are whole."""

    def measure(block: Array) -> tuple[float, float, bool]:
        floats = cast(block, FLOAT)
        finite = floats if np.isfinite(floats).all() else floats[np.isfinite(floats)]
        error = np.abs(cast(cast(finite, HALF), FLOAT) - finite).max(initial=0)
        return float(error), float(np.abs(finite).max(initial=0)), np.array_equal(finite, np.rint(finite))

    with np.errstate(over="ignore"):
        errors, sizes, whole = zip(*in_parallel(measure, blocks(array.transpose(stored_order(array)))), strict=True)
    return max(errors), max(sizes), all(whole)


def _quantized(weights: Array, node: Node[Value], plan: Plan) -> Array | Fields:
    # A deconvolution's output channels are not its first axis, so it has one scale for all.
    channel_axis = None if node.attributes.get("isDeconvolution") else 0
    packed = packed_form(weights)
    if packed is None and is_integer(weights.dtype) and weights.dtype.itemsize == 1:
        packed = from_codes(weights, FLOAT)
    own = None if packed is None else _stored(packed, channel_axis)
    fit = plan.fit(weights, node, FLOAT, channel_axis, has_blocks=False, is_held=own is not None)
    if (chosen := _stored(fit.weight, channel_axis) if fit else own) is None:
        return weights
    fields, stored_bytes = chosen
    saved_bytes = 4 * weights.size - stored_bytes
    if fit:
        plan.count(node, saved_bytes, fit.error, fit.magnitude)
    else:
        plan.count(node, saved_bytes)
    if packed is not None:
        note_stored(packed, 0 if fit else stored_bytes, _CAUSE)
    return fields


def _stored(weight: PackedWeight, channel_axis: int | None) -> tuple[Fields, int] | None:
    """Returns the weight's fields and their size. None if the format lacks its form, or floats are as small."""
    dense = forms.without_mask(weight) if forms.has_small_codes(weight) else None
    if dense is None or dense.vector_axis is not None:
        return None
    signed = is_signed(dense.codes.dtype)
    if dense.table is not None:
        if forms.table_count(dense) > 1:
            return None
        table = forms.as_palette(dense).parameters["table"]
        kind = "lookupTableQuantization"
        parameters = {"floatValue": table.values.reshape(-1)}
    else:
        grid = forms.Grid.of(dense)
        if not grid.scale.is_by_channel() or grid.scale.varying_axes not in ([], [channel_axis]):
            return None
        scale = grid.scale.values.reshape(-1).astype(FLOAT)
        zero = grid.zero.reshape(-1)
        unsigned_zero = zero + 2 ** (dense.bits - 1) if signed else zero
        kind = "linearQuantization"
        parameters = {"scale": scale, "bias": -unsigned_zero * scale}
    data = Stored(PackedBytes(dense.codes, dense.bits, "big", flips_sign=signed).array, UINT8)
    stored_bytes = len(data) + sum(4 * array.size for array in parameters.values())
    quantization = {"numberOfBits": dense.bits, kind: {name: Stored(x, FLOAT) for name, x in parameters.items()}}
    return ({"rawValue": data, "quantization": quantization}, stored_bytes) if stored_bytes < 4 * weight.size else None
