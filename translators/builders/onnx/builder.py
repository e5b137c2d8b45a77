"""The ONNX builder. It infers, folds, simplifies and merges each node as it is emitted."""

import math
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from onnx import helper

from registry import Array, Invalid, Unsupported
from translators.analysis import elements, folding, simplify
from translators.analysis.result_types import Form
from translators.analysis.schema import (
    CURRENT_OPSET,
    RANDOM,
    attribute_defaults,
    find_schema,
    input_type_names,
    node_proto,
)
from translators.builders.base import Builder
from translators.builders.onnx.operators import OnnxOperators
from translators.builders.onnx.spellings import SPELLINGS
from translators.ir.deferred import ARRAYS
from translators.ir.dims import Shape, is_static, unknown_shape
from translators.ir.graph import BOOL, FLOAT, INT, REFUSED, DType, Graph, Node, Size, Value, present, values_read
from translators.ir.opaque import Opaque
from translators.ir.packed import PackedWeight, Stock
from translators.ir.scoped import scope_of

END = np.iinfo(np.int64).max  # as a slice's bound
_MOST_OPERATORS_OF_A_NODE = 20_000
_LARGEST_SHARED_LITERAL = 16  # elements; equal constants up to this size are one Value


def _usual_type(array: Array) -> DType:
    """The type of a bare number or list, where the operator does not ask for another."""
    if array.dtype == BOOL:
        return BOOL
    if array.dtype.kind in "iu" or not array.size:
        return INT
    return FLOAT


def _hashable(attributes: Mapping[str, Any]) -> Hashable | None:
    """None if one of them is an array of several elements."""
    items: list[Hashable] = []
    for name, value in attributes.items():
        if not isinstance(value, np.ndarray):
            items.append((name, repr(value)))
        elif value.size <= 1:
            items.append((name, value.dtype, value.shape, value.tobytes()))
        else:
            return None
    return tuple(items)


def _new_form(op: str, inputs: Sequence[Value | None], output_count: int, attributes: Mapping[str, Any]) -> Form:
    proto = node_proto(op, CURRENT_OPSET, inputs, output_count, attributes)
    return Form(proto, attribute_defaults(op, CURRENT_OPSET), attributes)


def _any_is_guessed(values: Iterable[Value | None]) -> bool:
    for x in values:  # noqa: SIM110 (`any` takes three times as long, and each node asks this three times)
        if x and x.guessed:
            return True
    return False


