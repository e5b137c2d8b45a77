"""The support table as Markdown, which is docs/operators.md."""

import textwrap
from collections.abc import Sequence

from convert.inspection.operators import OperatorSupport

TITLES = {
    "onnx": "ONNX operators",
    "neuralnetwork": "Core ML NeuralNetwork layers",
    "mlprogram": "Core ML ML Program ops",
    "classical": "Core ML classical models",
    "mxnet": "MXNet operators",
}

_INTRODUCTION = """\
# Operators

Generated from the registry by `convert ops --markdown > docs/operators.md`; a test keeps it current.

A listed operator may still be refused in some forms, or for a part that the target lacks. `convert inspect MODEL` gives
the answer for a model. An ONNX operator with no route still converts where its inputs are constants that can be folded.

| Route | Meaning |
|---|---|
| direct | The target has a rule of its own for the operator |
| composed | It is built from other operators, by a decomposition, an upgrade or ONNX's function body |
| no | It is refused |"""


def as_markdown(operators: Sequence[OperatorSupport]) -> str:
    parts = [_INTRODUCTION]
    for source, title in TITLES.items():
        if rows := [row for row in operators if row.source == source]:
            parts += [f"## {title}", _table(rows) if len(rows[0].routes) > 1 else _list(rows)]
    return "\n\n".join(parts) + "\n"


def _table(rows: Sequence[OperatorSupport]) -> str:
    lines = [["Operator", *rows[0].routes], ["---"] * (1 + len(rows[0].routes))]
    lines += [[f"`{row.operator}`", *(route or "no" for route in row.routes.values())] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _list(rows: Sequence[OperatorSupport]) -> str:
    names = textwrap.fill(", ".join(f"`{row.operator}`" for row in rows), 120, break_on_hyphens=False)
    return f"These {len(rows)} convert to ONNX, and through it to the other targets.\n\n{names}"
