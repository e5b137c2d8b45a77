"""A model's outline: its ports, metadata, weights and operators, in the same terms for every format."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from convert.text import show_shape

ONLY_WHERE_SET = {"only_where_set": True}  # for a field that --json leaves out while it has its default
FEWEST_WEIGHTS = 10  # a smaller constant is a setting, such as a shape or an epsilon


@dataclass(frozen=True)
class Feature:
    """An input or an output.

    `type` is NumPy's name for a tensor's elements, or else a word such as "RGB image", "string" or "dictionary".
    A dynamic size is its name, its range as in "1:512", or "?". `shape` is None where the file does not give it.
    """

    name: str
    type: str
    shape: tuple[int | str, ...] | None
    allowed_shapes: tuple[tuple[int, ...], ...] = ()  # where the model takes only these
    description: str = ""
    role: str = field(default="tensor", metadata=ONLY_WHERE_SET)  # or "image", "label", "probabilities" or "state"
    default_shape: tuple[int, ...] | None = field(default=None, metadata=ONLY_WHERE_SET)  # where Core ML loads it
    color: str = field(default="", metadata=ONLY_WHERE_SET)  # of an image: "rgb", "bgr", "gray" or "float16 gray"

    def __str__(self) -> str:
        if self.allowed_shapes:
            return f"{self.type} {' or '.join(map(show_shape, self.allowed_shapes))}"
        return self.type if self.shape is None else f"{self.type} {show_shape(self.shape)}"

    def with_default(self) -> str:
        """As `str` gives it, and then the default shape of a flexible one."""
        return f"{self}, default {show_shape(self.default_shape)}" if self.default_shape else str(self)


@dataclass(frozen=True)
class Weights:
    """All of a model's weights that are stored in one way. `type` is a name such as "float16" or "4-bit palette"."""

    type: str
    bits: int
    count: int
    bytes: int


@dataclass(frozen=True)
class Outline:
    kind: str  # in words, with its version
    inputs: tuple[Feature, ...]
    outputs: tuple[Feature, ...]
    metadata: Mapping[str, str]
    weights: tuple[Weights, ...]
    operators: Mapping[str, int]
    min_ios: int | None = None
    labels: tuple[str | int, ...] = ()
    computes_in_float16: bool = False
    float16_tensors: frozenset[str] = frozenset()  # the results that a program rounds to float16
    open_outputs: frozenset[str] = frozenset()  # the tensors whose shapes are left for the runtime to find


def size_on_disk(*paths: Path) -> int:
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sum(file.stat().st_size for file in files if file.is_file())


def total_weights(tensors: Iterable[tuple[str, int, int]]) -> tuple[Weights, ...]:
    """From the type, the bits and the count of each stored tensor. The type with most weights comes first."""
    counts = Counter[tuple[str, int]]()
    for kind, bits, count in tensors:
        if count >= FEWEST_WEIGHTS:
            counts[kind, bits] += count
    return tuple(Weights(kind, bits, count, count * bits // 8) for (kind, bits), count in counts.most_common())


def count_operators(names: Iterable[str]) -> Mapping[str, int]:
    return dict(Counter(sorted(names)).most_common())


def filled(entries: Mapping[str, str]) -> Mapping[str, str]:
    return {key: text for key, text in entries.items() if text}
