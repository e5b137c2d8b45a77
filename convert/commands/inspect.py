"""`convert inspect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from convert.commands.devices import describe_estimate, describe_risks
from convert.commands.flags import SETTINGS, flags_of
from convert.commands.output import columns, json_flag, plain, reporting
from convert.text import counted, show_size

if TYPE_CHECKING:
    from convert.inspection.api import Inspection, TargetSupport
    from convert.inspection.nodes import GraphNode

_LONGEST_TEXT, _LABELS_SHOWN = 200, 8


@click.command(params=flags_of("inspect"), context_settings=SETTINGS)
@click.argument("model")
@click.option("--graph", is_flag=True, help="List the nodes, with their inferred shapes.")
@click.option("--dot", metavar="FILE.dot", help="Write the graph for Graphviz.")
@json_flag
def inspect(model: str, as_json: bool, **options: Any) -> None:
    """Show MODEL's inputs, outputs, metadata, weights, operators and device risks, and the targets that can take it."""
    with reporting(as_json, model=model) as result:
        from convert.inspection.api import inspect_model

        found = inspect_model(model, **options)
        result.fields |= plain(found)
        oldest = f", for iOS {found.min_ios} and later" if found.min_ios else ""
        result.lines = [f"{model}: {found.kind}, {show_size(found.size)}{oldest}"]
        for title, lines in _sections(found):
            if lines:
                result.lines += ["", title, *lines]
        if options["dot"]:
            result.lines += ["", f"wrote {options['dot']}"]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}... (--json has all of it)"


def _sections(found: "Inspection") -> Iterator[tuple[str, list[str]]]:
    yield "inputs", columns((x.name, x.with_default(), _short(x.description)) for x in found.inputs)
    yield "outputs", columns((y.name, y.with_default(), _short(y.description)) for y in found.outputs)
    labels = ", ".join(map(repr, found.labels[:_LABELS_SHOWN]))
    if len(found.labels) > _LABELS_SHOWN:
        labels += ", ..."
    yield counted(len(found.labels), "label"), [f"  {labels}"] if labels else []
    yield "metadata", columns((key, _short(text)) for key, text in found.metadata.items())
    yield "weights", columns((x.type, f"{x.count:,}", show_size(x.bytes)) for x in found.weights)
    yield counted(sum(found.operators.values()), "operator"), columns(found.operators.items())
    yield "device risks", describe_risks(found.device_risks)
    of_what = "" if found.device_risks is not None else ", as a .mlpackage"
    yield f"Neural Engine (an estimate{of_what})", describe_estimate(found.neural_engine)
    yield "targets", [line for target in found.targets for line in _verdict(target)]
    yield "graph", columns(map(_node_row, found.nodes or ()))


def _node_row(node: "GraphNode") -> tuple[str, str, str]:
    inputs = ", ".join(node.inputs)
    outputs = ", ".join(f"{y.name}: {y}" for y in node.outputs)
    return node.name, node.operator, f"{inputs} -> {outputs}"


def _verdict(target: "TargetSupport") -> list[str]:
    first, *rest = ("yes" if target.supported else f"no: {target.error}").split("\n")
    return [f"  {target.target:9}  {first}", *(f"  {line}" for line in rest)]
