"""What importers and exporters pass each other: a model as a built ONNX graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from convert.interface import Image, InputShapes, Metadata, Port
from registry import Array
from translators.builders.onnx import OnnxBuilder
from translators.graph import DType, Graph, Value


@dataclass(frozen=True)
class Request:
    """What the caller adds to a source file."""

    input_shapes: InputShapes = field(default_factory=dict)
    input_dtypes: Mapping[str, DType] = field(default_factory=dict)
    function: str | None = None


@dataclass(frozen=True)
class Classifier:
    """The names of the outputs that hold a prediction, and the labels in the order of the probabilities."""

    label: str
    probabilities: str | None
    labels: Array  # of strings or int64


@dataclass
class Imported:
    """A node that could not be imported stays in `graph` with its problem, which counts only if an output needs it."""

    graph: Graph[Value]
    inputs: list[Port]
    output_names: list[str]
    metadata: Metadata
    source_graph: Graph[str]  # as the file has it
    classifier: Classifier | None = None
    image_outputs: dict[str, Image] = field(default_factory=dict)


class Source(Protocol):
    """A model that has been read. Loading it leaves it unchanged, so it can be loaded again at other sizes."""

    @property
    def format(self) -> str: ...

    def load(self, g: OnnxBuilder, request: Request) -> Imported: ...


class Load(Protocol):
    """Builds the model as the caller's options ask for it. `input_shapes` pins it further."""

    def __call__(self, g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported: ...


@dataclass(frozen=True)
class Compression:
    """The sizes are the whole target's, without and with the compression. The error is the largest in any weight."""

    tensors: int
    bytes_before: int
    bytes_after: int
    worst_error: float
    worst_share: float  # of the largest weight in the same tensor
    worst_node: str


@dataclass
class Exported:
    model: Any  # it has `save(path)`
    imported: Imported
    graph: Graph[Value]  # the target's operations, each with the source's node as its origin
    warnings: list[str]
    min_ios: int | None = None
    summary: list[str] = field(default_factory=list)  # what else the caller should know of the target, a line each
    compression: Compression | None = None
