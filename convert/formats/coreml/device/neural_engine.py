"""An estimate of the work that can stay on the Neural Engine. Core ML's own rules for that are not published."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from convert.formats.coreml.device.stage import Shapes, Stage, argument, setting, trusting
from convert.hub.device_review import Departure, NeuralEngineEstimate
from translators.builders.coreml.device_limits import ENGINE_LONGEST_SIDE, ENGINE_MOST_BYTES, ENGINE_MOST_CHANNELS
from translators.builders.coreml.nn_limits import MAX_RANK
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, INT32, Node, Value, present

Cause = tuple[str, str]  # a reason, and its explanation

_BASIS = "This is an estimate from published reports, not a measurement. Xcode's performance report shows the truth."
_OTHER_STAGES = "Only networks and programs are counted. Most of a pipeline's other stages run on the CPU."
_MOST_OPS_ON_THE_CPU = 2

_NO_WORK = ("classify", "identity", "read_state", "write_state")
_CONTROL = "the CPU runs branches and loops"
_BY_VALUE = "it sorts or selects by value"
_RECURRENT = "recurrent layers are thought to run elsewhere"
_PROGRAM_OPS = {
    **dict.fromkeys(("argsort", "non_maximum_suppression", "non_zero", "topk"), _BY_VALUE),
    **dict.fromkeys(("cond", "while_loop"), _CONTROL),
    **dict.fromkeys(("gru", "lstm", "rnn"), _RECURRENT),
}
_LAYERS = {
    **dict.fromkeys(("argSort", "NonMaximumSuppression", "topK", "whereNonZero"), _BY_VALUE),
    **dict.fromkeys(("branch", "loop"), _CONTROL),
    **dict.fromkeys(("biDirectionalLSTM", "gru", "simpleRecurrent", "uniDirectionalLSTM"), _RECURRENT),
}


def estimate(stages: Sequence[Stage], size: int, has_other_stages: bool = False) -> NeuralEngineEstimate | None:
    """`size` is the model's, in bytes."""
    rows = [row for stage in stages for row in _rows(stage)]
    if not (total := sum(work for _, work, _ in rows)):
        return None
    shares: Counter[tuple[str, str, str]] = Counter()
    nodes: dict[tuple[str, str, str], list[str]] = {}
    for (operator, name), work, cause in rows:
        if cause:
            reason, explanation = cause
            key = reason, operator, explanation
            shares[key] += work
            nodes.setdefault(key, []).append(name)
    leaving = tuple(Departure(*key, work / total, tuple(nodes[key])) for key, work in shares.most_common())
    staying = [work for _, work, cause in rows if not cause]
    notes = (_BASIS, *_caveats(stages, len(rows), size))
    if has_other_stages:
        notes += (_OTHER_STAGES,)
    return NeuralEngineEstimate(sum(staying) / total, len(rows), len(staying), leaving, notes)


def _caveats(stages: Sequence[Stage], ops: int, size: int) -> Iterator[str]:
    if ops <= _MOST_OPS_ON_THE_CPU:
        yield "Graphs of one or two ops have been seen to stay on the CPU."
    if size >= ENGINE_MOST_BYTES:
        yield "A model of 1.9 GB has been seen to leave the Neural Engine as a whole, without a message."
    if any(not port.listed for stage in stages for port in stage.flexible_inputs):
        yield "With ranges of sizes, an app can keep more there by hinting that reshaping is infrequent (iOS 17.4)."


def _rows(stage: Stage) -> Iterator[tuple[tuple[str, str], int, Cause | None]]:
    """For each op: its type and name, its work, and why it leaves."""
    shapes = stage.default_shapes
    inner = {node for outer in stage.graph.nodes for body in outer.subgraphs for node in body.all_nodes()}
    ports = {*stage.graph.inputs, *stage.graph.outputs}
    attentions = sum(node.op == "scaled_dot_product_attention" for node in stage.graph.all_nodes())
    for node in stage.graph.all_nodes():
        is_at_a_port = node.op == "cast" and not ports.isdisjoint([*node.inputs, *node.outputs])
        if is_at_a_port or node.op in _NO_WORK or stage.varying.isdisjoint(node.outputs):
            continue
        tensors = [x for x in present([*node.inputs, *node.outputs]) if x in stage.varying]
        sizes = [_sizes(x, shapes) for x in tensors]
        cause = _float32(tensors) or _rank(node, sizes) or _size(sizes) or _op(node, tensors, stage, attentions)
        if cause is None:
            cause = ("op", _CONTROL) if node in inner else _dynamic_shape(node, tensors, stage)
        with trusting(node):
            work = 1 if node.subgraphs else max(_products(node, shapes), *map(math.prod, sizes))
        yield node.origin, work, cause


def _sizes(x: Value | None, shapes: Shapes) -> list[int]:
    """Returns the tensor's sizes at the inputs' default shapes. A size that is still unknown counts as 1."""
    known = () if x is None else shapes.get(x.name) or x.known_shape or ()
    return [size if isinstance(size, int) else 1 for size in known]


