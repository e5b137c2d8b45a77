"""The rules that find each reported form in a stage."""

import math
from collections.abc import Callable, Container, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from convert.formats.coreml.device import reports
from convert.formats.coreml.device.ranges import SELECTING, unshaped, value_range
from convert.formats.coreml.device.reports import Report
from convert.formats.coreml.device.stage import Stage, argument, setting, trusting
from registry import Array
from translators.analysis.windows import Window
from translators.builders.coreml.device_limits import LARGEST_FUSED_HEAD
from translators.builders.coreml.nn_limits import LARGEST_EXACT_INTEGER, LARGEST_SAFE_DIMENSION, MAX_RANK
from translators.ir.graph import HALF, INT32, Node, Value, present
from translators.ir.lineage import reads

if TYPE_CHECKING:  # every conversion looks for risks, and few find any
    from convert.hub.device_review import DeviceRisk

Test = Callable[[Node[Value], Stage], object]

_LARGEST_HALF = float(np.finfo(np.float16).max)
_LARGEST_SOFTPLUS_INPUT = 10.4
_LEAST_OPEN_BOUND = 2**30  # from here on, an integer stands for the end of an axis
_MASK_CARRIERS = SELECTING | {"add", "concat", "fill", "maximum", "minimum", "mul", "select", "sub"}
_SUMS = {"add", "cast", "cumsum", "reduce_mean", "reduce_sum"}

# By whether the stage is a program, and by op.
_RULES: dict[tuple[bool, str], list[tuple[Report, Test]]] = {}


def find_risks(stage: Stage, only_without_twin: bool = False) -> Iterator["DeviceRisk"]:
    if stage.is_program and not only_without_twin:
        yield from (_risk(report, "input", name) for name, report in _risky_inputs(stage))
    for node in stage.graph.all_nodes():
        for report, test in _RULES.get((stage.is_program, node.op), ()):
            if only_without_twin and report.twin:
                continue
            with trusting(node):
                is_found = _has_shapes(node, stage) and test(node, stage)
            if is_found:
                yield _risk(report, *node.origin)


def _risk(report: Report, operator: str, node: str) -> "DeviceRisk":
    from convert.hub.device_review import DeviceRisk

    details = report.observed, report.way_out, report.confidence, report.source
    return DeviceRisk(report.id, operator, node, *details, is_mendable=bool(report.twin))


def _has_shapes(node: Node[Value], stage: Stage) -> bool:
    """The rules for programs rely on declared ranks, which a damaged file may lack."""
    tensors = present([*node.inputs, *node.outputs])
    return not stage.is_program or (bool(node.outputs) and all(x.known_shape is not None for x in tensors))


def _risky_inputs(stage: Stage) -> Iterator[tuple[str, Report]]:
    read = {*stage.graph.outputs, *(x for node in stage.graph.nodes for x in reads(node))}
    yield from ((x.name, reports.UNUSED_INPUT) for x in stage.graph.inputs if x not in read)
    for port in stage.inputs:
        if any(low == 0 for low, _ in port.bounds.values()):
            yield port.name, reports.ZERO_LOWER_BOUND


def _rule(report: Report, ops: str = "", layers: str = "") -> Callable[[Test], Test]:
    """`ops` are a program's and `layers` a network's, with spaces between them."""

    def register(test: Test) -> Test:
        for is_program, names in ((True, ops), (False, layers)):
            for name in names.split():
                _RULES.setdefault((is_program, name), []).append((report, test))
        return test

    return register


def _is_half(node: Node[Value]) -> bool:
    return any(y.dtype == HALF for y in present(node.outputs))


def _shape(node: Node[Value], name: str) -> tuple[Any, ...]:
    x = argument(node, name)
    if x is None or x.known_shape is None:
        return ()
    return x.known_shape


def _pads(node: Node[Value]) -> list[int]:
    return setting(node, "pad", []) if setting(node, "pad_type") == "custom" else []


