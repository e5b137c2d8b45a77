"""Einstein summation as matrix products."""

import string
from collections import Counter

from registry import Invalid, Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


def _labels(equation: str, operands: tuple[Value, ...]) -> tuple[list[str], str]:
    """Each operand's labels and the output's, with digits for the axes under an ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise Invalid(f"equation={equation!r} does not match its {len(operands)} inputs")
    # How many axes each operand's ellipsis stands for.
    counts = [
        x.rank - len(term.replace("...", "", 1)) if "..." in term else 0
        for term, x in zip(terms, operands, strict=True)
    ]
    dots = string.digits[: max(counts)]
    if not arrow:  # the output then has the labels that appear once, in alphabetical order
        single = [label for label, count in Counter(left).items() if count == 1 and label.isalpha()]
        output = "..." + "".join(sorted(single))
    terms = [term.replace("...", dots[len(dots) - count :]) for term, count in zip(terms, counts, strict=True)]
    if any(len(term) != x.rank for term, x in zip(terms, operands, strict=True)):
        raise Invalid(f"equation={equation!r} does not match the ranks of its inputs")
    return terms, output.replace("...", dots)


def _summed(g: OnnxBuilder, x: Value, term: str, needed: str) -> tuple[Value, str]:
    """`x` with its diagonals taken, and summed over the labels that nothing else needs."""
    while repeated := next((label for label in term if term.count(label) > 1), None):
        first, last = term.index(repeated), term.rindex(repeated)
        steps = g.arange(g.dim(x, first))
        on_diagonal = g.Equal(g.along(steps, first, x.rank), g.along(steps, last, x.rank))
        x = g.ReduceSum(g.Where(on_diagonal, x, 0), [last], keepdims=0)
        term = term[:last] + term[last + 1 :]
    if axes := [axis for axis, label in enumerate(term) if label not in needed]:
        x = g.ReduceSum(x, axes, keepdims=0)
    return x, "".join(label for label in term if label in needed)


def _contract(g: OnnxBuilder, a: Value, left: str, b: Value, right: str, needed: str) -> tuple[Value, str]:
    """The product of two operands as one MatMul, and its labels. `left` and `right` are the labels of `a` and `b`."""
    batch = [label for label in left if label in right and label in needed]
    inner = [label for label in left if label in right and label not in needed]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    a = g.Transpose(a, perm=[left.index(label) for label in batch + rows + inner]) if left else a
    b = g.Transpose(b, perm=[right.index(label) for label in batch + inner + columns]) if right else b
    count = len(batch)
    a_sizes, b_sizes = g.dims(a), g.dims(b)
    heights = a_sizes[count : count + len(rows)]
    depths = a_sizes[count + len(rows) :]
    other_depths = b_sizes[count : count + len(inner)]
    widths = b_sizes[count + len(inner) :]
    if any(1 in pair and pair != (1, 1) for pair in zip(depths, other_depths, strict=True)):
        raise Unsupported("it broadcasts along an axis that it sums over")
    a = g.Reshape(a, [*a_sizes[:count], g.count(heights), g.count(depths)])
    y = g.MatMul(a, g.Reshape(b, [*b_sizes[:count], g.count(other_depths), g.count(widths)]))
    return g.Reshape(y, [*g.dims(y)[:count], *heights, *widths]), "".join(batch + rows + columns)


def by_products(g: OnnxBuilder, operands: tuple[Value, ...], equation: str) -> Value:
    terms, output = _labels(equation, operands)
    y, labels = _summed(g, operands[0], terms[0], "".join(terms[1:]) + output)
    for i in range(1, len(operands)):
        later = "".join(terms[i + 1 :]) + output
        x, x_labels = _summed(g, operands[i], terms[i], labels + later)
        y, labels = _contract(g, y, labels, x, x_labels, later)
    return g.Transpose(y, perm=[labels.index(label) for label in output]) if output else y
