"""What the names of dynamic dimensions say of their sizes."""

import ast
import re
from collections.abc import Callable, Mapping

from convert.hub.sizes import formula as f
from convert.hub.sizes.formula import UNKNOWN, Term

_LONGEST_FORMULA = 200
_ARITHMETIC: dict[type[ast.operator], Callable[[Term, Term], Term]] = {
    ast.Add: f.add,
    ast.Sub: lambda a, b: a - b,
    ast.Mult: f.multiply,
    ast.Div: f.floor_divide,
    ast.FloorDiv: f.floor_divide,
}
_BATCH = re.compile(r"(?i:batch)|^(B|bs|bsz)$")


def names_a_batch(name: str) -> bool:
    return bool(_BATCH.search(name))


def parts_of(name: str) -> list[str]:
    """The names in one such as "past + sequence"."""
    return re.findall(r"[^\W\d]\w*", name)


def meaning(name: str, sizes: Mapping[str, Term]) -> Term:
    """The size that a name such as "past + sequence" stands for, given the sizes of the other names."""
    if name.startswith("total_"):  # as onnxruntime's attention operators call it
        own = name.removeprefix("total_")
        return sizes.get(f"past_{own}", UNKNOWN) + sizes.get(own, UNKNOWN)
    if name.isidentifier() or len(name) > _LONGEST_FORMULA:
        return UNKNOWN
    try:
        return _evaluate(ast.parse(name.strip(), mode="eval").body, sizes)
    except (SyntaxError, ValueError):  # a name is free text
        return UNKNOWN


def _evaluate(node: ast.expr, sizes: Mapping[str, Term]) -> Term:
    if isinstance(node, ast.Name):
        return sizes.get(node.id, UNKNOWN)
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        return _ARITHMETIC[type(node.op)](_evaluate(node.left, sizes), _evaluate(node.right, sizes))
    return UNKNOWN
