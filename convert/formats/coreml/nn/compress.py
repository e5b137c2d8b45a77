"""A NeuralNetwork's weights in float16, on a grid, or by table. Each becomes the fields of a WeightParams message."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from convert.files.wire import Stored
from convert.formats.coreml.compression import Plan
from convert.formats.coreml.quantizers import Grid, Palette
from convert.hub.model import FEWEST_COMPRESSED
from registry import Array
from translators.builders.coreml.mil_types import pack_bits
from translators.ir.graph import FLOAT, Graph, Node, Value

_HALF = np.dtype(np.float16)
_QUANTIZED_LAYERS = {
    *("batchedMatmul", "biDirectionalLSTM", "convolution", "embeddingND", "gru", "innerProduct", "simpleRecurrent"),
    "uniDirectionalLSTM",
}
_HALVED_LAYERS = {*_QUANTIZED_LAYERS, "convolution3d"}


def compress(graph: Graph[Value], plan: Plan, with_float16: bool) -> None:
    for node in graph.all_nodes():
        if node.op in _QUANTIZED_LAYERS and not plan.is_idle:
            for fields, name in _arrays(node.attributes):
                if fields[name].ndim > 1:
                    fields[name] = _quantized(fields[name], node, plan)
        # A layer cannot mix float16 with float32.
        places = list(_arrays(node.attributes)) if with_float16 and node.op in _HALVED_LAYERS else []
        if all(_fits_float16(fields[name]) for fields, name in places):
            for fields, name in places:
                array = fields[name]
                plan.count(array, array.astype(_HALF).astype(FLOAT), node, 2 * array.size)
                fields[name] = {"float16Value": Stored(array, _HALF)}


def _arrays(fields: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for name, value in list(fields.items()):
        if isinstance(value, np.ndarray):
            yield fields, name
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                yield from _arrays(inner)


def _fits_float16(array: Array) -> bool:
    """Whole numbers may be ids, and must stay as they are."""
    floats = array.astype(FLOAT, copy=False)
    largest = np.abs(floats).max(where=np.isfinite(floats), initial=0)
    return bool(largest <= 2048 or (largest <= np.finfo(_HALF).max and (floats != np.rint(floats)).any()))


def _quantized(weights: Array, node: Node[Value], plan: Plan) -> Any:
    # A deconvolution's output channels are not its first axis, so it has one scale for all.
    rows = weights.reshape(1 if node.attributes.get("isDeconvolution") else len(weights), -1)
    if rows.size < FEWEST_COMPRESSED or (found := plan.encode(rows, node, FLOAT)) is None:
        return weights
    packed = pack_bits(found.codes, found.bits, "big")
    kind, parameters = _parameters(found)
    saved = 4 * weights.size - packed.size - sum(map(len, parameters.values()))
    if saved <= 0:
        return weights
    plan.count(rows, found.values(), node, saved)
    return {"rawValue": Stored(packed, packed.dtype), "quantization": {"numberOfBits": found.bits, kind: parameters}}


def _parameters(found: Grid | Palette) -> tuple[str, dict[str, Stored]]:
    if isinstance(found, Palette):
        return "lookupTableQuantization", {"floatValue": Stored(found.table, FLOAT)}
    return "linearQuantization", {"scale": Stored(found.scale, FLOAT), "bias": Stored(-found.zero * found.scale, FLOAT)}
