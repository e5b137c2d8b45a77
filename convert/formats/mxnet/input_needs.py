"""What a symbol's layers need of its inputs, found by working back from their weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from registry import Array
from translators.ir.graph import DType, Graph, Node
from translators.mxnet_to_onnx.aliases import canonical
from translators.mxnet_to_onnx.arithmetic import SAME_SHAPE, SCALAR_OPERATORS
from translators.mxnet_to_onnx.elementwise import UNARY
from translators.mxnet_to_onnx.training import COPIES

# Their first input has the shape of their output.
KEEP_SHAPE = {*UNARY, *SCALAR_OPERATORS, *COPIES, "Activation", "Cast", "Dropout", "LeakyReLU", "amp_cast", "clip"}
NORMALIZATIONS = {"BatchNorm", "GroupNorm", "InstanceNorm", "L2Normalization", "LRN", "LayerNorm"}

Shape = Sequence[int | None]  # None for a size that is free


@dataclass(frozen=True)
class Need:
    shape: Shape | None = None
    dtype: DType | None = None
    is_flattened: bool = False  # any shape with as many elements would do


def find_needs(graph: Graph[str], weights: Mapping[str, Array]) -> dict[str | None, Need]:
    needs: dict[str | None, Need] = {}
    for node in reversed(graph.nodes):
        if not node.inputs:
            continue
        need = _need(node, needs.get(node.outputs[0], Need()), weights)
        known = needs.get(node.inputs[0])
        if need.shape and (known is None or _detail(need) > _detail(known)):
            needs[node.inputs[0]] = need
    return needs


def _detail(need: Need) -> tuple[bool, int]:
    return not need.is_flattened, sum(size is not None for size in need.shape or ())


def _need(node: Node[str], after: Need, weights: Mapping[str, Array]) -> Need:
    """What is needed of the node's first input, given that `after` is needed of its output."""
    op, given = canonical(node.op), node.attributes
    weight = weights.get(node.inputs[1] or "") if len(node.inputs) > 1 else None
    if op in ("Cast", "amp_cast"):
        return replace(after, dtype=None)
    if op in NORMALIZATIONS and after.is_flattened:  # these mind the shape that is flattened
        return Need()
    if op in KEEP_SHAPE | NORMALIZATIONS or op in SAME_SHAPE:
        return after
    if op in ("broadcast_add", "broadcast_sub", "broadcast_mul", "broadcast_div"):
        return after if weight is not None and weight.ndim <= len(after.shape or ()) else Need()
    if op == "Flatten" and len(after.shape or ()) == 2:
        return replace(after, is_flattened=True)
    if op == "transpose" and after.shape and sorted(given.get("axes") or ()) == list(range(len(after.shape))):
        return Need([after.shape[given["axes"].index(axis)] for axis in range(len(after.shape))], after.dtype)
    if op == "Pad" and after.shape and not after.is_flattened:
        return Need([*after.shape[:2], *[None] * (len(after.shape) - 2)], after.dtype)
    if op == "Pooling" and given.get("kernel") and not given.get("global_pool"):
        return Need([None] * (len(given["kernel"]) + 2), after.dtype)
    if op == "RNN":
        return Need([None] * 3)
    if weight is None or weight.ndim < 2:
        return Need()
    if op == "FullyConnected" and given.get("flatten", True):
        return Need([None, weight.shape[1]], weight.dtype, is_flattened=True)
    if op in ("Convolution", "Deconvolution"):
        is_last = (given.get("layout") or "").endswith("C")
        free = [None] * (weight.ndim - 2)
        grouped = weight.shape[-1 if is_last else 1] * given.get("num_group", 1)
        channels = grouped if op == "Convolution" else weight.shape[0]
        return Need([None, *free, channels] if is_last else [None, channels, *free], weight.dtype)
    return Need()
