"""Built stages as a Core ML pipeline, or as one model where there is only one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from convert.files.reading import LARGEST_PROTO, PathLike
from convert.files.staging import staged
from convert.formats.coreml.schema import Model
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message
from translators.ir.graph import INT, STRING, Node, Value, present
from translators.ir.names import Names

_FIRST_IOS = {1: 11, 2: 12, 3: 12, 4: 13, 5: 14}  # that runs each version of the specification


class ClassicalModel:
    """A converted model. `spec` is its Model proto, which coremltools accepts."""

    def __init__(self, spec: Message) -> None:
        self.spec = spec
        self.min_ios = _FIRST_IOS[spec.specificationVersion]

    def save(self, path: PathLike) -> list[Path]:
        """Write a `.mlmodel` file. A failure leaves an existing file as it was."""
        with staged(Path(path)) as draft:
            draft.write_bytes(self.spec.SerializeToString(deterministic=True))
        return [Path(path)]


def describe(feature: Value, name: str) -> dict[str, Any]:
    kind: dict[str, Any]
    if feature.dtype.names:
        kind = {"dictionaryType": {"stringKeyType" if feature.dtype["key"] == STRING else "int64KeyType": {}}}
    elif feature.shape:
        kind = {"multiArrayType": {"shape": feature.shape, "dataType": "DOUBLE"}}
    elif feature.dtype == STRING:
        kind = {"stringType": {}}
    elif feature.dtype == INT:
        kind = {"int64Type": {}}
    else:
        kind = {"doubleType": {}}
    return {"name": name, "type": kind}


def write_stage(node: Node[Value], names: Names) -> Message:
    inputs = [describe(x, names.of(x, node.op)) for x in present(node.inputs)]
    outputs = [describe(y, names.of(y, node.op)) for y in present(node.outputs)]
    spec = Model(specificationVersion=1, description={"input": inputs, "output": outputs}, **{node.op: node.attributes})
    getattr(spec, node.op).SetInParent()
    for column, feature in zip(spec.featureVectorizer.inputList, inputs, strict=False):
        column.inputColumn = feature["name"]
    if node.op.endswith(("Classifier", "Regressor")):
        spec.description.predictedFeatureName = outputs[0]["name"]
        spec.description.predictedProbabilitiesName = "".join(feature["name"] for feature in outputs[1:])
    return spec


def write_pipeline(stages: Sequence[Message], description: Message) -> ClassicalModel:
    """`description` has the inputs, the outputs and the name of any label. Its other names are filled in."""
    outputs = [feature.name for feature in description.output]
    predictors = {stage.description.predictedFeatureName: stage.WhichOneof("Type") for stage in stages}
    if description.predictedFeatureName:
        dictionaries = (feature.name for feature in description.output if feature.type.HasField("dictionaryType"))
        description.predictedProbabilitiesName = next(dictionaries, "")
    elif len(outputs) == 1 and predictors.get(outputs[0], "").endswith("Regressor"):
        description.predictedFeatureName = outputs[0]

    spec = Model(specificationVersion=max(stage.specificationVersion for stage in stages))
    if len(stages) == 1 and _interface(stages[0].description) == _interface(description):
        spec.CopyFrom(stages[0])
    else:
        only_predicts = set(outputs) <= {description.predictedFeatureName, description.predictedProbabilitiesName}
        is_predictor = only_predicts and description.predictedFeatureName in predictors
        last_kind = stages[-1].WhichOneof("Type")
        if is_predictor and last_kind.endswith("Classifier"):
            pipeline = spec.pipelineClassifier.pipeline
        elif is_predictor and last_kind.endswith("Regressor"):
            pipeline = spec.pipelineRegressor.pipeline
        else:
            pipeline = spec.pipeline  # Core ML expects no particular outputs of a plain one
        pipeline.models.extend(stages)
    spec.description.CopyFrom(description)
    if spec.ByteSize() > LARGEST_PROTO:
        raise ConversionError("the model takes more than the 2 GiB at which a .mlmodel file ends")
    return ClassicalModel(spec)


def _interface(description: Message) -> tuple[object, ...]:
    outputs = {feature.name for feature in description.output}
    return [feature.name for feature in description.input], outputs, description.predictedFeatureName
