"""Sizes and conditions as formulas of the inputs' dynamic sizes.

A formula is a polynomial whose factors are variables, or operations such as a floor division. Equal formulas are one
object, so the layers of a deep model share theirs. A condition is a formula that is 1 where it holds, and else 0.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from convert.hub.sizes import intervals

LARGEST = 2**31 - 1  # of any variable

Term: TypeAlias = "int | float | Formula"
Monomial: TypeAlias = tuple["Formula", ...]  # its factors, in the order of their serial numbers
Polynomial: TypeAlias = dict[Monomial, int]

_MOST_MONOMIALS = 256
_serials = itertools.count()
_made: WeakValueDictionary[Any, "Formula"] = WeakValueDictionary()


class Formula:
    """`op` is "variable", "sum", or one of `intervals.OPERATIONS`. `low` and `high` hold for any input."""

    def __init__(self, op: str, operands: tuple[Term, ...] = (), monomials: Polynomial | None = None) -> None:
        self.op, self.operands, self.monomials = op, operands, monomials or {}
        self.serial = next(_serials)  # greater than those of its operands
        self.variables: frozenset[Formula] = frozenset().union(*map(variables_of, operands))
        are_whole = all(map(is_whole, operands))
        self.is_whole: bool = op in intervals.GIVE_WHOLE or (op not in intervals.GIVE_FRACTIONS and are_whole)
        self.low, self.high = 1.0, float(LARGEST)

    def __add__(self, other: Term) -> Term:
        return add(self, other)

    def __sub__(self, other: Term) -> Term:
        return add(self, multiply(other, -1))

    def __rsub__(self, other: Term) -> Term:
        return add(other, multiply(self, -1))

    def __mul__(self, other: Term) -> Term:
        return multiply(self, other)

    def __neg__(self) -> Term:
        return multiply(self, -1)

    __radd__, __rmul__ = __add__, __mul__


def variable() -> Formula:
    made = Formula("variable")
    made.variables = frozenset([made])
    return made


def variables_of(x: Term) -> frozenset[Formula]:
    return x.variables if isinstance(x, Formula) else frozenset()


def is_whole(x: Term) -> bool:
    return x.is_whole if isinstance(x, Formula) else isinstance(x, int)


UNKNOWN = Formula("unknown")  # depends on data. So does whatever is computed from it.
UNKNOWN.low, UNKNOWN.high = -float("inf"), float("inf")


def least(x: Term) -> float:
    return x.low if isinstance(x, Formula) else x


def greatest(x: Term) -> float:
    return x.high if isinstance(x, Formula) else x


def number(x: Any) -> int | float:
    """An int wherever it is whole."""
    return int(x) if isinstance(x, int) or float(x).is_integer() else float(x)


def interval_of(formula: Formula, known: Mapping[Formula, intervals.Interval]) -> intervals.Interval:
    """`known` has the intervals of its operands."""
    if formula.op == "sum":
        return intervals.polynomial(([known[x] for x in xs], factor) for xs, factor in formula.monomials.items())
    operands = (known[x] if isinstance(x, Formula) else intervals.point(x) for x in formula.operands)
    return intervals.OPERATIONS[formula.op](*operands)


def _intern(key: Any, op: str, operands: tuple[Term, ...], monomials: Polynomial | None = None) -> Term:
    if (found := _made.get(key)) is not None:
        return found
    made = Formula(op, operands, monomials)
    low, high = interval_of(made, {x: (x.low, x.high) for x in operands if isinstance(x, Formula)})
    made.low, made.high = float(low), float(high)
    if made.low == made.high:
        return number(made.low)
    if not made.variables or not made.low < made.high:  # a division by zero, or not a number
        return UNKNOWN
    return _made.setdefault(key, made)


def _operation(op: str, *operands: Term) -> Term:
    return UNKNOWN if UNKNOWN in operands else _intern((op, *operands), op, operands)


def monomials_of(x: Term) -> Polynomial:
    if isinstance(x, Formula):
        return x.monomials or {(x,): 1}
    return {(): int(x)} if x else {}


def from_monomials(monomials: Polynomial) -> Term:
    kept = {factors: count for factors, count in monomials.items() if count}
    if not any(kept):
        return kept.get((), 0)
    if len(kept) > _MOST_MONOMIALS or max(map(abs, kept.values())) > 2**128:
        return UNKNOWN
    operands = tuple(dict.fromkeys(x for factors in kept for x in factors))
    if kept == {operands[:1]: 1}:
        return operands[0]
    return _intern(frozenset(kept.items()), "sum", operands, kept)


def _joined(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted((*a, *b), key=lambda x: x.serial)) if a and b else a or b


def add(a: Term, b: Term) -> Term:
    if not isinstance(a, Formula) and not isinstance(b, Formula):
        return a + b
    if UNKNOWN in (a, b) or isinstance(a, float) or isinstance(b, float):
        return _operation("add", a, b)
    total = dict(monomials_of(a))
    for factors, count in monomials_of(b).items():
        total[factors] = total.get(factors, 0) + count
    return from_monomials(total)


def multiply(a: Term, b: Term) -> Term:
    if not isinstance(a, Formula) and not isinstance(b, Formula):
        return a * b
    if UNKNOWN in (a, b) or isinstance(a, float) or isinstance(b, float):
        return _operation("multiply", a, b)
    total: Polynomial = {}
    for (left, m), (right, n) in itertools.product(monomials_of(a).items(), monomials_of(b).items()):
        factors = _joined(left, right)
        total[factors] = total.get(factors, 0) + m * n
    return from_monomials(total)


def product(factors: Iterable[Term]) -> Term:
    total: Term = 1
    for factor in factors:
        total = multiply(total, factor)
    return total


def _leading(monomials: Polynomial) -> Monomial:
    return max(monomials, key=lambda factors: (len(factors), [x.serial for x in reversed(factors)]))


def exact_quotient(a: Term, b: Term) -> "Term | None":
    """By long division, where nothing is left over for any input."""
    if b == 0 or UNKNOWN in (a, b) or not (is_whole(a) and is_whole(b)):
        return None
    divisor = monomials_of(b)
    head, quotient = _leading(divisor), dict[Monomial, int]()
    left = dict(monomials_of(a))
    while left:
        top = _leading(left)
        rest = list(top)
        for factor in head:
            if factor not in rest:
                return None
            rest.remove(factor)
        count, remainder = divmod(left[top], divisor[head])
        if remainder:
            return None
        quotient[tuple(rest)] = count
        for factors, n in divisor.items():
            joined = _joined(tuple(rest), factors)
            left[joined] = left.get(joined, 0) - count * n
        left = {factors: n for factors, n in left.items() if n}
    return from_monomials(quotient)


def floor_divide(a: Term, b: Term) -> Term:
    if (exact := exact_quotient(a, b)) is not None:
        return exact
    if not isinstance(b, int) or b < 1 or a is UNKNOWN or not is_whole(a):
        return _operation("floor_divide", a, b)
    # Whole multiples move out, and nested divisions merge, so that equal sizes are more often one formula.
    monomials = monomials_of(a)
    outside = {factors: count // b for factors, count in monomials.items() if not factors or count % b == 0}
    inside = add(a, multiply(from_monomials(outside), -b))
    offset = monomials_of(inside).get((), 0)
    inner = add(inside, -offset)
    if isinstance(inner, Formula) and inner.op == "floor_divide" and is_whole(inner.operands[0]):
        dividend, divisor = inner.operands
        if isinstance(divisor, int) and divisor > 0:
            return add(from_monomials(outside), floor_divide(add(dividend, offset * divisor), divisor * b))
    return add(from_monomials(outside), _operation("floor_divide", inside, b))


def ceil_divide(a: Term, b: Term) -> Term:
    """For whole numbers, and a divisor above 0."""
    return floor_divide(a + b - 1, b)


def divide(a: Term, b: Term) -> Term:
    exact = exact_quotient(a, b)
    return _operation("divide", a, b) if exact is None else exact


def floor(x: Term) -> Term:
    return x if is_whole(x) else _operation("floor", x)


def rounded(x: Term) -> Term:
    return x if is_whole(x) else _operation("round", x)


def square_root(x: Term) -> Term:
    return _operation("square_root", x)


def _is_never_above(a: Term, b: Term) -> bool:
    if isinstance(a, Formula) and a.op == "minimum" and b in a.operands:
        return True
    if isinstance(b, Formula) and b.op == "maximum" and a in b.operands:
        return True
    return greatest(a) <= least(b) or least(b - a) >= 0


def _in_order(a: Term, b: Term) -> list[Term]:
    return sorted([a, b], key=lambda x: x.serial if isinstance(x, Formula) else -1)


def minimum(a: Term, b: Term) -> Term:
    if _is_never_above(a, b):
        return a
    return b if _is_never_above(b, a) else _operation("minimum", *_in_order(a, b))


def maximum(a: Term, b: Term) -> Term:
    if _is_never_above(a, b):
        return b
    return a if _is_never_above(b, a) else _operation("maximum", *_in_order(a, b))


def where(condition: Term, a: Term, b: Term) -> Term:
    if not isinstance(condition, Formula):
        return a if condition else b
    return a if a == b else _operation("where", condition, a, b)


def at_most(a: Term, b: Term) -> Term:
    return 1 if _is_never_above(a, b) else _operation("is_from_zero_up", b - a)


def equal(a: Term, b: Term) -> Term:
    if a == b and a is not UNKNOWN:
        return 1
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Formula) and one.op in ("minimum", "maximum") and other in one.operands:
            rival = next(x for x in one.operands if x != other)
            return at_most(other, rival) if one.op == "minimum" else at_most(rival, other)
    first, second = _in_order(a, b)
    return _operation("is_zero", second - first)


def either(a: Term, b: Term) -> Term:
    return maximum(a, b)


def all_of(conditions: Iterable[Term]) -> Term:
    total: Term = 1
    for condition in conditions:
        total = minimum(total, condition)
    return total


def parts(formulas: Iterable[Term], done: Mapping[Formula, Any]) -> list[Formula]:
    """The formulas and all that they are made of, operands first. It stops at those in `done`."""
    found: set[Formula] = set()
    waiting = list(formulas)
    while waiting:
        x = waiting.pop()
        if isinstance(x, Formula) and x not in found and x not in done:
            found.add(x)
            waiting += x.operands
    return sorted(found, key=lambda x: x.serial)


def with_operands(formula: Formula, new: Mapping[Formula, Term]) -> Term:
    """The formula with its operands replaced, and simplified again."""
    if all(new[x] is x for x in formula.operands if isinstance(x, Formula)):
        return formula
    if formula.op == "sum":
        total: Term = 0
        for factors, count in formula.monomials.items():
            total = add(total, product([count, *(new[x] for x in factors)]))
        return total
    return _BUILDERS[formula.op](*(new[x] if isinstance(x, Formula) else x for x in formula.operands))


_BUILDERS: dict[str, Any] = {
    **{build.__name__: build for build in (add, multiply, divide, floor_divide, floor, square_root)},
    **{build.__name__: build for build in (minimum, maximum, where)},
    "round": rounded,
    "is_from_zero_up": lambda x: at_most(0, x),
    "is_zero": lambda x: equal(x, 0),
}
