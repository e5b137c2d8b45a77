"""Which constants of an ML Program are stored packed: those that arrive so, and those that the options compress."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from convert.formats.coreml.mil.constexpr import BLOCKS_IOS, FIRST_IOS, Spelling, first_ios, spell
from convert.hub.compression.growth import note_stored, packed_weights
from convert.hub.compression.plan import Plan, Scheme
from convert.hub.compression.qdq import has_quantized_activations
from convert.hub.compression.quantizers import Fit
from convert.hub.model import FEWEST_COMPRESSED, Imported
from registry import Array, ConversionError
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.mil_limits import DATA_ARGUMENTS, QUANTIZE_SINCE
from translators.ir.graph import FLOAT, INT32, DType, Graph, Node, Value, is_integer, present
from translators.ir.packed import PackedWeight, packed_form
from translators.ir.packing import from_codes
from translators.ir.parallel import in_parallel

_WEIGHTS = {
    **dict.fromkeys(("conv", "conv_transpose", "linear"), ("weight",)),
    **dict.fromkeys(("gru", "lstm", "rnn"), ("weight_ih", "weight_hh", "weight_ih_back", "weight_hh_back")),
    "matmul": ("x", "y"),
    "gather": ("x",),
}
# Other arguments may be read as the model is compiled, when only a plain constant has a value.
_MAY_BE_PACKED = {*DATA_ARGUMENTS, "bias", "query", "key", "attn_mask"}


def first_ios_of(scheme: Scheme) -> int:
    if scheme.is_palette and scheme.bits in (5, 7):
        raise ConversionError("a .mlpackage takes palettes of 1, 2, 3, 4, 6 or 8 bits")
    newer_width = 3 if scheme.is_palette else 4
    return BLOCKS_IOS if scheme.bits == newer_width else FIRST_IOS


def ios_for_compression(models: Sequence[Imported], precision: DType) -> tuple[int, str, str]:
    """The first version that keeps what is compressed in these models, what needs it, and what happens without."""
    if any(first_ios(weight) == BLOCKS_IOS for model in models for weight in packed_weights(model.graph)):
        return BLOCKS_IOS, "the form of its compressed weights", "they are expanded"
    # The Neural Engine runs no float32, so there the ops would gain nothing.
    if precision != FLOAT and any(has_quantized_activations(model.graph) for model in models):
        return QUANTIZE_SINCE, "ops that quantize its activations", "float ops round them"
    return 0, "", ""


def compress(g: MilBuilder, graph: Graph[Value], plan: Plan, keeps: Callable[[Node[Value]], bool]) -> None:
    """`keeps` says which nodes' weights are not compressed further."""
    if g.ios >= FIRST_IOS:
        for part in [graph, *(inner for node in graph.all_nodes() for inner in node.subgraphs)]:
            part.nodes = [step for node in part.nodes for step in _with_float_table(g, node)]
    uses = list(_uses(graph, plan, keeps))
    first_uses: dict[tuple[Value, bool], _Use] = {}
    for use in uses:
        first_uses.setdefault(use.key, use)
    all_forms = in_parallel(partial(_forms, g.ios, plan), first_uses.values(), is_light=lambda use: not use.is_fitted)
    made: dict[tuple[Value, bool], list[Node[Value]]] = {}
    for use, forms in zip(first_uses.values(), all_forms, strict=True):
        spelling = _stored(g, plan, use, forms)
        made[use.key] = spelling.nodes(use.x, use.node.origin) if spelling else []
    for use in uses:
        if made[use.key]:
            use.node.inputs[use.position] = made[use.key][-1].outputs[0]
    graph.nodes[:0] = [op for ops in made.values() for op in ops]


class _Use(NamedTuple):
    """A constant that may be stored packed, as one input of an op."""

    node: Node[Value]
    position: int
    x: Value
    array: Array
    is_fitted: bool  # to the scheme that the options ask for

    @property
    def key(self) -> tuple[Value, bool]:
        return self.x, self.is_fitted


class _Forms(NamedTuple):
    """The ways in which a constant could be stored."""

    packed: PackedWeight | None  # as it arrived
    own: Spelling | None  # the ops that store it so
    fit: Fit | None  # as the scheme has it


