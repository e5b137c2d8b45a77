"""The ML Program builder."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np

from registry import Array, Unsupported
from translators.analysis.values import is_sentinel
from translators.builders.base import Builder
from translators.builders.coreml import mil_limits as limits
from translators.builders.coreml.mil_shapes import Sizes, entries, output_shapes
from translators.builders.coreml.mil_types import BY_DTYPE
from translators.builders.coreml.nn_limits import MAX_RANK, check_rank
from translators.builders.coreml.program_ops import ProgramOps
from translators.ir.deferred import ARRAYS, as_array
from translators.ir.dims import Shape, is_static, unknown, unknown_shape
from translators.ir.graph import BOOL, FLOAT, HALF, INT32, DType, Graph, Node, Value, is_integer, present
from translators.ir.large_arrays import view_key
from translators.ir.scoped import scope_of

TEXT = np.dtype(object)

_ONLY_SHAPES_COUNT = {"bias", "weight"}  # of these arguments, for the shape of a result
_PLAIN = {bool, float, int}
_LEAST_HALF = float(np.finfo(np.float16).smallest_subnormal)


@cache
def stored_type(dtype: DType) -> DType:
    """A program computes in floats, int32 and bool."""
    if dtype.kind in "OSUc":
        raise Unsupported(
            "it works on text or complex numbers, and an ML Program holds only real ones",
            "for a classifier with text labels write a .mlmodel, or end the model before it (--outputs)",
        )
    if dtype == BOOL:
        return BOOL
    return INT32 if is_integer(dtype) else FLOAT


class MilBuilder(Builder, ProgramOps):
    """`g.softmax(x=x, axis=1)` emits that op, and gives it the arguments that this version adds.

    An argument may be a Value, an array, a number, a string or a list. One that is None is left out. Float arguments
    are cast to the precision of the current node, and data that the op does not take goes through a type that it does.
    Translators receive the ONNX graph's own values; the builder knows the variable for each.
    """

    largest_integer = 2**31 - 1

    def __init__(self, ios: int, precision: DType) -> None:
        super().__init__()
        self.ios = ios
        self.precision = precision
        self.float32_nodes: set[Node[Any] | None] = set()  # exceptions to `precision`
        self._variables: dict[Value, Value] = {}
        self._casts: dict[tuple[Value, DType], Value] = {}
        self._constants: dict[tuple[Hashable, DType], Value] = {}
        self._literals: dict[Hashable, Value] = {}
        self._shapes: dict[Hashable, list[Sizes]] = {}
        self._arrays: dict[Hashable, Array] = {}

    def op(self, op: str, /, **arguments: Any) -> Value:
        return self._emit(op, arguments)[0]

    def multi(self, op: str, /, **arguments: Any) -> list[Value]:
        return self._emit(op, arguments)

    def _emit(self, op: str, arguments: dict[str, Any]) -> list[Value]:
        if self.ios < limits.OP_SINCE.get(op, 0):
            raise Unsupported(f"{op} needs iOS {limits.OP_SINCE[op]}", f"pass --min-ios {limits.OP_SINCE[op]}")
        arguments = self._completed(op, arguments)
        data = limits.RANGE_ARGUMENTS if op == "range_1d" else limits.DATA_ARGUMENTS
        data_names = [name for name in arguments if name in data]
        given_type = _common_type([arguments[name] for name in data_names])
        float_type = self._float_type(op, given_type)
        if op == "shape":  # it reads no element, so its input needs no cast
            working_type = self.variable_of(arguments["x"]).dtype
        else:
            working_type = _working_type(op, given_type, float_type)
        if given_type == INT32 and op in limits.NO_INTEGERS and arguments["x"].dtype.itemsize >= 4:
            self.warn_of_float_integers()
        if float_type == HALF and arguments.get("epsilon"):
            arguments["epsilon"] = max(arguments["epsilon"], _LEAST_HALF)

        bound = {}
        for name, value in arguments.items():
            dtype = working_type if name in data_names else None
            bound[name] = self._argument(value, dtype, FLOAT if name in limits.FACTORS else float_type)
        if op == "slice_by_index" and any(arguments["squeeze_mask"]):
            # coremltools' constant folding overwrites this op's strides in place, so no other op may share them.
            bound["stride"] = Value(INT32, bound["stride"].shape, bound["stride"].const)

        if op in limits.GIVE_BOOLS:
            return self._attach(op, bound, BOOL)
        earlier = _undone(op, bound)
        outputs = [earlier] if earlier else self._attach(op, bound, working_type)
        if given_type == FLOAT:
            return outputs
        # Integers and bools that went through another type return to their own.
        indices = limits.INDEX_OUTPUTS.get(op, ())
        return [y if i in indices else self.cast(y, given_type) for i, y in enumerate(outputs)]

    def _completed(self, op: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments that are not None, and those that this version of the op adds."""
        completed = {}
        for name, value in arguments.items():
            if value is not None:
                completed[name] = value
        if op in limits.ADDED_ARGUMENTS:
            for name, (since, default) in limits.ADDED_ARGUMENTS[op].items():
                if self.ios >= since:
                    completed[name] = default
        return completed

    def _float_type(self, op: str, data: DType) -> DType:
        is_exact = data == INT32 or self.node in self.float32_nodes or self.ios < limits.FLOAT16_SINCE.get(op, 0)
        return FLOAT if is_exact else self.precision

    def _argument(self, operand: Any, dtype: DType | None, floats: DType) -> Any:
        """The operand as a variable of type `dtype`. Without one it keeps its kind, and a float becomes `floats`."""
        kind = type(operand)
        if kind is Value:
            return self._typed(operand, dtype, floats)
        if kind is tuple:
            return tuple(self._argument(item, dtype, floats) for item in operand)
        if isinstance(operand, str):
            return self.text(operand)
        is_literal = kind in _PLAIN or (kind is list and _PLAIN.issuperset(map(type, operand)))
        if not is_literal:
            return self._typed(operand, dtype, floats)
        key = repr(operand), dtype, floats  # layers repeat their settings, and an array is slow to make
        if key not in self._literals:
            self._literals[key] = self._typed(operand, dtype, floats)
        return self._literals[key]

    def _typed(self, operand: Any, dtype: DType | None, floats: DType) -> Value:
        if dtype is None:
            own = _common_type([operand])
            dtype = floats if own == FLOAT else own
        return self.cast(operand, dtype)

    def _attach(self, op: str, arguments: dict[str, Any], dtype: DType) -> list[Value]:
        """Record an op with new outputs, whose shapes are inferred."""
        indices = limits.INDEX_OUTPUTS.get(op, ())
        shapes = self._output_shapes(op, arguments)
        outputs = []
        for position, sizes in enumerate(shapes):
            shape = sizes if all(sizes) else [size or unknown() for size in sizes]
            outputs.append(self.variable(INT32 if position in indices else dtype, shape))
        if op == "concat" and _may_be_a_shape(outputs[0]):  # a reshape can infer sizes from its constant parts
            outputs[0].elements = np.array([size for part in arguments["values"] for size in entries(part)], object)
        return self.write(op, arguments, outputs)

    def _output_shapes(self, op: str, arguments: dict[str, Any]) -> list[Sizes]:
        """Layers repeat, so the answers are remembered. Equal small constants are one value."""
        question: list[Hashable] = [op, *arguments]
        for name, x in arguments.items():
            if type(x) is tuple or x.elements is not None:
                return output_shapes(op, arguments)
            question.append(x.known_shape if x.const is None or name in _ONLY_SHAPES_COUNT else x)
        key = tuple(question)
        if (shapes := self._shapes.get(key)) is None:
            shapes = self._shapes[key] = output_shapes(op, arguments)
        return shapes

    def write(
        self, op: str, arguments: dict[str, Any], outputs: Sequence[Value], **blocks: Graph[Value]
    ) -> list[Value]:
        """Record an op whose arguments are variables of the right types."""
        names: list[str] = []
        inputs: list[Value] = []
        for name, given in arguments.items():
            if isinstance(given, tuple):
                names += [name] * len(given)
                inputs += given
            else:
                names.append(name)
                inputs.append(given)
        tensors = [*outputs, *inputs]
        for x in tensors:
            if x.known_shape is None or len(x.known_shape) > MAX_RANK:
                check_rank(max(tensor.rank for tensor in tensors))
        node: Node[Value] = Node(op, list(inputs), list(outputs), dict(blocks), self.origin, input_names=names)
        for value in outputs:
            value.producer = node
        self.record(node)
        return list(outputs)

    def variable(self, dtype: DType, shape: Shape | list[Any]) -> Value:
        return Value(dtype, tuple(shape))

    def text(self, string: str) -> Value:
        if string not in self._literals:
            self._literals[string] = Value(TEXT, (), np.array(string, object))
        return self._literals[string]

    def input(self, x: Value) -> Value:
        """The variable in which the function receives the model's input `x`. Core ML has no scalar or bool inputs."""
        return self.variable(FLOAT if stored_type(x.dtype) == FLOAT else INT32, x.shape or (1,))

    def from_input(self, given: Value, like: Value) -> Value:
        """Turns the variable that `input` made back into the rank and type of the model's input."""
        self.origin = ("input", like.name)
        if not like.rank:  # written directly, so that a float does not pass through float16
            (given,) = self.write(
                "squeeze", {"x": given, "axes": self.cast([0], INT32)}, [self.variable(given.dtype, ())]
            )
        return self.cast(given, stored_type(like.dtype))

    def variable_of(self, x: Value) -> Value:
        return self._variables.get(x, x)

    def cast(self, operand: Any, dtype: DType) -> Value:
        """A variable of exactly that type. A constant keeps its array as it is, and is converted when it is written."""
        x = self._variables.get(operand, operand) if isinstance(operand, Value) else self.constant(as_array(operand))
        if x.const is not None:
            key = (x.const.dtype, x.shape, x.const.tobytes()) if x.const.size < 10 else view_key(x.const)
            constant = self._constants.get((key, dtype))
            if constant is None:
                self._arrays[key] = x.const  # a view's key is its own only while it lives
                constant = self._constants[key, dtype] = Value(dtype, x.shape, _fitted(x.const, dtype), x.name)
            return constant
        if x.dtype == dtype:
            return x
        if dtype in (HALF, BOOL) and x.producer and x.producer.op == "cast":  # widening these lost nothing
            source = present(x.producer.inputs)[0]
            if source.dtype == dtype:
                return source
        if (x, dtype) not in self._casts:
            arguments = {"x": x, "dtype": self.text(BY_DTYPE[dtype].name)}
            (self._casts[x, dtype],) = self.write("cast", arguments, [self.variable(dtype, x.shape)])
        return self._casts[x, dtype]

    def holds(self, array: Array) -> bool:
        """Whether this very view is already a constant of the program."""
        return view_key(array) in self._arrays

    def as_float(self, x: Value) -> Value:
        return self.cast(x, FLOAT if self.node in self.float32_nodes else self.precision)

    def subgraph(self, emit: Callable[..., Sequence[Value]], inputs: Sequence[Value] = ()) -> Graph[Value]:
        with scope_of(self._casts):
            return super().subgraph(emit, inputs)

    def adopt(self, key: Hashable, value: Value) -> Value:
        assert isinstance(key, Value), "this builder takes graphs that the ONNX builder made"
        if value is not key:
            variable = self._variables[key] = self.variable_of(value)
            variable.name = variable.name or key.name
        return key

    def stand_in(
        self, node: Node[Any], _inputs: Sequence[Value | None], _problem: Unsupported
    ) -> Sequence[Value | None]:
        for key in present(node.outputs):
            if key.known_shape is not None:
                dtype = FLOAT if key.dtype.kind in "OSUc" else stored_type(key.dtype)
                self._variables[key] = self.variable(dtype, unknown_shape(key.rank))
        return node.outputs

    # Shorthands.

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        return self.expand_dims(x=x, axes=list(axes)) if axes else x

    def squeeze(self, x: Value, axes: Sequence[int]) -> Value:
        if is_static([self.variable_of(x).shape[axis] for axis in axes]):
            return self.op("squeeze", x=x, axes=list(axes)) if axes else x
        # `squeeze` keeps an axis unless it can see that its size is 1.
        kept = [axis not in axes for axis in range(x.rank)]
        return self.slice_by_index(
            x=x,
            begin=[0] * x.rank,
            end=[1] * x.rank,
            stride=[1] * x.rank,
            end_mask=kept,
            begin_mask=kept,
            squeeze_mask=[not is_kept for is_kept in kept],
        )

    def sizes(self, x: Value, axes: Sequence[int]) -> Value:
        """Some of the sizes of `x`, as a 1-D tensor."""
        dims = [x.shape[axis] for axis in axes]
        if all(isinstance(dim, int) for dim in dims):
            return self.constant(np.array(dims))
        if list(axes) == list(range(x.rank)):
            return self.shape(x=x)
        return self.gather(x=self.shape(x=x), indices=list(axes), axis=0)


