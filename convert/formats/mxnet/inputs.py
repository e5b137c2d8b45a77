"""Which of a symbol's variables are inputs, and their types and shapes. The file need not say any of this."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convert.formats.mxnet.attributes import read_attribute
from convert.formats.mxnet.input_needs import Need, find_needs
from convert.formats.mxnet.reader import SymbolFile
from convert.hub.interface import Port, Sizes, check_input_shapes, shape_flag
from convert.hub.model import Request
from convert.text import listed
from registry import Array, ConversionError
from translators.ir.graph import FLOAT, DType, Graph
from translators.mxnet_to_onnx.aliases import canonical
from translators.mxnet_to_onnx.arguments import Ints

_WEIGHT_NAME = re.compile(r".*[_.](weight|bias|gamma|beta|parameters|(moving|running)_(mean|var))", re.DOTALL)
_WEIGHT_POSITIONS = {
    **dict.fromkeys(("Convolution", "Deconvolution", "FullyConnected"), (1, 2)),
    **dict.fromkeys(("InstanceNorm", "LayerNorm", "GroupNorm"), (1, 2)),
    **dict.fromkeys(("BatchNorm", "_contrib_BatchNormWithReLU"), (1, 2, 3, 4)),
    **dict.fromkeys(("Embedding", "LeakyReLU", "RNN"), (1,)),
    "_contrib_DeformableConvolution": (2, 3),
    "_contrib_ModulatedDeformableConvolution": (3, 4),
}


@dataclass(frozen=True)
class Weights:
    arrays: Mapping[str, Array]
    origin: str | None  # what errors call the file or the dict, if there is one
    absence: str = ""  # why there is none
    path: Path | None = None


def find_ports(symbol: SymbolFile, weights: Weights, request: Request, warn: Callable[[str], None]) -> list[Port]:
    shapes = {name: shape for name, shape in request.input_shapes.items() if name not in symbol.labels}
    dtypes = {name: dtype for name, dtype in request.input_dtypes.items() if name not in symbol.labels}
    for name in symbol.labels:
        if name in request.input_shapes or name in request.input_dtypes:
            warn(f"{name!r} is a label that only training reads, so it is not an input of the converted model")
    names = [name for name in symbol.variables if name not in weights.arrays or name in shapes]
    for name in names:
        if name in weights.arrays:
            warn(f"{name!r} is given a shape, so it is an input, and its value in {weights.origin} is not used")
    _check_weights(symbol, weights, [name for name in names if name not in shapes], len(names))
    given = check_input_shapes(shapes, names)
    check_input_shapes(dict.fromkeys(dtypes, ()), names)

    needs = find_needs(symbol.graph, weights.arrays)
    ports = []
    for name in names:
        annotations, need = symbol.variables[name], needs.get(name, Need())
        declared = _sizes(name, _declared_shape(name, annotations, symbol.numpy_shapes) or need.shape)
        dtype = dtypes.get(name) or _annotation(name, annotations, "__dtype__", DType) or need.dtype or FLOAT
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise ConversionError(f"input {name!r} cannot have the type {dtype}; give one such as float32 or int32")
        ports.append(Port(name, dtype, given.get(name, declared), declared=declared if name in given else None))
    if shapeless := [port.name for port in ports if port.sizes is None]:
        flags = " ".join(map(shape_flag, shapeless))
        raise ConversionError(
            f"MXNet's files do not give the shape of {listed(shapeless)}; add {flags} "
            f"(input_shapes in Python), where a name such as N in place of a size stays dynamic"
        )
    return ports


def _annotation(name: str, annotations: Mapping[str, str], key: str, kind: Any) -> Any:
    try:
        return read_attribute(annotations.get(key, "None"), kind)
    except ValueError as error:
        raise ConversionError(f"attribute {key}={annotations[key]!r:.60} of the variable {name!r} {error}") from error


def _declared_shape(name: str, annotations: Mapping[str, str], numpy_shapes: bool) -> list[int | None] | None:
    shape = _annotation(name, annotations, "__shape__", Ints)
    return shape and [size if size >= (0 if numpy_shapes else 1) else None for size in shape]


def _sizes(name: str, shape: Sequence[int | None] | None) -> Sizes | None:
    return None if shape is None else tuple(f"{name}_{axis}" if s is None else s for axis, s in enumerate(shape))


def _check_weights(symbol: SymbolFile, weights: Weights, unclaimed: Sequence[str], input_count: int) -> None:
    """A weight that is missing must not become an input. `unclaimed` have neither a value nor the caller's shape."""
    read_as_weights = _read_as_weights(symbol.graph)

    def is_weight(name: str) -> bool:
        annotations = symbol.variables[name]
        if "__init__" in annotations or {"__lr_mult__", "__shape__"} <= set(annotations):  # as Gluon marks them
            return True
        if {"__shape__", "__dtype__"} <= set(annotations) and weights.origin:  # declared in full, as an input is
            return False
        return name in read_as_weights or bool(_WEIGHT_NAME.fullmatch(name))

    missing = list(filter(is_weight, unclaimed))
    if weights.origin is None and (missing or (unclaimed and input_count > 1)):
        raise ConversionError(
            f"{weights.absence}, and the symbol has no value for {listed(missing or unclaimed)}; "
            f"name the weights with --params FILE, or give each input its --input-shape"
        )
    if not missing:
        return
    spare = [name for name in weights.arrays if name not in symbol.variables]
    if spare and len(spare) == len(weights.arrays) and any("." in name for name in spare):
        raise ConversionError(
            f"{weights.origin} was saved by Gluon's save_parameters: its names, such as {spare[0]!r}, match none of "
            f"the symbol's, such as {missing[0]!r}; load it into its network and save both files with export()"
        )
    similar = difflib.get_close_matches(missing[0], spare, 1)
    nearest = f" (it has {similar[0]!r})" if similar else ""
    noun = "weight" if len(missing) == 1 else "weights"
    raise ConversionError(
        f"{weights.origin} lacks the {noun} {listed(missing)}{nearest}; name the right "
        f"file with --params, or if a weight is fed at run time, make it an input with {shape_flag(missing[0])}"
    )


def _read_as_weights(graph: Graph[str]) -> set[str | None]:
    return {
        key
        for node in graph.nodes
        for position, key in enumerate(node.inputs)
        if position in _WEIGHT_POSITIONS.get(canonical(node.op), ())
    }
