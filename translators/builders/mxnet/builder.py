"""The MXNet builder."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from registry import Array, Unsupported
from translators.builders.base import Builder
from translators.builders.mxnet.limits import NEVER_IN_PLACE, UNPLANNED, check_constant, check_operator, working_type
from translators.builders.mxnet.operators import MxnetOperators
from translators.ir.dims import Shape, Symbol
from translators.ir.graph import FLOAT, INT, DType, Graph, Node, Value, present

Operand = Value | Array


class Entry(Value):
    """A tensor of the MXNet graph. A weight's `const` keeps the source's own array and type until it is written."""

    is_auxiliary = False  # a weight that MXNet keeps apart from the arguments
    is_unplanned = False  # MXNet finds its shape only as it runs


class MxnetBuilder(Builder, MxnetOperators):
    """`g.softmax(x, axis=1)` emits that operator, with MXNet's own names for its attributes.

    Translators receive the ONNX graph's values, with their types and shapes. The builder knows each one's entry, which
    has the value's working type, and the shape [1] for a scalar. An operator gives the type of its `dtype` attribute or
    of its first input, unless `gives` says otherwise. What a translator returns is cast to the type that ONNX gives it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.witnesses: ChainMap[Symbol, tuple[Entry, int]] = ChainMap()  # a tensor and an axis that have that size
        self._entries: dict[Value, Value] = {}
        self._weights: dict[Hashable, Entry] = {}

    def op(self, op: str, /, *inputs: Operand, gives: DType | None = None, **attributes: Any) -> Entry:
        entries = [self.entry(x) for x in inputs]
        if gives is None:
            gives = attributes["dtype"] if "dtype" in attributes else entries[0].dtype
        return self.multi(op, [gives], *entries, **attributes)[0]

    def multi(self, op: str, dtypes: Sequence[DType], /, *inputs: Operand, **attributes: Any) -> list[Entry]:
        settings = {name: value for name, value in attributes.items() if value is not None}
        onnx_tensors = present([*self.node.inputs, *self.node.outputs]) if self.node else []
        check_operator(op, onnx_tensors, settings)
        entries = [self.entry(x) for x in inputs]
        outputs = [Entry(dtype, None) for dtype in dtypes]
        unplanned = next((x for x in entries if x.is_unplanned), None)
        if unplanned and op not in NEVER_IN_PLACE and not self.is_in_subgraph:
            entries = [self._unplanned(x, unplanned) for x in entries]
        node = Node[Value](op, [*entries], [*outputs], settings, self.origin)
        for output in outputs:
            output.producer = node
            output.is_unplanned = unplanned is not None or op in UNPLANNED
        self.record(node)
        return outputs

    def _unplanned(self, x: Entry, like: Entry) -> Entry:
        """`x`, in memory that MXNet has not planned, as `like` is.

        MXNet fails to bind where a result of unknown shape could reuse a planned tensor's memory.
        """
        if x.is_unplanned or x.producer is None:
            return x
        one = self.size_array(like, gives=INT)
        row = self.broadcast_like(self.expand_dims(x, axis=0), one, lhs_axes=[0], rhs_axes=[0])
        return self.op("squeeze", row, axis=[0])

    def subgraph(self, emit: Callable[..., Sequence[Value]], inputs: Sequence[Value] = ()) -> Graph[Value]:
        self.witnesses = self.witnesses.new_child()
        try:
            return super().subgraph(emit, inputs)
        finally:
            self.witnesses = self.witnesses.parents

    @property
    def is_in_subgraph(self) -> bool:
        return len(self._scopes) > 1

    @property
    def result_shape(self) -> Shape:
        """Of the ONNX node that is being translated."""
        assert self.node is not None
        return present(self.node.outputs)[0].shape

    def entry(self, x: Operand) -> Entry:
        x = self._entries.get(x, x) if isinstance(x, Value) else self.constant(x)
        if isinstance(x, Entry):
            return x
        if x.const is None:
            raise Unsupported("it works on a sequence of tensors, which MXNet has no form for")
        return self.weight(x.const, x.name)

    def weight(self, array: Array, name: str = "", role: str = "") -> Entry:
        """Views of the same memory are stored once. A `role` makes it an auxiliary state, which has only that use."""
        array = np.atleast_1d(array)
        dtype, key = working_type(array.dtype), (role, _identity(array))
        if key in self._weights:
            return self._weights[key]
        if array.ndim == 2 and (stored := self._weights.get((role, _identity(array.T)))):
            return self.transpose(stored, axes=(1, 0))
        check_constant(array)
        weight = self._weights[key] = Entry(dtype, array.shape, array, name)
        weight.is_auxiliary = bool(role)
        return weight

    def packed(self, sources: Sequence[Value | None], pack: Callable[[], Array]) -> Entry:
        """A weight that is made from others, once for all the nodes that share them."""
        if (key := tuple(sources)) not in self._weights:
            self._weights[key] = self.weight(pack())
        return self._weights[key]

    def adopt(self, key: Hashable, value: Value) -> Value:
        assert isinstance(key, Value), "this builder takes graphs that the ONNX builder made"
        if value is key:
            return key
        value = self._entries.get(value, value)
        if isinstance(value, Entry):
            if key.dtype.kind not in "OSUc":
                value = self.cast(value, working_type(key.dtype))
            self._note(key, value)
        if key.dtype.name in ("float16", "bfloat16"):
            self.warn(f"tensors of the type {key.dtype} are computed in float32, and their weights stored in it")
        elif key.dtype == np.uint64:
            self.warn("tensors of the type uint64 are computed in int64, which is right only below 2**63")
        self._entries[key] = value
        return key

    def _note(self, key: Value, entry: Entry) -> None:
        """Names the entry after the tensor that it stands for, and remembers it as a witness of that one's sizes."""
        if key.name and entry.producer and (entry.producer.origin == self.origin or not entry.name):
            entry.name = key.name
        for axis, dim in enumerate(key.known_shape or ()):
            if isinstance(dim, Symbol):
                self.witnesses.setdefault(dim, (entry, axis))

    def stand_in(
        self, node: Node[Any], _inputs: Sequence[Value | None], _problem: Unsupported
    ) -> Sequence[Value | None]:
        return [key and Entry(FLOAT, None) for key in node.outputs]

    # Shorthands.

    def type_of(self, x: Value) -> DType:
        return x.dtype if isinstance(x, Entry) else working_type(x.dtype)

    def cast(self, x: Value, dtype: DType) -> Entry:
        entry = self.entry(x)
        return entry if entry.dtype == dtype else self.Cast(entry, dtype=dtype)

    def scalar_op(self, kind: str, x: Operand, number: float) -> Entry:
        """`kind` is as in the operator's name: plus, rminus, greater and so on."""
        return self.op(f"_{kind}_scalar", x, scalar=number)

    def copy(self, x: Value) -> Entry:
        """Not `_copy`, which MKL-DNN builds remove without regard to which output of a node it reads."""
        return self.scalar_op("mul", x, 1)

    def select(self, condition: Value, a: Operand, b: Operand) -> Entry:
        """A `where` whose three inputs broadcast. Those of the classic operator do not."""
        return self.op("_npi_where", condition, a, b, gives=self.entry(a).dtype)

    def size(self, x: Value, axis: int) -> Entry:
        return self.cut(self.shape_array(x, gives=INT), 0, axis, axis + 1)

    def concat(self, parts: Sequence[Operand], axis: int) -> Entry:
        return self.entry(parts[0]) if len(parts) == 1 else self.Concat(*parts, dim=axis, num_args=len(parts))

    def cut(self, x: Operand, axis: int, begin: int, end: int | None = None) -> Entry:
        return self.slice_axis(x, axis=axis, begin=begin, end=str(end))

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        for axis in sorted(axes):
            x = self.expand_dims(x, axis=axis)
        return x

    def squeeze(self, x: Value, axes: Sequence[int], rank: int) -> Value:
        """`x` has `rank` axes. One always stays, since MXNet has no scalars."""
        axes = list(axes)[: max(rank - 1, 0)]
        return self.op("squeeze", x, axis=axes) if axes else x

    def filled_like(self, x: Value, number: float) -> Entry:
        zeros = self.zeros_like(x)
        return self.broadcast_add(zeros, np.array(number, zeros.dtype)) if number else zeros


def _identity(array: Array) -> Hashable:
    if array.size <= 16:
        return array.dtype, array.shape, array.tobytes()
    return array.dtype, array.shape, array.strides, array.ctypes.data