def _ops_before(x: Value | None, through: Container[str]) -> Iterator[Node[Value]]:
    """The op that makes `x`, and those that lead to it through ops of these types."""
    waiting = [x]
    seen: set[Node[Value]] = set()
    while waiting:
        y = waiting.pop()
        if y is None or y.producer is None or y.producer in seen:
            continue
        node = y.producer
        seen.add(node)
        yield node
        if node.op in through:
            waiting += node.inputs


@_rule(reports.AVERAGE_OVERHANG, "avg_pool")
def _counts_an_overhang(node: Node[Value], _: Stage) -> bool:
    if not setting(node, "ceil_mode") or setting(node, "exclude_padding_from_average"):
        return False
    pads, sizes = _pads(node), _shape(node, "x")[2:]
    window = Window.of(setting(node, "kernel_sizes"), setting(node, "strides"), pads=pads[::2] + pads[1::2])
    counts = present(node.outputs)[0].shape[2:]
    axes = zip(sizes, counts, window.kernel, window.strides, window.before, window.after, strict=False)
    for size, count, span, stride, before, after in axes:
        if isinstance(size, int) and isinstance(count, int):
            if (count - 1) * stride + span > before + size + after:
                return True
        elif stride > 1:  # some size at run time leaves an overhang
            return True
    return False


@_rule(reports.UNEQUAL_PADS, "conv_transpose")
def _has_unequal_pads(node: Node[Value], _: Stage) -> bool:
    return _pads(node)[::2] != _pads(node)[1::2]


@_rule(reports.SOFTPLUS, "softplus", "softplus")
def _may_get_large_inputs(node: Node[Value], _: Stage) -> bool:
    return _is_half(node) and value_range(argument(node, "x"))[1] > _LARGEST_SOFTPLUS_INPUT


@_rule(reports.LOG_SUM_EXP, "reduce_log_sum_exp", "reduce_log_sum_exp")
def _sum_may_overflow(node: Node[Value], _: Stage) -> bool:
    largest = np.finfo(np.float16 if _is_half(node) else np.float32).max
    return value_range(argument(node, "x"))[1] > math.log(float(largest) / LARGEST_SAFE_DIMENSION)


@_rule(reports.LOG_OF_EXP, "log reduce_log_sum")
def _follows_a_large_exp(node: Node[Value], _: Stage) -> bool:
    terms = (op for op in _ops_before(argument(node, "x"), _SUMS) if op.op == "exp" and _is_half(op))
    return any(value_range(argument(exp, "x"))[1] > math.log(_LARGEST_HALF) for exp in terms)


@_rule(reports.LOG_OF_SOFTMAX, "log")
def _follows_a_softmax(node: Node[Value], _: Stage) -> bool:
    x = unshaped(argument(node, "x"))
    return x is not None and x.producer is not None and x.producer.op == "softmax" and x.dtype == HALF


@_rule(reports.MASK_OVERFLOW, "softmax scaled_dot_product_attention", "softmax")
def _has_an_overflowing_mask(node: Node[Value], _: Stage) -> bool:
    scores = argument(node, "x" if node.op == "softmax" else "attn_mask")
    if not _is_half(node) or value_range(scores)[0] >= -_LARGEST_HALF:
        return False
    carriers = (op for op in _ops_before(scores, _MASK_CARRIERS) if op.op in _MASK_CARRIERS)
    return any(
        _overflows(x.const, op.op == "mul") for op in carriers for x in present(op.inputs) if x.const is not None
    )


def _overflows(constant: Array, is_factor: bool) -> bool:
    """A table that leaves each row an entry, as a causal one does, is harmless unless it is a factor."""
    if constant.dtype.kind != "f" or constant.dtype == HALF or not constant.size:
        return False
    values = np.atleast_1d(constant)
    too_low = np.isfinite(values) & (values < -_LARGEST_HALF)
    return bool(too_low.any() if is_factor else too_low.all(axis=-1).any())


@_rule(reports.BASE_OF_TWO, "pow")
def _has_a_base_of_two(node: Node[Value], _: Stage) -> bool:
    base = argument(node, "x")
    return base is not None and base.const is not None and base.dtype.kind == "f" and value_range(base) == (2, 2)


