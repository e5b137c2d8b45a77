"""A classifier as Core ML's networks hold one: they give scores, and Core ML picks the label."""

from dataclasses import replace

from convert.hub.interface import Port
from convert.hub.model import Imported
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import Value
from translators.ir.match import Constant, Op, match

_BEST_LABEL = Op("Gather", Constant(), Op("ArgMax", "scores"))  # as `recipes.classify` writes it


def scores_behind(label: Value) -> Value | None:
    found = match(_BEST_LABEL, label)
    return found["scores"] if found else None


def give_scores_for_label(model: Imported) -> None:
    """Makes the graph give the scores in the label's place, and adds an output for probabilities if there is none.

    If no scores can be found behind the label, the label and the probabilities become plain tensors.
    """
    label = model.output_with("label")
    outputs = list(model.graph.outputs)
    if label is None:
        return
    position = model.outputs.index(label)
    if (scores := scores_behind(outputs[position])) is None:
        model.outputs = [port if port.labels is None else port.as_tensor() for port in model.outputs]
        return
    outputs[position] = scores
    if model.output_with("probabilities") is None:
        model.outputs.append(Port.of(f"{label.name}_probs", scores, role="probabilities", labels=label.labels))
        outputs.append(scores)
    model.graph = remove_dead_code(replace(model.graph, outputs=outputs))
