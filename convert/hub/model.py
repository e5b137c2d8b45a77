"""What sources and targets pass each other: a model as a built ONNX graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from convert.files.reading import PathLike
from convert.hub.float16.trace import Trace
from convert.hub.interface import InputShapes, Metadata, Port, Role, check_name
from convert.hub.outline import Feature, Outline
from convert.text import counted
from registry import Array, ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DType, Graph, Value

FEWEST_COMPRESSED = 64  # a smaller tensor would save a few bytes, for the same loss
# The names by which Vision knows a detector.
CONFIDENCE = "confidence"
COORDINATES = "coordinates"
THRESHOLDS = ("iouThreshold", "confidenceThreshold")


@dataclass(frozen=True, eq=False, repr=False)
class Request:
    """What the caller adds to a source file."""

    input_shapes: InputShapes = field(default_factory=dict)
    input_dtypes: Mapping[str, DType] = field(default_factory=dict)
    function: str | None = None
    keeps_roles: bool = False  # the target declares images, classifiers and states, for one item at a time

    def check_dtypes(self, ports: Sequence[Port]) -> None:
        """Raises if a requested type is not the port's. It is for a source whose file gives its inputs' types."""
        found = {port.name: port.dtype for port in ports}
        for name, dtype in self.input_dtypes.items():
            check_name(name, found, "input")
            if found[name] != dtype:
                raise ConversionError(f"input {name!r} has the type {found[name]} in the model, not {dtype}")


class Classifier(NamedTuple):
    """The names of the outputs that hold a prediction, and the labels in the order of the probabilities."""

    label: str
    probabilities: str | None
    labels: Array  # of strings or int64


class Suppression(NamedTuple):
    """What a detector's target adds after the graph, whose outputs are the scores and the places of all boxes."""

    labels: Array
    iou: float  # the two default thresholds
    confidence: float


@dataclass(eq=False, repr=False)
class Imported:
    """A node that could not be imported stays in `graph` with its problem, which counts only if an output needs it."""

    graph: Graph[Value]
    inputs: list[Port]
    outputs: list[Port]  # their true types and shapes are those of the graph's outputs
    metadata: Metadata
    source_graph: Graph[str]  # as the file has it
    summary: list[str] = field(default_factory=list)  # what the options found in the model, a line each
    suppression: Suppression | None = None

    @property
    def output_names(self) -> list[str]:
        return [port.name for port in self.outputs]

    def output_with(self, role: Role) -> Port | None:
        return next((port for port in self.outputs if port.role == role), None)

    @property
    def classifier(self) -> Classifier | None:
        label, probabilities = self.output_with("label"), self.output_with("probabilities")
        if label is None or label.labels is None:
            return None
        return Classifier(label.name, probabilities.name if probabilities else None, label.labels)


class Loadable(Protocol):
    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        """Builds the model with `g`. The source stays unchanged, so it can be loaded again at other sizes."""


class Source(Loadable, Protocol):
    """A model that has been read."""

    @property
    def files(self) -> list[Path]:
        """All that it is read from, the main one first."""

    @property
    def functions(self) -> list[str]:
        """Its entry points, the default one first. Empty in a format that has only one."""

    def outline(self, function: str | None, read: Callable[[], Imported | None]) -> Outline:
        """`read` loads the model if that can be done, for a format whose files say little."""

    def graph(self) -> Graph[str] | None:
        """Returns the graph as the file has it, or None if only loading the model would tell."""


class Load(Protocol):
    """Builds the model as the caller's options ask for it. `input_shapes` pins it further."""

    @property
    def source(self) -> Source: ...

    def __call__(self, g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported: ...

    def of_function(self, name: str) -> "Load": ...


class Saveable(Protocol):
    def save(self, path: PathLike) -> list[Path]:
        """Returns the files written. A failure leaves existing ones as they were."""


@dataclass(frozen=True)
class Compression:
    """The sizes are the whole target's, without and with the compression. The error is the largest in any weight."""

    tensors: int
    bytes_before: int
    bytes_after: int
    worst_error: float
    worst_share: float  # of the largest weight in the same tensor
    worst_node: str

    def describe(self) -> str:
        if not self.tensors:
            return f"no weights were compressed: no layer has {FEWEST_COMPRESSED} or more that can be"
        worst = f"{self.worst_error:.3g}, at {self.worst_node!r} ({self.worst_share:.2%} of its largest weight)"
        return (
            f"{counted(self.tensors, 'weight tensor')} compressed: the model goes from {self.bytes_before:,} to "
            f"{self.bytes_after:,} bytes; the worst weight error is {worst if self.worst_error else 0}"
        )


@dataclass(eq=False, repr=False)
class Exported:
    model: Saveable
    interface: tuple[tuple[Feature, ...], tuple[Feature, ...]]  # the inputs and the outputs, as written
    imported: Imported | None  # None where the source was carried over as it is
    graph: Graph[Value]  # the target's operations, each with the source's node as its origin
    warnings: list[str]
    min_ios: int | None = None
    summary: list[str] = field(default_factory=list)  # what else the caller should know of the target, a line each
    compression: Compression | None = None
    trace: Trace | None = None  # of a target that computes in float16, for calibration
