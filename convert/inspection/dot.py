"""A model's graph in Graphviz's DOT language."""

import html
from collections.abc import Container, Sequence

from convert.hub.outline import Feature
from convert.inspection.nodes import GraphNode
from convert.text import printable


def _label(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities in a label, so both are escaped."""
    escaped = (html.escape(printable(line)).replace("\\", "\\\\") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def write_dot(
    inputs: Sequence[Feature], nodes: Sequence[GraphNode], outputs: Sequence[Feature], refused: Container[str]
) -> str:
    """Weights are left out, and refused nodes are red. The identifiers are numbers, so a name is only ever a label."""
    lines = ['node [shape=box, style="rounded,filled", fillcolor="#f1f3f5", fontname=Helvetica]']
    lines.append("edge [fontname=Helvetica, fontsize=10]")
    writers: dict[str, tuple[str, str]] = {}

    def connect(names: Sequence[str], reader: str) -> None:
        for writer, text in (writers[name] for name in names if name in writers):
            lines.append(f"{writer} -> {reader} [label={_label(text)}]")

    for number, feature in enumerate(inputs):
        lines.append(f'in{number} [label={_label(feature.name)}, shape=ellipse, fillcolor="#d0ebff"]')
        writers[feature.name] = f"in{number}", str(feature)
    for number, node in enumerate(nodes):
        colour = ', fillcolor="#ffc9c9"' if node.name in refused else ""
        lines.append(f"node{number} [label={_label(node.operator, node.name)}{colour}]")
        connect(node.inputs, f"node{number}")
        writers |= {tensor.name: (f"node{number}", str(tensor)) for tensor in node.outputs}
    for number, feature in enumerate(outputs):
        lines.append(f'out{number} [label={_label(feature.name)}, shape=ellipse, fillcolor="#d3f9d8"]')
        connect([feature.name], f"out{number}")
    return "digraph model {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
