"""A value as a number times tensors, however its multiplications are grouped."""

from collections import Counter
from typing import NamedTuple

from translators.ir.graph import Value, present
from translators.ir.match import Matcher, is_close, number_of


class Product(NamedTuple):
    coefficient: float
    factors: list[Value]


def as_product(matcher: Matcher, x: Value, depth: int = 4) -> Product:
    """`x` as a product. It is taken apart only at results that nothing else reads."""
    if (number := number_of(x)) is not None:
        return Product(number, [])
    node = matcher.made_by(x, ("Mul", "Div", "Pow"), alone=True)
    if node is None or not depth:
        return Product(1.0, [x])
    a, b = present(node.inputs)
    if node.op == "Pow":
        exponent = number_of(b)
        return Product(1.0, [a] * int(exponent) if exponent in (2, 3) else [x])
    left, right = as_product(matcher, a, depth - 1), as_product(matcher, b, depth - 1)
    if node.op == "Mul":
        return Product(left.coefficient * right.coefficient, left.factors + right.factors)
    if right.coefficient and not right.factors:
        return Product(left.coefficient / right.coefficient, left.factors)
    return Product(1.0, [x])


def is_multiple(matcher: Matcher, y: Value, x: Value, coefficient: float, power: int = 1) -> bool:
    """Whether `y` is `coefficient * x ** power`."""
    found, own = as_product(matcher, y), as_product(matcher, x)
    if Counter(found.factors) != Counter(own.factors * power) or not own.coefficient:
        return False
    return is_close(found.coefficient / own.coefficient**power, coefficient)
