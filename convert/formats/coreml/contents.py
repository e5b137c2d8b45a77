"""Finds things in a Core ML spec: the stages of a pipeline, the ops of a program, and the files of its weights."""

from collections.abc import Iterator

from convert.formats.coreml.package import MODEL_PATH
from translators.builders.coreml.mil_types import BY_NAME
from translators.builders.coreml.nn_weights import Message

_IOS_BY_VERSION = {1: 11, 2: 11, 3: 12, 4: 13, 5: 14, 6: 15, 7: 16, 8: 17, 9: 18, 10: 26}


def body_of(spec: Message) -> Message:
    """Returns the message of the model's own kind, or None if it has no kind."""
    return getattr(spec, kind) if (kind := spec.WhichOneof("Type")) else None


def models_in(spec: Message) -> Iterator[Message]:
    """The model itself, and the stages of a pipeline at any depth."""
    yield spec
    if (spec.WhichOneof("Type") or "").startswith("pipeline"):
        body = body_of(spec)
        for stage in (body.pipeline if hasattr(body, "pipeline") else body).models:
            yield from models_in(stage)


def block_ops(block: Message) -> Iterator[Message]:
    for op in block.operations:
        yield op
        for inner in op.blocks:
            yield from block_ops(inner)


def program_ops(spec: Message) -> Iterator[Message]:
    for function in spec.mlProgram.functions.values():
        for block in function.block_specializations.values():
            yield from block_ops(block)


def values_in(op: Message) -> list[Message]:
    """Returns the op's attributes and the literal values of its arguments."""
    return [*op.attributes.values(), *(item.value for argument in op.inputs.values() for item in argument.arguments)]


def min_ios(spec: Message) -> int | None:
    return _IOS_BY_VERSION.get(max(model.specificationVersion for model in models_in(spec)))


def holds_a_program(spec: Message) -> bool:
    return any(model.HasField("mlProgram") for model in models_in(spec))


def description_of(spec: Message, function: str | None) -> Message:
    described = {entry.name: entry for entry in spec.description.functions}
    chosen = function or spec.description.defaultFunctionName or next(iter(described), "")
    return described.get(chosen, spec.description)


def stored_values(spec: Message) -> list[Message]:
    """The constants that are in a weight file."""
    values = (value for model in models_in(spec) for op in program_ops(model) for value in values_in(op))
    return [value for value in values if value.blobFileValue.fileName]


def weight_file_names(spec: Message) -> set[str]:
    """Returns the paths of the weight files, relative to the spec's folder."""
    return {value.blobFileValue.fileName.removeprefix(MODEL_PATH) for value in stored_values(spec)}


def float16_results(spec: Message) -> set[str]:
    """The tensors that a program computes and then holds as float16."""
    ops = (op for model in models_in(spec) for op in program_ops(model) if not op.type.startswith("const"))
    return {y.name for op in ops for y in op.outputs if y.type.tensorType.dataType == BY_NAME["fp16"].number}