@_rule(reports.COMPUTED_POINTS, "gather_nd")
def _has_computed_indices(node: Node[Value], _: Stage) -> bool:
    return setting(node, "indices") is None


@_rule(reports.BATCH_NORM_RANK, "batch_norm")
def _has_five_axes(node: Node[Value], _: Stage) -> bool:
    return len(_shape(node, "x")) == MAX_RANK


@_rule(reports.SCALAR_INDEX, "gather")
def _has_a_scalar_index_into_five_axes(node: Node[Value], _: Stage) -> bool:
    return len(_shape(node, "x")) == MAX_RANK and not _shape(node, "indices")


@_rule(reports.TOPK_LOWER_BOUND, "topk")
def _may_have_fewer_than_k(node: Node[Value], stage: Stage) -> bool:
    x, k, axis = argument(node, "x"), setting(node, "k"), setting(node, "axis", -1)
    if x is None or k is None or isinstance(x.shape[x.axis(axis)], int):
        return False
    smallest = stage.smallest_shapes.get(x.name)
    return smallest is not None and smallest[axis] < k


@_rule(reports.FUSED_ATTENTION, "scaled_dot_product_attention")
def _has_large_heads(node: Node[Value], _: Stage) -> bool:
    queries, width = (1, 1, *_shape(node, "query"))[-2:]
    return _is_half(node) and queries != 1 and isinstance(width, int) and width > LARGEST_FUSED_HEAD


@_rule(reports.GRU, "gru", "gru")
def _is_a_risky_gru(node: Node[Value], stage: Stage) -> bool:
    """The layer is [sequence, batch, ...], and has been right for a batch of 1."""
    return stage.is_program or (len(shape := _shape(node, "x")) == MAX_RANK and shape[1] != 1)


@_rule(reports.INTEGER_LINEAR, "linear")
def _is_on_integers(node: Node[Value], _: Stage) -> bool:
    return present(node.outputs)[0].dtype == INT32


@_rule(reports.NEGATIVE_START, "slice_by_index slice_by_size")
def _starts_before_a_single_row(node: Node[Value], _: Stage) -> bool:
    sizes = _shape(node, "x")
    axes = zip(sizes, setting(node, "begin", []), setting(node, "begin_mask", [False] * len(sizes)), strict=False)
    return any(size == 1 and start < 0 and not is_open for size, start, is_open in axes)


@_rule(reports.COMPUTED_TILING, "tile")
def _has_computed_counts(node: Node[Value], stage: Stage) -> bool:
    return argument(node, "reps") in stage.varying


@_rule(reports.LOW_BITS, "abs select")
def _is_given_large_integers(node: Node[Value], _: Stage) -> bool:
    ends = (end for x in present(node.inputs) if x.dtype == INT32 for end in value_range(x, depth=3))
    return any(LARGEST_EXACT_INTEGER < abs(end) < _LEAST_OPEN_BOUND for end in ends)


@_rule(reports.ODD_CONVOLUTION, "conv")
def _has_a_reported_geometry(node: Node[Value], _: Stage) -> bool:
    kernel, strides = _shape(node, "weight")[2:], setting(node, "strides")
    if strides == [8]:
        return setting(node, "groups", 1) > 1 and setting(node, "dilations", [1]) != [1]
    return (kernel, strides, _pads(node)) == ((3, 2), [2, 2], [1] * 4)


@_rule(reports.COMPUTED_KERNEL, "conv", "convolution")
def _has_computed_weights(node: Node[Value], stage: Stage) -> bool:
    if not stage.is_program:
        return len(node.inputs) > 1
    weight = argument(node, "weight")
    return weight is not None and weight.const is None and weight in stage.varying


@_rule(reports.NESTED_LOOPS, layers="loop")
def _holds_a_loop(node: Node[Value], _: Stage) -> bool:
    return any(inner.op == "loop" for body in node.subgraphs for inner in body.all_nodes())
