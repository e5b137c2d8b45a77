"""A Core ML pipeline, or one classical model, as the walker's graph: a node for each model that does any work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from convert.formats.coreml.features import probabilities_name
from convert.formats.coreml.nn.reader import read_parameters
from registry import Array, ConversionError, Invalid
from translators.builders.coreml.nn_weights import Message
from translators.classic_to_onnx.detect import INPUT_FIELDS, OUTPUT_FIELDS
from translators.classic_to_onnx.fields import either_vector
from translators.classic_to_onnx.neighbors import neighbor_labels
from translators.classic_to_onnx.trees import tree_labels
from translators.ir.graph import Graph, Node
from translators.ir.names import Names

_CLASSIFIERS = ("glmClassifier", "kNearestNeighborsClassifier", "supportVectorClassifier", "treeEnsembleClassifier")


@dataclass(frozen=True)
class Stage:
    """`inputs` and `outputs` have the feature of each of the node's own, or None where the model declares none."""

    spec: Message
    node: Node[str]
    inputs: Sequence[Message]
    outputs: Sequence[Message]

    @property
    def labels(self) -> Array | None:
        """The labels of a classical classifier or a detector, in the order of its scores. Other stages have none."""
        given = {**self.node.defaults, **self.node.attributes}
        vectors = given.get("stringClassLabels"), given.get("int64ClassLabels")
        if self.node.op == "kNearestNeighborsClassifier":
            return np.unique(neighbor_labels(*vectors, given["defaultStringLabel"], given["defaultInt64Label"]))
        if self.node.op == "treeEnsembleClassifier":
            return tree_labels(given["treeEnsemble"], *vectors)
        return either_vector(*vectors) if any(v is not None and v.vector for v in vectors) else None


def read_stages(spec: Message) -> tuple[Graph[str], list[Stage]]:
    """Returns the graph and its stages. Several may write one feature: its later versions get numbered keys."""
    names = [feature.name for feature in spec.description.input]
    if not spec.description.output:
        raise ConversionError("the model declares no outputs")
    if "" in (*names, *(feature.name for feature in spec.description.output)) or len(set(names)) < len(names):
        raise ConversionError("an input or output of the model has no name, or two inputs have the same one")
    reader = _Reader()
    written = reader.read(spec, "", {name: reader.keys.fresh(name) for name in names})
    outputs = [written[feature.name] for feature in spec.description.output]
    return Graph(names, [stage.node for stage in reader.stages], outputs), reader.stages


class _Reader:
    def __init__(self) -> None:
        self.keys = Names()
        self.stages: list[Stage] = []

    def read(self, spec: Message, name: str, around: Mapping[str, str]) -> dict[str, str]:
        """`around` has the key of each feature so far. Returns the keys of the model's outputs."""
        kind = spec.WhichOneof("Type") or "unknown model"
        if not kind.startswith("pipeline"):
            return self._stage(spec, kind, name or kind, around)
        pipeline = spec.pipeline if kind == "pipeline" else getattr(spec, kind).pipeline
        scope = dict(around)
        for position, model in enumerate(pipeline.models):
            own = pipeline.names[position] if position < len(pipeline.names) else f"model{position}"
            scope |= self.read(model, f"{name}/{own}" if name else own, scope)
        for feature in spec.description.output:
            if feature.name not in scope:
                raise ConversionError(f"no stage of the pipeline produces its output {feature.name!r}")
        return {feature.name: scope[feature.name] for feature in spec.description.output}

    def _stage(self, spec: Message, kind: str, name: str, around: Mapping[str, str]) -> dict[str, str]:
        description = spec.description
        node = Node[str](kind, [], [], {}, (kind, name))
        inputs = {feature.name: feature for feature in description.input}
        outputs = {feature.name: feature for feature in description.output}
        reads, writes = list(inputs), list(outputs)
        optional = []
        if spec.WhichOneof("Type") is None:
            node.problem = Invalid("its kind is missing, or is newer than the installed coremltools")
        elif not kind.startswith(("neuralNetwork", "mlProgram")):
            read_parameters(node, getattr(spec, kind))
        if kind in _CLASSIFIERS:
            writes = [description.predictedFeatureName, probabilities_name(description) or ""]
        elif kind == "featureVectorizer":
            reads = [column.inputColumn for column in spec.featureVectorizer.inputList]
        elif kind == "nonMaximumSuppression":
            # The thresholds are optional, so the stage cannot declare them: it reads them from the pipeline.
            reads = [getattr(spec.nonMaximumSuppression, field) for field in INPUT_FIELDS]
            optional = reads[2:]
            writes = [getattr(spec.nonMaximumSuppression, field) for field in OUTPUT_FIELDS]
            node.attributes["box_counts"] = _box_counts(description.output)
        elif kind == "identity" and set(writes) <= set(reads):
            reads = writes
        if missing := [feature for feature in reads if feature not in around and feature not in optional]:
            raise ConversionError(f"stage {name!r} reads {missing[0]!r}, which nothing before it produces")
        writes += [feature for feature in outputs if feature not in writes]
        written = {feature: self.keys.fresh(feature) for feature in outputs}
        node.inputs = [around.get(feature) for feature in reads]
        node.outputs = [written.get(feature) for feature in writes]
        self.stages.append(Stage(spec, node, [inputs.get(f) for f in reads], [outputs.get(f) for f in writes]))
        return written


def _box_counts(outputs: Sequence[Message]) -> tuple[int, int]:
    """Returns the fewest and the most boxes that a suppression's outputs declare, with -1 for no limit."""
    for array in (feature.type.multiArrayType for feature in outputs):
        if ranges := array.shapeRange.sizeRanges:
            return ranges[0].lowerBound, ranges[0].upperBound
        if len(array.shape) == 2 and array.shape[0] > 0:
            return array.shape[0], array.shape[0]
    return 0, -1
