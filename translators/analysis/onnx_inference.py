"""ONNX's own inference of one node. Models repeat their layers, so the answers are remembered."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from registry import Invalid, Unsupported
from translators.analysis.schema import ELEMENTWISE
from translators.ir.dims import Shape, Symbol, unknown
from translators.ir.graph import DType, Value, is_integer

# A type, and a shape in which symbols are named by their order in the node's inputs. None is an unnamed size.
Typed = tuple[DType, tuple[int | str | None, ...] | None]

# No input of these says anything of a size, so layers that differ only in their weights are one question.
SHAPES_SUFFICE = ELEMENTWISE | {
    *("BatchNormalization", "Concat", "Conv", "ConvTranspose", "DequantizeLinear", "Gather", "Gemm"),
    *("InstanceNormalization", "LayerNormalization", "MatMul", "QuantizeLinear"),
}
_MOST_SIZES = 1 << 16
_MOST_SCALES = 16


def ask_onnx(proto: onnx.NodeProto, opset: int, inputs: Sequence[Value | None]) -> list[tuple[DType, Shape | None]]:
    """The type and shape of each output."""
    names: dict[Symbol, str] = {}

    def typed(x: Value) -> Typed:
        if x.known_shape is None:
            return x.dtype, None
        return x.dtype, tuple([d if isinstance(d, int) else names.setdefault(d, str(len(names))) for d in x.shape])

    # This runs for every node, and a tuple is made more quickly from a list than from a generator.
    types = tuple([None if x is None else typed(x) for x in inputs])
    data = () if proto.op_type in SHAPES_SUFFICE else tuple([_possible_sizes(x) for x in inputs])
    try:
        answers = _answer(proto.SerializeToString(), opset, types, data)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        described = ", ".join(f"{x.dtype}{list(x.known_shape or ())}" for x in inputs if x)
        raise Invalid(f"{proto.op_type}({described}) is not valid: {' '.join(str(error).split())}") from error
    symbols: dict[str | None, Symbol] = {name: symbol for symbol, name in names.items()}
    results: list[tuple[DType, Shape | None]] = []
    for dtype, dims in answers:
        if dims is None:
            results.append((dtype, None))
        else:
            shape = [dim if isinstance(dim, int) else symbols.get(dim) or unknown() for dim in dims]
            results.append((dtype, tuple(shape)))
    return results


def _possible_sizes(x: Value | None) -> bytes | None:
    """The bytes of a constant that inference may read, as it could hold sizes, axes or scales."""
    if x is None or x.const is None or x.const.ndim > 1 or x.dtype.kind in "OSU":
        return None
    most = _MOST_SIZES if is_integer(x.dtype) else _MOST_SCALES
    return x.const.tobytes() if x.const.size <= most else None


@lru_cache(maxsize=4096)
def _answer(node: bytes, opset: int, inputs: Sequence[Typed | None], data: Sequence[bytes | None]) -> list[Typed]:
    proto = onnx.NodeProto.FromString(node)
    given = {name: typed for name, typed in zip(proto.input, inputs, strict=True) if typed}
    types = {}
    for name, (dtype, dims) in given.items():
        if any(isinstance(size, int) and size >= 2**63 for size in dims or ()):
            raise Invalid("a size is 2**63 or more")
        types[name] = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), dims)
    tensors = {}
    for name, raw in zip(proto.input, data, strict=False):
        if raw is not None:
            dtype, dims = given[name]
            vector = np.frombuffer(raw, dtype)
            tensors[name] = numpy_helper.from_array(vector if dims else vector.reshape(()))
    schema, imports = defs.get_schema(proto.op_type, opset), [helper.make_opsetid("", opset)]
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, tensors, opset_imports=imports)
    except ValueError as error:  # an attribute such as `dtype` names no type
        raise Invalid(f"{proto.op_type} is not valid: {error}") from error
    answers: list[Typed] = []
    for name in proto.output:
        tensor = found[name].tensor_type if name in found else None
        if tensor is None or not tensor.elem_type:
            raise Unsupported("its output is not a tensor of a known type")
        dims = tuple(d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim)
        answers.append((helper.tensor_dtype_to_np_dtype(tensor.elem_type), dims if tensor.HasField("shape") else None))
    return answers