def _uses(graph: Graph[Value], plan: Plan, keeps: Callable[[Node[Value]], bool]) -> Iterator[_Use]:
    for node in graph.all_nodes():
        for position, (name, x) in enumerate(zip(node.input_names or (), present(node.inputs), strict=True)):
            if x.const is None or x.dtype.kind != "f" or x.const.size < FEWEST_COMPRESSED:
                continue
            is_weight = name in _WEIGHTS.get(node.op, ()) and x.rank > 1
            if is_weight or (name in _MAY_BE_PACKED and isinstance(x.const, PackedWeight)):
                is_fitted = is_weight and not keeps(node) and plan.scheme is not None
                yield _Use(node, position, x, x.const, is_fitted)
            elif isinstance(x.const, PackedWeight):
                note_stored(x.const, x.const.size * x.dtype.itemsize, "Core ML needs them as plain numbers")


def _is_widened(packed: PackedWeight, plan: Plan) -> bool:
    return packed.is_only_narrow and plan.widens_float16


def _forms(ios: int, plan: Plan, use: _Use) -> _Forms:
    """Changes nothing, as two threads run it."""
    node, _, x, array, is_fitted = use
    packed = packed_form(array)
    if packed is None and (array.dtype == np.float16 or (is_integer(array.dtype) and array.dtype.itemsize == 1)):
        packed = from_codes(array, FLOAT)
    own = None if packed is None or _is_widened(packed, plan) else spell(packed, x.dtype, ios)
    is_held = own is not None and packed is not None and ios >= first_ios(packed)
    fit = plan.fit(array, node, x.dtype, _channel_axis(node, x), is_held=is_held) if is_fitted else None
    return _Forms(packed, own, fit)


def _stored(g: MilBuilder, plan: Plan, use: _Use, forms: _Forms) -> Spelling | None:
    """Returns the ops that store the constant, or None if it is stored as plain numbers."""
    node, x = use.node, use.x
    packed, own, fit = forms
    plain_bytes = use.array.size * x.dtype.itemsize
    if fit and (spelling := spell(fit.weight, x.dtype, g.ios)):
        plan.count(node, plain_bytes - spelling.stored_bytes, fit.error, fit.magnitude)
        if packed is not None:
            note_stored(packed, 0, "")
        return spelling
    if packed is not None:
        stored_bytes = own.stored_bytes if own else plain_bytes
        note_stored(packed, 0 if _is_widened(packed, plan) else stored_bytes, _cause(packed, g.ios))
        if own and not packed.is_only_narrow:
            plan.count(node, plain_bytes - stored_bytes)
    return own


def _cause(weight: PackedWeight, ios: int) -> str:
    if ios < (needed := first_ios(weight)):
        return f"iOS {ios} lacks their form, and --min-ios {needed} has it"
    return "an ML Program has no form as small that is known to run on every compute unit"


def _with_float_table(g: MilBuilder, node: Node[Value]) -> list[Node[Value]]:
    """A table of 8-bit integers would be stored as int32. As floats it can be compressed."""
    table = node.inputs[list(node.input_names or ()).index("x")] if node.op == "gather" else None
    if table is None or table.const is None or table.dtype != INT32 or table.rank < 2:
        return [node]
    if table.const.dtype.itemsize > 1 or table.const.size < FEWEST_COMPRESSED:
        return [node]
    (result,) = present(node.outputs)
    node.inputs[node.inputs.index(table)] = g.cast(table, g.precision)
    rows = g.variable(g.precision, result.shape)
    node.outputs = [rows]
    cast = Node("cast", [rows, Value(np.dtype(object), (), np.array("int32", object))], [result], {}, node.origin)
    cast.input_names = ["x", "dtype"]
    return [node, cast]


def _channel_axis(node: Node[Value], x: Value) -> int:
    """The axis along which the op's outputs lie, so that each has a scale of its own."""
    arguments = dict(zip(node.input_names or (), present(node.inputs), strict=True))
    if node.op == "matmul":
        name = "y" if arguments["y"] is x else "x"
        is_transposed = bool(arguments[f"transpose_{name}"].const)
        outputs_are_rows = is_transposed if name == "y" else not is_transposed
        return x.rank - 2 if outputs_are_rows else x.rank - 1
    return 1 if node.op == "conv_transpose" else 0
