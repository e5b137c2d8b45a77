"""A model's scores as a classifier's prediction."""

import json
import math
from collections import Counter

from convert.hub.interface import Port, check_name
from convert.hub.model import Imported
from convert.options.declared import Options
from registry import Array, ConversionError, UnknownShape
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, Value
from translators.ir.match import RESHAPES, Op, Through, match
from translators.recipes.classify import classify

_DEFAULT_LABEL_NAME = "classLabel"  # as in Apple's converter


def find_scores(model: Imported, options: Options, count: int) -> int:
    """The position of the output that the labels belong to."""
    names, outputs = model.output_names, model.graph.outputs
    if options.labels_for is not None:
        check_name(options.labels_for, names, "output")
        return names.index(options.labels_for)
    if len(outputs) == 1:
        return 0
    fits = [position for position, y in enumerate(outputs) if _classes(y) == count or y.guessed]
    if len(fits) != 1:
        sizes = ", ".join(
            f"{name!r} has {_classes(y) or 'no fixed number'}" for name, y in zip(names, outputs, strict=True)
        )
        raise ConversionError(f"there are {count} labels, and of scores {sizes}; choose an output with --labels-for")
    return fits[0]


def _classes(y: Value) -> int | None:
    """The number of scores for one item of a batch."""
    if y.known_shape is None:
        return None
    dims = y.shape[1:] or y.shape
    return math.prod(dim for dim in dims if isinstance(dim, int)) if is_static(dims) else None


def make_classifier(g: OnnxBuilder, model: Imported, options: Options, labels: Array, is_native: bool) -> None:
    """`is_native` says that the target picks the label itself, from the scores of one item."""
    if model.classifier:
        raise ConversionError("the model is already a classifier, with labels of its own")
    position = find_scores(model, options, len(labels))
    name, y = model.output_names[position], model.graph.outputs[position]
    if y.guessed:  # the refusal that it follows says more
        return
    _check_scores(name, y, len(labels), is_native)
    names = [options.label_name or _DEFAULT_LABEL_NAME, options.probabilities_name or name]
    others = [*(port.name for port in model.inputs), *(other for other in model.output_names if other != name)]
    if taken := [new for new in names if new in others or names.count(new) > 1]:
        raise ConversionError(f"the name {taken[0]!r} is taken; choose with --label-name or --probabilities-name")
    if not options.softmax and not _is_normalised(y):
        g.warn(f"{name!r} does not come from a softmax, so the probabilities may be raw scores; --softmax adds one")
    if is_native and (repeated := [label for label, count in Counter(labels.tolist()).items() if count > 1]):
        g.warn(f"the label {repeated[0]!r} is given more than once, and Core ML's dictionary holds one score for it")

    def emit() -> list[Value]:
        g.origin = ("output", name)
        rows = g.Reshape(g.cast(y, FLOAT), [-1, len(labels)])
        rows = g.Softmax(rows, axis=1) if options.softmax else rows
        return classify(g, rows, g.constant(labels))

    end = g.subgraph(emit)
    label, probabilities = end.outputs
    outputs = list(model.graph.outputs)
    outputs[position : position + 1] = [label, probabilities]
    description = model.outputs[position].description
    model.outputs[position : position + 1] = [
        Port.of(names[0], label, role="label", labels=labels),
        Port.of(names[1], probabilities, role="probabilities", labels=labels, description=description),
    ]
    model.graph.nodes += end.nodes
    model.graph.outputs = outputs
    model.metadata.user.pop("class_labels", None)
    if not is_native:
        model.metadata.user["class_labels"] = json.dumps(labels.tolist(), ensure_ascii=False)


def _check_scores(name: str, y: Value, count: int, is_native: bool) -> None:
    if (classes := _classes(y)) is None or (is_native and not is_static(y.shape)):
        raise ConversionError(f"output {name!r} has no fixed number of scores to label; {UnknownShape.remedy}")
    if classes != count:
        raise ConversionError(f"there are {count} labels, and output {name!r} has {classes} scores")
    if is_native and (rows := math.prod(y.static_shape) // count) != 1:
        raise ConversionError(f"a Core ML classifier labels one item at a time, and {name!r} has a batch of {rows}")


def _is_normalised(y: Value) -> bool:
    return match(Through(Op(("Softmax", "Sigmoid")), {*RESHAPES, "Cast", "Transpose"}), y) is not None
