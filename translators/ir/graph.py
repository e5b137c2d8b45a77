"""The one form of graph that readers yield, builders record and the walker walks."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from registry import Array, Invalid, UnknownShape, Unsupported
from translators.ir.dims import Shape, is_static

DType = np.dtype[Any]
FLOAT = np.dtype(np.float32)
HALF = np.dtype(np.float16)
DOUBLE = np.dtype(np.float64)
INT = np.dtype(np.int64)
INT32 = np.dtype(np.int32)
INT8 = np.dtype(np.int8)
UINT8 = np.dtype(np.uint8)
BOOL = np.dtype(np.bool_)
STRING = np.dtype(object)

# Starts the name of an ONNX node that was refused. It lacks its attributes, so no pass may take it for its operator.
REFUSED = "refused "

# What a graph calls its tensors: names in a graph read from a file, Values in one that a builder made.
Key = TypeVar("Key", bound=Hashable)

# A subgraph attribute as a translator receives it: call it with the subgraph's inputs to emit its nodes.
Body = Callable[..., list["Value"]]


@cache
def is_integer(dtype: DType) -> bool:
    return "int" in dtype.name  # NumPy's own test does not know int4


def dictionary_of(key: DType, value: DType = FLOAT) -> DType:
    """The type of a dictionary. It is a structured type, so `dtype.names` tells it from a tensor's.

    A value of this type has rank 0 for one dictionary, and rank 1 for a list of them.
    """
    return np.dtype([("key", key), ("value", value)])


class Emitter(Protocol):
    def op(self, op: str, /, *inputs: Any, **attributes: Any) -> "Value": ...


def _arithmetic(op: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def emit(self: "Value", other: Any) -> "Value":
        assert self.emitter is not None, "arithmetic is for the values of an ONNX builder"
        if reflected:
            return self.emitter.op(op, other, self)
        return self.emitter.op(op, self, other)

    return emit


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """A tensor in a graph under construction, with what is known of it. Arithmetic on it emits ONNX nodes."""

    dtype: DType
    known_shape: Shape | None
    const: Array | None = None
    name: str = ""
    emitter: Emitter | None = None
    producer: "Node[Value] | None" = None
    elements: Array | None = None  # of a small tensor that holds sizes: a Dim each, or None where unknown
    guessed: bool = False  # it follows a refused node, so its type and shape serve only to find more refusals

    __array_ufunc__ = None  # makes NumPy leave `array * value` to the methods below
    __add__, __radd__ = _arithmetic("Add"), _arithmetic("Add", reflected=True)
    __sub__, __rsub__ = _arithmetic("Sub"), _arithmetic("Sub", reflected=True)
    __mul__, __rmul__ = _arithmetic("Mul"), _arithmetic("Mul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("Div"), _arithmetic("Div", reflected=True)
    # For sizes only: ONNX's integer division truncates, so it agrees with Python's on numbers from zero up.
    __floordiv__, __rfloordiv__ = _arithmetic("Div"), _arithmetic("Div", reflected=True)

    def __neg__(self) -> "Value":
        return self * -1

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise UnknownShape(f"the rank of {self._label} is not known before run time")
        return self.known_shape

    @property
    def rank(self) -> int:
        return len(self.known_shape or self.shape)

    @property
    def static_shape(self) -> tuple[int, ...]:
        shape: tuple[Any, ...] = self.shape
        if not is_static(shape):
            raise UnknownShape(f"{self._label} needs a fixed shape, and has {list(shape)}")
        return shape

    def size(self, axis: int) -> int:
        dim = self.shape[self.axis(axis)]
        if not isinstance(dim, int):
            raise UnknownShape(f"axis {axis} of {self._label} needs a fixed size")
        return dim

    def axis(self, axis: int) -> int:
        """`axis`, counted from the front."""
        rank = self.rank
        if not -rank <= axis < rank:
            raise Invalid(f"{self._label} has rank {rank}, so it has no axis {axis}")
        return axis % rank

    @property
    def _label(self) -> str:
        return repr(self.name) if self.name else "an intermediate tensor"


Size = int | Value  # a number where it is known, else an int64 scalar


@dataclass(eq=False, slots=True)
class Node(Generic[Key]):
    op: str
    inputs: list[Key | None]  # None where an optional one is omitted
    outputs: list[Key | None]  # None where it is omitted or unused
    attributes: dict[str, Any]  # replace them with `set_attributes`
    origin: tuple[str, str]  # the operator and name of the user's node that this one is, or came from
    defaults: Mapping[str, Any] = field(default_factory=dict)
    version: int = 0  # of the operator's definition, in a format that has several
    input_names: Sequence[str] | None = None  # in a format that names inputs: one each, repeated for a tuple
    problem: Unsupported | None = None  # found before translation; reported only if the node is needed
    parsed: Any = None  # what its attributes amount to, where that is costly to work out at each walk
    subgraphs: "tuple[Graph[Key], ...]" = field(init=False)  # among the attributes; every pass asks for them

    def __post_init__(self) -> None:
        self.subgraphs = ()
        if self.attributes:
            self.set_attributes(self.attributes)

    def set_attributes(self, attributes: dict[str, Any]) -> None:
        self.attributes = attributes
        self.subgraphs = ()
        for value in attributes.values():
            if type(value) is Graph:
                self.subgraphs += (value,)


@dataclass(eq=False, slots=True)
class Graph(Generic[Key]):
    """Nodes in dependency order. A subgraph may read the tensors of the graphs around it."""

    inputs: Sequence[Key]
    nodes: list[Node[Key]]
    outputs: Sequence[Key]
    constants: Mapping[Key, Array] = field(default_factory=dict)

    def all_nodes(self) -> Iterator[Node[Key]]:
        for node in self.nodes:
            yield node
            for subgraph in node.subgraphs:
                yield from subgraph.all_nodes()

    def has(self, *ops: str) -> bool:
        """Whether a node is of one of these operators, also in a subgraph."""
        for node in self.nodes:
            if node.op in ops:
                return True
            if node.subgraphs and any(subgraph.has(*ops) for subgraph in node.subgraphs):
                return True
        return False


def present(keys: Sequence[Key | None]) -> list[Key]:
    if None in keys:
        return [key for key in keys if key is not None]
    return [*keys]  # type: ignore[list-item]


def values_read(node: Node[Value]) -> list[Value]:
    """Returns its inputs, and the results of its subgraphs."""
    found = present(node.inputs)
    for subgraph in node.subgraphs:
        found += subgraph.outputs
    return found


def padded(inputs: Sequence[Any], count: int) -> list[Any]:
    """At least `count` inputs, with None for the optional ones that were left off the end."""
    return [*inputs, *[None] * (count - len(inputs))]
