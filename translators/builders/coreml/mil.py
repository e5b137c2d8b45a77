"""The ML Program builder."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from registry import Array, Unsupported
from translators.analysis.values import is_sentinel
from translators.builders.base import Builder
from translators.builders.coreml import mil_limits as limits
from translators.builders.coreml.mil_shapes import entries, output_shapes
from translators.builders.coreml.mil_types import BY_DTYPE
from translators.builders.coreml.nn_limits import MAX_RANK
from translators.builders.coreml.program_ops import ProgramOps
from translators.ir.deferred import ARRAYS, as_array
from translators.ir.dims import Shape, is_static, unknown, unknown_shape
from translators.ir.graph import BOOL, FLOAT, HALF, INT32, DType, Graph, Node, Value, is_integer, present
from translators.ir.large_arrays import view_key
from translators.ir.scoped import scope_of

TEXT = np.dtype(object)

_LEAST_HALF = float(np.finfo(np.float16).smallest_subnormal)


def stored_type(dtype: DType) -> DType:
    """A program computes in floats, int32 and bool."""
    if dtype.kind in "OSUc":
        raise Unsupported(
            "it works on text or complex numbers, and an ML Program holds only real ones",
            "for a classifier with text labels write a .mlmodel, or end the model before it (--outputs)",
        )
    return BOOL if dtype == BOOL else INT32 if is_integer(dtype) else FLOAT


class MilBuilder(Builder, ProgramOps):
    """`g.softmax(x=x, axis=1)` emits that op, and gives it the arguments that this version adds.

    An argument may be a Value, an array, a number, a string or a list. One that is None is left out. Float arguments
    are cast to the precision of the current node, and data that the op does not take goes through a type that it does.
    Translators receive the ONNX graph's own values; the builder knows the variable for each.
    """

    largest_integer = 2**31 - 1

    def __init__(self, ios: int, precision: DType) -> None:
        super().__init__()
        self.ios, self.precision = ios, precision
        self.float32_nodes: set[Node[Any] | None] = set()  # exceptions to `precision`
        self._variables: dict[Value, Value] = {}
        self._casts: dict[tuple[Value, DType], Value] = {}
        self._constants: dict[tuple[Hashable, DType], Value] = {}
        self._arrays: dict[Hashable, Array] = {}

    def op(self, op: str, /, **arguments: Any) -> Value:
        return self.multi(op, **arguments)[0]

    def multi(self, op: str, /, **arguments: Any) -> list[Value]:
        if self.ios < limits.OP_SINCE.get(op, 0):
            raise Unsupported(f"{op} needs iOS {limits.OP_SINCE[op]}", f"pass --min-ios {limits.OP_SINCE[op]}")
        added = {
            name: value for name, (since, value) in limits.ADDED_ARGUMENTS.get(op, {}).items() if self.ios >= since
        }
        arguments = {name: value for name, value in {**arguments, **added}.items() if value is not None}
        data = [name for name in arguments if name in limits.DATA_ARGUMENTS or (op, name) == ("range_1d", "end")]
        wanted = self._kind([arguments[name] for name in data])
        floats = self._float_type(op, wanted)
        used = floats if wanted == FLOAT or op in limits.NO_INTEGERS else wanted
        used = INT32 if used == BOOL and op not in limits.TAKE_BOOLS else used
        if wanted == INT32 and op in limits.NO_INTEGERS and arguments["x"].dtype.itemsize >= 4:
            self.warn_of_float_integers()
        if op == "shape":
            used = self.variable_of(arguments["x"]).dtype
        if floats == HALF and arguments.get("epsilon"):
            arguments["epsilon"] = max(arguments["epsilon"], _LEAST_HALF)
        bound = {
            name: self._argument(value, used if name in data else None, FLOAT if name in limits.FACTORS else floats)
            for name, value in arguments.items()
        }
        if op == "slice_by_index" and any(arguments["squeeze_mask"]):
            # coremltools' folder overwrites this op's strides in place, so no other op may share them.
            bound["stride"] = Value(INT32, bound["stride"].shape, bound["stride"].const)
        earlier = _undone(op, bound)
        outputs = [earlier] if earlier else self._attach(op, bound, BOOL if op in limits.GIVE_BOOLS else used)
        indices = limits.INDEX_OUTPUTS.get(op, ())
        is_back = wanted != FLOAT and op not in limits.GIVE_BOOLS
        return [self.cast(y, wanted) if is_back and i not in indices else y for i, y in enumerate(outputs)]

    def _kind(self, operands: Sequence[Any]) -> DType:
        """The type of an op's data. A bare number takes that of the tensors beside it."""
        flat = [item for operand in operands for item in (operand if isinstance(operand, tuple) else [operand])]
        tensors = [x for x in flat if isinstance(x, (Value, ARRAYS))]
        return stored_type(tensors[0].dtype if tensors else np.asarray(flat[0]).dtype) if flat else FLOAT

    def _float_type(self, op: str, data: DType) -> DType:
        is_exact = data == INT32 or self.node in self.float32_nodes or self.ios < limits.FLOAT16_SINCE.get(op, 0)
        return FLOAT if is_exact else self.precision

    def _argument(self, operand: Any, dtype: DType | None, floats: DType) -> Any:
        if isinstance(operand, tuple):
            return tuple(self._argument(item, dtype, floats) for item in operand)
        if isinstance(operand, str):
            return self.text(operand)
        kind = self._kind([operand])
        return self.cast(operand, dtype or (floats if kind == FLOAT else kind))

    def _attach(self, op: str, arguments: dict[str, Any], dtype: DType) -> list[Value]:
        indices, shapes = limits.INDEX_OUTPUTS.get(op, ()), output_shapes(op, arguments)
        outputs = [
            self.variable(INT32 if i in indices else dtype, [size or unknown() for size in shape])
            for i, shape in enumerate(shapes)
        ]
        if op == "concat" and dtype == INT32 and len(shapes[0]) == 1 and (shapes[0][0] or 99) <= MAX_RANK:
            outputs[0].elements = np.array([size for part in arguments["values"] for size in entries(part)], object)
        return self.write(op, arguments, outputs)

    def write(
        self, op: str, arguments: dict[str, Any], outputs: Sequence[Value], **blocks: Graph[Value]
    ) -> list[Value]:
        """Record an op whose arguments are variables of the right types."""
        pairs = [
            (name, x) for name, given in arguments.items() for x in (given if isinstance(given, tuple) else [given])
        ]
        if (rank := max(x.rank for x in (*outputs, *(x for _, x in pairs)))) > MAX_RANK:
            raise Unsupported(
                f"it works on a tensor of rank {rank}, and Core ML allows {MAX_RANK}",
                f"reshape that tensor to {MAX_RANK} axes in the source, or end the model before it (--outputs)",
            )
        node: Node[Value] = Node(
            op, [x for _, x in pairs], list(outputs), dict(blocks), self.origin, input_names=[name for name, _ in pairs]
        )
        for value in outputs:
            value.producer = node
        self.record(node)
        return list(outputs)

    def variable(self, dtype: DType, shape: Shape | list[Any]) -> Value:
        return Value(dtype, tuple(shape))

    def text(self, string: str) -> Value:
        return self._constants.setdefault((string, TEXT), Value(TEXT, (), np.array(string, object)))

    def input(self, x: Value) -> Value:
        """The function's input for a model's. Core ML has no scalar or bool inputs."""
        return self.variable(FLOAT if stored_type(x.dtype) == FLOAT else INT32, x.shape or (1,))

    def from_input(self, given: Value, like: Value) -> Value:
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
        x = self.variable_of(operand) if isinstance(operand, Value) else self.constant(as_array(operand))
        if x.const is not None:
            key = (x.const.dtype, x.shape, x.const.tobytes()) if x.const.size < 10 else view_key(x.const)
            if (key, dtype) not in self._constants:
                self._arrays[key] = x.const  # a view's key is its own only while it lives
                self._constants[key, dtype] = Value(dtype, x.shape, _fitted(x.const, dtype), x.name)
            return self._constants[key, dtype]
        if x.dtype == dtype:
            return x
        if (
            x.producer
            and x.producer.op == "cast"
            and (source := present(x.producer.inputs)[0]).dtype == dtype
            and dtype in (HALF, BOOL)
        ):
            return source
        if (x, dtype) not in self._casts:
            arguments = {"x": x, "dtype": self._argument(BY_DTYPE[dtype].name, None, FLOAT)}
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
                self._variables[key] = self.variable(
                    FLOAT if key.dtype.kind in "OSUc" else stored_type(key.dtype), unknown_shape(key.rank)
                )
        return node.outputs

    # Shorthands.

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        return self.expand_dims(x=x, axes=list(axes)) if axes else x

    def squeeze(self, x: Value, axes: Sequence[int]) -> Value:
        if is_static([self.variable_of(x).shape[axis] for axis in axes]):
            return self.op("squeeze", x=x, axes=list(axes)) if axes else x
        # `squeeze` keeps an axis unless it can see that its size is 1.
        dropped, zeros, ones = [axis in axes for axis in range(x.rank)], [0] * x.rank, [1] * x.rank
        masks = {"begin_mask": [not flag for flag in dropped], "squeeze_mask": dropped}
        return self.slice_by_index(x=x, begin=zeros, end=ones, stride=ones, end_mask=masks["begin_mask"], **masks)

    def sizes(self, x: Value, axes: Sequence[int]) -> Value:
        """Some of the sizes of `x`, as a 1-D tensor."""
        dims = [x.shape[axis] for axis in axes]
        if all(isinstance(dim, int) for dim in dims):
            return self.constant(np.array(dims))
        return (
            self.shape(x=x)
            if list(axes) == list(range(x.rank))
            else self.gather(x=self.shape(x=x), indices=list(axes), axis=0)
        )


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
    if not array.size:
        raise Unsupported("it works on an empty tensor, which Core ML cannot hold")
    if dtype == INT32 and array.dtype.kind in "iu" and array.dtype.itemsize >= 4:
        low, high = np.iinfo(INT32).min, np.iinfo(INT32).max
        if beyond := [int(number) for number in array[(array > high) | (array < low)] if not is_sentinel(int(number))]:
            raise Unsupported(f"it works on the integer {beyond[0]}, which Core ML's int32 cannot hold")
        return np.asarray(np.minimum(array, high) if array.dtype.kind == "u" else array.clip(low, high))
    if (
        array.dtype == np.float64
        and dtype.kind == "f"
        and (np.isfinite(array) & (abs(array) > np.finfo(FLOAT).max)).any()
    ):
        raise Unsupported("it has a float64 constant beyond the range of Core ML's float32")
    return array
