"""What MXNet 1.9.1 can hold and run on a CPU."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from registry import Array, Unsupported
from translators.ir.graph import DOUBLE, FLOAT, INT, INT32, DType, Value, is_integer

MAX_RANK = 5
MOST_ELEMENTS = 2**31 - 1  # of one tensor, in the published builds
LARGEST_EXACT_SCALAR = 2**53  # attributes are read as doubles

# The position of each type is its code in both files.
STORED_TYPES = [np.dtype(name) for name in ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")]

# Operators whose outputs' shapes MXNet cannot infer.
UNPLANNED = {"_cond", "_contrib_boolean_mask", "_npi_unique", "_npx_nonzero", "_while_loop"}
# Operators that never write their result over an input.
NEVER_IN_PLACE = UNPLANNED | {"Concat", "broadcast_like", "gather_nd", "slice_like", "take"}

_RANK_LIMITS = {
    **dict.fromkeys(("_npi_where", "max", "mean", "min", "prod", "slice", "slice_like", "sum"), MAX_RANK),
    **dict.fromkeys(("_npi_bitwise_and", "_npi_bitwise_or", "_npi_bitwise_xor", "_npi_matmul"), MAX_RANK),
    **dict.fromkeys(("Concat", "transpose"), 6),
}
_SMALLEST_NORMAL = float(np.finfo(FLOAT).tiny)


def working_type(dtype: DType) -> DType:
    """The type in which a tensor is computed. Few operators take MXNet's narrow types, and comparisons give numbers."""
    if dtype.kind in "OSUc":
        raise Unsupported("it works on text or complex numbers, and MXNet holds only real ones")
    if is_integer(dtype):
        return INT32 if dtype.itemsize < 4 or dtype == INT32 else INT
    return DOUBLE if dtype == DOUBLE else FLOAT


def check_constant(array: Array) -> None:
    check_shape(array.shape)
    if array.dtype == np.uint64 and array.max() >= 2**63:
        raise Unsupported(f"it works on the integer {array.max()}, which MXNet's int64 cannot hold")


def check_shape(shape: Sequence[object]) -> None:
    if 0 in shape:
        raise Unsupported("it works on an empty tensor, and to MXNet a size of 0 means an unknown one")
    if (count := math.prod(dim for dim in shape if isinstance(dim, int))) > MOST_ELEMENTS:
        raise Unsupported(f"it works on a tensor of {count} elements, and MXNet holds up to {MOST_ELEMENTS}")


def check_operator(op: str, tensors: Sequence[Value], attributes: Mapping[str, Any]) -> None:
    """`tensors` are those of the ONNX node that the operator is part of."""
    shapes = [x.known_shape for x in tensors if x.known_shape is not None]
    limit = MAX_RANK if op.startswith("broadcast_") else _RANK_LIMITS.get(op)
    rank = max(map(len, shapes), default=0)
    if limit and rank > limit:
        raise Unsupported(f"it works on a tensor of rank {rank}, and MXNet's {op} takes up to {limit}")
    for shape in shapes:
        check_shape([dim for dim in shape if dim != 0])
    for name, value in attributes.items():
        if isinstance(value, float) and name != "scalar" and 0 < abs(value) < _SMALLEST_NORMAL:
            raise Unsupported(f"MXNet cannot read a number as small as {value} for {op}'s {name}")