class OnnxBuilder(Builder, OnnxOperators):
    """`g.Conv(x, w, group=2)` emits that operator, in its form at the current opset or at opset 18.

    An input may be a Value, an array, a number, a list of numbers and scalar Values, or None if omitted.
    An attribute that is None is left out.
    """

    def __init__(self, most_unrolled_steps: int = 32) -> None:
        super().__init__()
        self.most_unrolled_steps = most_unrolled_steps  # of a recurrence; a longer one becomes a loop
        self.unpadded_caches = False  # attention may assume that its past cache is full, and no token is padding
        self.open_loops: list[bool] = []  # for each loop around the current node, whether it is being unrolled
        self.tensors: dict[str, Value] = {}  # of the source's main graph, by their names there
        # For a tensor's name, a function from that tensor to the one that later nodes read in its place.
        self.replacements: dict[str, Callable[[Value], Value]] = {}
        self.stocks: dict[Stock, None] = {}  # the packed weights that the source gave
        self._counted_origin = self.origin  # the user's node that is being translated
        self._operator_count = 0  # how many operators that node has become
        self._emitted: dict[Hashable, list[Value]] = {}
        self._forms: dict[Hashable, Form] = {}
        self._literals: dict[Hashable, Value] = {}
        self._allowance = folding.Allowance()
        self._hidden_names: Callable[[str], bool] = lambda _: False

    def op(self, op: str, /, *inputs: Any, **attributes: Any) -> Value:
        return self.multi(op, 1, *inputs, **attributes)[0]

    def multi(self, op: str, output_count: int, /, *operands: Any, **attributes: Any) -> list[Value]:
        self._count_operator()
        inputs = self._as_values(op, operands)
        if attributes:
            attributes = {name: value for name, value in attributes.items() if value is not None}
        if op in SPELLINGS:
            SPELLINGS[op](self, inputs, attributes)
        plain = _hashable(attributes)
        if op in RANDOM or plain is None:
            return self._emit(_new_form(op, inputs, output_count, attributes), inputs, attributes)
        # The same operator on the same inputs with the same attributes is emitted only once.
        key = (op, output_count, plain, *inputs)
        outputs = self._emitted.get(key)
        if outputs is None:
            form_key = (op, output_count, plain, *map(bool, inputs))
            if form_key not in self._forms:
                self._forms[form_key] = _new_form(op, inputs, output_count, attributes)
            outputs = self._emitted[key] = self._emit(self._forms[form_key], inputs, attributes)
        return list(outputs)

    def _count_operator(self) -> None:
        """Refuses a node that grows without bound: a window's size, say, may ask for billions of operators."""
        if self._counted_origin is not self.origin:
            self._counted_origin = self.origin
            self._operator_count = 0
        self._operator_count += 1
        if self._operator_count > _MOST_OPERATORS_OF_A_NODE:
            raise Unsupported(f"its attributes call for more than {_MOST_OPERATORS_OF_A_NODE:,} operators")

    def _emit(self, form: Form, inputs: list[Value | None], attributes: dict[str, Any]) -> list[Value]:
        op, proto, settings = form.op, form.proto, form.settings
        outputs = [Value(dtype, shape, emitter=self) for dtype, shape in form.result_types(inputs)]
        if op == "Identity":
            return present(inputs)
        if not _any_is_guessed(inputs):
            if (arrays := folding.fold(proto, CURRENT_OPSET, inputs, outputs, self._allowance)) is not None:
                return [self.constant(array) for array in arrays]
            if len(outputs) == 1 and (simpler := simplify.simplify(self, op, inputs, settings, outputs[0])):
                return [simpler]
            if known := elements.propagate(proto, CURRENT_OPSET, inputs, settings, outputs):
                if all(is_static(entries.flat) for entries in known):
                    return [self.constant(e.astype(value.dtype)) for e, value in zip(known, outputs, strict=True)]
                for value, entries in zip(outputs, known, strict=True):
                    value.elements = entries
        self.attach(op, inputs, outputs, attributes).defaults = form.defaults
        return outputs

    def attach(
        self, op: str, inputs: Sequence[Value | None], outputs: Sequence[Value], attributes: dict[str, Any]
    ) -> Node[Value]:
        """Record a node whose outputs the caller has inferred."""
        node: Node[Value] = Node(op, list(inputs), list(outputs), attributes, self.origin)
        follows_a_guess = _any_is_guessed(values_read(node) if node.subgraphs else inputs)
        for value in outputs:
            value.producer = node
            value.guessed |= follows_a_guess
        self.record(node)
        return node

    def _as_values(self, op: str, operands: Sequence[Any]) -> list[Value | None]:
        """A bare number or list takes the type of an input with which the operator requires it to agree."""
        if set(map(type, operands)) <= {Value}:
            return list(operands)
        formal = input_type_names(op, CURRENT_OPSET) or [""]
        kinds = [formal[min(position, len(formal) - 1)] for position in range(len(operands))]
        typed = {kind: x.dtype for kind, x in zip(kinds, operands, strict=True) if isinstance(x, (Value, ARRAYS))}
        inputs = [
            None if x is None else self.value(x, typed.get(kind)) for kind, x in zip(kinds, operands, strict=True)
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs

    def value(self, operand: Any, dtype: DType | None = None) -> Value:
        if isinstance(operand, Value):
            return operand
        if isinstance(operand, ARRAYS):
            return self.constant(operand)
        if isinstance(operand, list | tuple) and any(isinstance(item, Value) for item in operand):
            return self.Concat(*(self.Reshape(self.value(item, dtype), [1]) for item in operand), axis=0)
        array = np.array(operand)
        return self.constant(array.astype(_usual_type(array) if dtype is None else dtype))

    def variable(self, dtype: DType, shape: Shape | None, name: str = "") -> Value:
        return Value(dtype, shape, name=name, emitter=self)

    def constant(self, array: Array) -> Value:
        value = Value(array.dtype, array.shape, array, emitter=self)
        if isinstance(array, PackedWeight):
            self.stocks |= dict.fromkeys(array.stocks)
        if array.size > _LARGEST_SHARED_LITERAL or array.dtype == object:
            return value
        return self._literals.setdefault((array.dtype, array.shape, array.tobytes()), value)

    def subgraph(self, emit: Callable[..., Sequence[Value]], inputs: Sequence[Value] = ()) -> Graph[Value]:
        with scope_of(self._emitted):
            return super().subgraph(emit, inputs)

    def adopt(self, key: Hashable, value: Value) -> Value:
        if not isinstance(key, str):
            return value
        if len(self._scopes) == 1 and not self._hidden_names(key):
            if key in self.replacements:
                value = self.replacements[key](value)
            self.tensors[key] = value
        value.name = value.name or key
        return value

    @contextmanager
    def private_names(self, names: Container[str] | None = None) -> Iterator[None]:
        """Within the block, tensors with these names are not taken for the main graph's. None stands for all names."""
        outer = self._hidden_names
        self._hidden_names = lambda name: names is None or name in names or outer(name)
        try:
            yield
        finally:
            self._hidden_names = outer

    def check_results(self, inputs: Sequence[Value | None], results: Sequence[Value]) -> None:
        """A result made from a guessed type or rank alone would let the refused node pass for dead code."""
        if _any_is_guessed(inputs) and not _any_is_guessed(results):
            raise Invalid("it reads a node that cannot be converted")

    def stand_in(self, node: Node[Any], inputs: Sequence[Value | None], problem: Unsupported) -> list[Value]:
        """Guesses that the node keeps its first input's type and rank, as most do."""
        if isinstance(problem, Opaque) and len(problem.results) == len(node.outputs):
            outputs = [self.variable(dtype, shape) for dtype, shape in problem.results]
        else:
            given = present(inputs)
            like = given[0] if given else self.variable(FLOAT, None)
            outputs = [self._of_same_type_and_rank(like) for _ in node.outputs]
        for value in outputs:
            value.guessed = True
        op = REFUSED + node.op if find_schema(node.op, CURRENT_OPSET) else node.op
        self.attach(op, inputs, outputs, {}).problem = problem
        return outputs

    def _of_same_type_and_rank(self, x: Value) -> Value:
        return self.variable(x.dtype, None if x.known_shape is None else unknown_shape(x.rank))

    # Shorthands for operators whose plain form is wordy.

    def cast(self, x: Size, dtype: DType, **attributes: Any) -> Value:
        if isinstance(x, Value) and x.dtype == dtype and not x.guessed:
            return x
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(dtype), **attributes)

    def dim(self, x: Value, axis: int) -> Size:
        size = x.shape[x.axis(axis)]
        return size if isinstance(size, int) else self.Gather(self.Shape(x), x.axis(axis))

    def dims(self, x: Value) -> list[Size]:
        return [self.dim(x, axis) for axis in range(x.rank)]

    def count(self, sizes: Sequence[Size]) -> Size:
        return math.prod(sizes)

    def maximum(self, a: Size, b: Size) -> Size:
        return max(a, b) if isinstance(a, int) and isinstance(b, int) else self.Max(a, b)

    def minimum(self, a: Size, b: Size) -> Size:
        return min(a, b) if isinstance(a, int) and isinstance(b, int) else self.Min(a, b)

    def slice(self, x: Value, axis: int, start: Size, end: Size = END, step: int = 1) -> Value:
        return self.Slice(x, [start], [end], [x.axis(axis)], None if step == 1 else [step])

    def flip(self, x: Value, axis: int) -> Value:
        return x if x.shape[x.axis(axis)] == 1 else self.slice(x, axis, -1, -END, -1)

    def split(self, x: Value, axis: int, sizes: Sequence[Size]) -> list[Value]:
        return self.multi("Split", len(sizes), x, list(sizes), axis=axis)

    def stack(self, values: Sequence[Value], axis: int) -> Value:
        return self.Concat(*(self.Unsqueeze(x, [axis]) for x in values), axis=axis)

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        return self.Unsqueeze(x, list(axes)) if axes else x

    def squeeze(self, x: Value, axes: Sequence[int]) -> Value:
        return self.Squeeze(x, list(axes)) if axes else x

    def move_axis(self, x: Value, source: int, destination: int) -> Value:
        perm = [axis for axis in range(x.rank) if axis != x.axis(source)]
        perm.insert(x.axis(destination), x.axis(source))
        return self.Transpose(x, perm=perm)

    def along(self, vector: Value, axis: int, rank: int) -> Value:
        """A 1-D tensor, shaped to broadcast along `axis` of a tensor of that rank."""
        if rank == 0:
            raise Invalid(f"a tensor of rank 0 has no axis {axis}")
        return self.unsqueeze(vector, range(1, rank - axis % rank))

    def full(self, shape: Sequence[Size] | Value, number: float, dtype: DType = FLOAT) -> Value:
        return self.ConstantOfShape(shape, value=np.array([number], dtype))

    def arange(self, count: Size, dtype: DType = INT) -> Value:
        return self.cast(self.Range(0, count, 1), dtype)

    def pad(self, x: Value, widths: Mapping[int, tuple[Size, Size]], fill: Any = None, mode: str = "constant") -> Value:
        """`widths` maps axes to the amounts before and after."""
        amounts = {x.axis(axis): pair for axis, pair in widths.items()}
        pairs = [amounts.get(axis, (0, 0)) for axis in range(x.rank)]
        pads = [before for before, _ in pairs] + [after for _, after in pairs]
        return self.Pad(x, pads, fill, mode=mode)

    def scalar(self, x: Value) -> Value:
        if is_static(x.shape) and math.prod(x.static_shape) != 1:
            raise Invalid(f"it needs a single number, and is given the shape {list(x.shape)}")
        return self.Reshape(x, [])