def _common_type(operands: Sequence[Any]) -> DType:
    """The stored type of an op's data. A bare number takes that of the tensors beside it."""
    if operands and type(operands[0]) is Value:
        return stored_type(operands[0].dtype)
    flat: list[Any] = []
    for operand in operands:
        flat += operand if isinstance(operand, tuple) else [operand]
    if not flat:
        return FLOAT
    for x in flat:
        if isinstance(x, (Value, ARRAYS)):
            return stored_type(x.dtype)
    return stored_type(np.asarray(flat[0]).dtype)


def _working_type(op: str, given_type: DType, float_type: DType) -> DType:
    """The type in which an op is given its data: their own, unless the op does not take that."""
    if given_type == FLOAT or op in limits.NO_INTEGERS:
        return float_type
    if given_type == BOOL and op not in limits.TAKE_BOOLS:
        return INT32
    return given_type


def _may_be_a_shape(x: Value) -> bool:
    return x.dtype == INT32 and x.rank == 1 and is_static(x.shape) and x.size(0) <= MAX_RANK


def _undone(op: str, arguments: dict[str, Any]) -> Value | None:
    """The variable that this op restores, if it only undoes the op before it."""
    before = arguments["x"].producer if op in ("reshape", "transpose") else None
    if before is None or before.op != op:
        return None
    given = dict(zip(before.input_names or (), present(before.inputs), strict=True))
    if op == "transpose":
        order = np.asarray(given["perm"].const)[arguments["perm"].const]
        return given["x"] if order.tolist() == list(range(len(order))) else None
    sizes = [dim if isinstance(dim, int) else None for dim in given["x"].shape]
    return given["x"] if sizes == list(output_shapes(op, arguments)[0]) and sizes.count(None) < 2 else None


def _fitted(array: Array, dtype: DType) -> Array:
    """A constant's array, checked against the range of `dtype`. Integers that mean "no bound" are clipped to it."""
    if not array.size:
        raise Unsupported("it works on an empty tensor, which Core ML cannot hold")
    if dtype == INT32 and array.dtype.kind in "iu" and array.dtype.itemsize >= 4:
        low, high = np.iinfo(INT32).min, np.iinfo(INT32).max
        for number in array[(array > high) | (array < low)]:
            if not is_sentinel(int(number)):
                raise Unsupported(f"it works on the integer {int(number)}, which Core ML's int32 cannot hold")
        return np.asarray(np.minimum(array, high) if array.dtype.kind == "u" else array.clip(low, high))
    if array.dtype == np.float64 and dtype.kind == "f":
        overflows = np.isfinite(array) & (abs(array) > np.finfo(FLOAT).max)
        if overflows.any():
            raise Unsupported("it has a float64 constant beyond the range of Core ML's float32")
    return array