def _products(node: Node[Value], shapes: Shapes) -> int:
    result = _sizes(present(node.outputs)[0], shapes)
    return math.prod(result) * _terms(node, result, shapes)


def _terms(node: Node[Value], result: list[int], shapes: Shapes) -> int:
    """How many products go into each element of the result, on average."""

    def sizes(name: str) -> list[int]:
        """Two leading 1s let any argument be indexed from the end. Its own second axis is then at 3."""
        return [1, 1, *_sizes(argument(node, name), shapes)]

    given = node.attributes
    if node.op in ("conv", "linear"):
        return math.prod(sizes("weight")[3:])
    if node.op == "conv_transpose":
        return math.prod(sizes("x")) * math.prod(sizes("weight")[3:]) // max(math.prod(result), 1)
    if node.op in ("matmul", "batchedMatmul"):
        return sizes("x")[-2 if setting(node, "transpose_x") or given.get("transposeA") else -1]
    if node.op == "scaled_dot_product_attention":
        return 2 * sizes("key")[-2]
    if node.op in ("gru", "lstm", "rnn"):
        return sum(math.prod(sizes(name)) for name in ("weight_ih", "weight_hh")) // max(sizes("weight_hh")[-1], 1)
    if node.op == "convolution":
        terms = given.get("kernelChannels", 1) * math.prod(given.get("kernelSize", [3, 3]))
        spread = given.get("nGroups", 1) * math.prod(given.get("stride", [])) if given.get("isDeconvolution") else 1
        return terms // max(spread, 1)
    if node.op == "convolution3d":
        kernel = math.prod(given.get(f"kernel{axis}", 1) for axis in ("Depth", "Height", "Width"))
        return given.get("inputChannels", 1) // given.get("nGroups", 1) * kernel
    if "outputVectorSize" in given:
        gates = {"gru": 3, "simpleRecurrent": 1}.get(node.op, 4)
        return gates * (given.get("inputVectorSize", 0) + given["outputVectorSize"])
    return given.get("inputChannels", 1) if node.op == "innerProduct" else 1


def _float32(tensors: Sequence[Value]) -> Cause | None:
    is_wide = any(x.dtype == FLOAT for x in tensors)
    return ("float32", "it computes in float32, which the Neural Engine never does") if is_wide else None


def _rank(node: Node[Value], shapes: Sequence[list[int]]) -> Cause | None:
    rank = max(map(len, shapes))
    indices = argument(node, "indices")
    if rank > MAX_RANK:
        return "rank", f"it works on more than {MAX_RANK} axes"
    takes_one_index = node.op == "gather" and indices is not None and indices.known_shape == ()
    if rank == MAX_RANK and (node.op == "batch_norm" or takes_one_index):
        return "rank", f"at rank {MAX_RANK} it has failed off the CPU"
    return None


def _size(shapes: Sequence[list[int]]) -> Cause | None:
    for sizes in shapes:
        sides = 3 if len(sizes) == MAX_RANK else 2
        if max(sizes[-sides:], default=0) > ENGINE_LONGEST_SIDE:
            return "size", f"a height, width or depth is above {ENGINE_LONGEST_SIDE}"
        if max(sizes, default=0) > ENGINE_MOST_CHANNELS:
            return "size", f"a batch or a count of channels is above {ENGINE_MOST_CHANNELS}"
    return None


def _op(node: Node[Value], tensors: Sequence[Value], stage: Stage, attentions: int) -> Cause | None:
    kind = node.op if stage.is_program else node.origin[0]
    if explanation := (_PROGRAM_OPS if stage.is_program else _LAYERS).get(kind):
        return "op", explanation
    if kind.startswith("custom"):
        return "op", "the app's own code computes it"
    if not stage.is_program and ("Broadcastable" in kind or kind.endswith("ND") or kind.startswith("gather")):
        return "op", "broadcasting, N-D and gather layers are thought to run elsewhere"
    if kind == "scaled_dot_product_attention" and attentions > 1:
        return "op", "two of these in one function have pushed a model off the Neural Engine"
    if kind == "conv" and argument(node, "weight") in tensors:
        return "op", "its weights are computed at run time"
    if not kind.startswith("slice_") and any(x.dtype == INT32 for x in tensors):
        return "op", "it works on int32 indices or sizes"
    return None


def _dynamic_shape(node: Node[Value], tensors: Sequence[Value], stage: Stage) -> Cause | None:
    if all(is_static(x.known_shape or ()) for x in tensors):
        return None
    if not stage.flexible_inputs:
        return "dynamic shape", "its sizes depend on the data"
    if not all(port.listed for port in stage.flexible_inputs):
        return "dynamic shape", "its sizes follow a range; fix them or list them with --input-shape"
    return ("dynamic shape", "with listed shapes it has left the Neural Engine") if node.op == "layer_norm" else None
