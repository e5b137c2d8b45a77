"""A model's ports and metadata, apart from any format, and the caller's say in its input shapes."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from convert.text import suggestion
from registry import Array, ConversionError
from translators.ir.dims import Shape, unknown
from translators.ir.graph import DType, Value

_MOST_NAMES_SHOWN = 20

Sizes = tuple[int | str, ...]  # a dynamic dimension is its name, which may be empty
InputShapes = Mapping[str, Sequence[int | str]]


Bounds = tuple[int, int | None]  # the least and the greatest size
Role = Literal["tensor", "image", "label", "probabilities", "state"]


@dataclass(frozen=True)
class Image:
    """How pixels of 0 to 255 relate to a tensor of the source.

    An input's tensor is pixels * scale + bias, and an output's pixels are tensor * scale + bias.
    """

    color: str  # "rgb", "bgr" or "gray": the order of the tensor's channels
    channels_last: bool
    scale: tuple[float, ...]  # one for each channel
    bias: tuple[float, ...]


@dataclass(frozen=True)
class Port:
    """An input or an output. A state is both: the nth output with that role is the next value of the nth such input."""

    name: str
    dtype: DType
    sizes: Sizes | None
    description: str = ""
    declared: Sizes | None = None  # the file's own sizes, where the caller has given others
    bounds: Mapping[int, Bounds] = field(default_factory=dict)  # of some dynamic axes
    listed: tuple[tuple[int, ...], ...] = ()  # if any, the only shapes allowed
    default_shape: tuple[int, ...] | None = None  # at which a flexible model is first loaded
    default: float | None = None  # what an optional input is when it is left out
    stored_type: DType | None = None  # that the file declares, where the graph computes in another
    role: Role = "tensor"
    image: Image | None = None  # with the role "image"
    labels: Array | None = field(default=None, compare=False)  # with the roles "label" and "probabilities"

    @staticmethod
    def of(name: str, y: Value, **details: Any) -> "Port":
        """Returns the port for a value of a built graph."""
        sizes = None if y.known_shape is None else tuple(dim if isinstance(dim, int) else "" for dim in y.shape)
        return Port(name, y.dtype, sizes, **details)

    def as_tensor(self) -> "Port":
        return replace(self, role="tensor", image=None, labels=None)

    def without_limits(self) -> "Port":
        return replace(self, bounds={}, listed=(), default_shape=None)

    def batched(self, size: int | str) -> "Port":
        """With one more axis in front."""
        first = size if isinstance(size, int) else 1
        return replace(
            self,
            sizes=(size, *(self.sizes or ())),
            bounds={axis + 1: bounds for axis, bounds in self.bounds.items()},
            listed=tuple((first, *shape) for shape in self.listed),
            default_shape=self.default_shape and (first, *self.default_shape),
        )

    def symbolic_shape(self) -> Shape:
        """Each dynamic dimension gets its own symbol, since exporters give unrelated ones the same name."""
        if self.sizes is None:
            raise ConversionError(f"input {self.name!r} has no shape; give it one with {shape_flag(self.name)}")
        if math.prod(size for size in self.sizes if isinstance(size, int) and size > 0) >= 2**63:
            raise ConversionError(f"input {self.name!r} has the shape {show(self.sizes)}, which is out of range")
        return tuple(size if isinstance(size, int) else unknown() for size in self.sizes)

    def pinned(self, sizes: Sizes | None) -> "Port":
        """The port at the sizes that the caller asked for, if any. A fixed dimension cannot be changed."""
        if sizes is None:
            return self
        declared = self.sizes
        if declared is not None and not _fits(sizes, declared):
            raise ConversionError(
                f"input {self.name!r} has the shape {show(declared)}, which {show(sizes)} does not fit"
            )
        return replace(self.without_limits(), sizes=sizes, declared=declared)


def _fits(sizes: Sizes, declared: Sizes) -> bool:
    """A declared 0 fits any size, since some exporters write it for a dynamic one."""
    if len(sizes) != len(declared):
        return False
    return all(not isinstance(old, int) or old in (0, new) for old, new in zip(declared, sizes, strict=True))


@dataclass
class Metadata:
    description: str = ""
    author: str = ""
    license: str = ""
    version: str = ""
    user: dict[str, str] = field(default_factory=dict)


def show(sizes: Sizes) -> str:
    return str([size if size != "" else "?" for size in sizes])


def is_name(size: int | str) -> bool:
    """Some exporters write "?" or "-1" for each dynamic dimension, whether or not they are equal."""
    return isinstance(size, str) and size != "None" and any(character.isalpha() for character in size)


def shape_flag(name: str) -> str:
    return f"--input-shape {name if name.isprintable() else repr(name)}=D0,D1,..."


def check_name(name: object, names: Collection[str], role: str) -> None:
    if name not in names:
        others = f", only {', '.join(map(repr, names))}" if 0 < len(names) <= _MOST_NAMES_SHOWN else ""
        raise ConversionError(f"the model has no {role} {name!r}{others}{suggestion(name, names)}")


def check_names(given: Iterable[object], names: Iterable[str], role: str) -> None:
    known = dict.fromkeys(names)
    for name in given:
        check_name(name, known, role)


def check_input_shapes(input_shapes: InputShapes | None, names: Sequence[str]) -> dict[str, Sizes]:
    """The caller's shapes in one form, once they are known to be shapes of the model's inputs."""
    if not isinstance(input_shapes, Mapping | None):
        raise ConversionError("input_shapes must map input names to shapes")
    check_names(input_shapes or (), names, "input")
    shapes = {}
    for name, sizes in (input_shapes or {}).items():
        if isinstance(sizes, str) or not isinstance(sizes, Iterable):
            raise ConversionError(f"the shape of {name!r} must be a sequence of sizes, not {sizes!r}")
        shapes[name] = tuple(_size(name, size) for size in sizes)
    return shapes


def _size(name: str, size: object) -> int | str:
    if isinstance(size, numbers.Integral) and 0 < int(size) < 2**31:
        return int(size)
    if isinstance(size, str):
        return size
    raise bad_size(name, size)


def bad_size(name: str, size: object) -> ConversionError:
    return ConversionError(f"the shape of {name!r} has the size {size!r}; give a positive number, or a name such as N")
