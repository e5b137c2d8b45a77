"""What a model asks of its inputs' sizes. An equation that gives one size from others removes that variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from convert.hub.sizes import formula as f
from convert.hub.sizes.formula import UNKNOWN, Formula, Term


@dataclass(frozen=True)
class Need:
    """Why a condition is there."""

    node: str
    text: str  # completes "the node needs"
    at_least_sizes: bool = False  # Core ML checks it at the lower bounds, when it loads the model


class Conditions:
    """The model fails where one of `required` does not hold. It is used as it was meant where `preferred` hold too.

    With `assumes_equal`, two dynamic sizes that broadcast are taken to be equal, although either could be 1.
    """

    def __init__(self, assumes_equal: bool = True) -> None:
        self.required: dict[Term, Need] = {}
        self.preferred: dict[Term, None] = {}
        self.likely_pairs: dict[tuple[Term, Term], None] = {}  # sizes that are usually equal, and need not be
        self.assumed_pairs: list[tuple[Formula, Formula]] = []  # variables that are equal only by that assumption
        self.node = ""
        self._assumes_equal, self._branch_depth = assumes_equal, 0
        self._solved: dict[Formula, Term] = {}
        self._resolved: dict[Formula, Term] = {}

    def copy(self) -> "Conditions":
        other = Conditions(self._assumes_equal)
        other.required, other.preferred = dict(self.required), dict(self.preferred)
        other._solved = dict(self._solved)
        return other

    def resolve(self, x: Term) -> Term:
        """`x` in terms of the variables that remain."""
        if not isinstance(x, Formula):
            return x
        if x in self._resolved:
            return self._resolved[x]
        for part in f.parts([x], self._resolved):
            self._resolved[part] = (
                self._solution(part) if part in self._solved else f.with_operands(part, self._resolved)
            )
        return self._resolved[x]

    def _solution(self, variable: Formula) -> Term:
        chain = [variable]
        while (last := self._solved[chain[-1]]) in self._solved:
            assert isinstance(last, Formula)
            chain.append(last)
        solution = self.resolve(last)
        self._solved.update(dict.fromkeys(chain, solution))
        return solution

    def require(self, condition: Term, text: str, at_least_sizes: bool = False) -> None:
        if condition is not UNKNOWN and condition != 1 and (at_least_sizes or condition not in self.required):
            self.required[condition] = Need(self.node, text, at_least_sizes)

    def prefer(self, condition: Term) -> None:
        if isinstance(condition, Formula) and condition is not UNKNOWN:
            self.preferred[condition] = None

    def require_equal(self, a: Term, b: Term, text: str) -> Term:
        """Returns the one that says more."""
        if a != b:
            a, b = self.resolve(a), self.resolve(b)
            if not self.tie(a, b, text):
                self.require(f.equal(a, b), text)
                self.likely_pairs[a, b] = None  # for when it is required only in a branch
        return self.resolve(b if a is UNKNOWN or not isinstance(b, Formula) else a)

    def require_at_most(self, a: Term, b: Term, text: str) -> None:
        for candidate in _candidates_for_greatest(a):
            condition = f.at_most(candidate, b)
            self.require(condition, text)
            self._note_slack(condition)

    def _note_slack(self, condition: Term) -> None:
        """A mask that must be as long as the keys or longer is usually just as long."""
        if isinstance(condition, Formula) and condition.op == "is_from_zero_up":
            self.likely_pairs[condition.operands[0], 0] = None

    def broadcast(self, a: Term, b: Term) -> Term:
        if a == b or 1 in (a, b):
            return b if a == 1 else a
        a, b = self.resolve(a), self.resolve(b)
        fixed = next((x for x in (a, b) if not isinstance(x, Formula) and x != 1), None)
        if fixed is None and self._assumes_equal and 1 not in (a, b) and self.tie(a, b, "sizes that broadcast"):
            if isinstance(a, Formula) and isinstance(b, Formula) and a.op == b.op == "variable":
                self.assumed_pairs.append((a, b))
            return self.resolve(a)
        same = f.equal(a, b)
        self.require(f.either(same, f.either(f.equal(a, 1), f.equal(b, 1))), "sizes that broadcast")
        if 1 not in (a, b):
            self.prefer(same)
            self._note_slack(same)
        return f.maximum(a, b) if fixed is None else fixed

    def tie(self, a: Term, b: Term, text: str) -> bool:
        """Makes `a` equal to `b` by removing a variable, if that can be done. Both are resolved."""
        solution = None if self._branch_depth else _solve(a - b)
        if solution is None:
            return False
        variable, value = solution
        self._solved[variable] = value
        self._resolved.clear()
        self.require(f.at_most(1, value), text)
        return True

    @contextmanager
    def branch(self) -> Iterator[dict[Term, Need]]:
        """Gathers apart what is required by nodes that may not run."""
        outer, self.required = self.required, {}
        self._branch_depth += 1
        try:
            yield self.required
        finally:
            self._branch_depth -= 1
            self.required = outer


def _candidates_for_greatest(x: Term) -> list[Term]:
    """Terms of which `x` is the greatest. Intervals bound a and b more tightly than they do max(a - b, 0) + b."""
    if not f.is_whole(x):
        return [x]
    for factors, count in f.monomials_of(x).items():
        if len(factors) == 1 and factors[0].op == "maximum" and count == 1:
            return [x - factors[0] + operand for operand in factors[0].operands]
    return [x]


def _solve(zero: Term) -> tuple[Formula, Term] | None:
    """A variable, and its value as a sum of others, at which `zero` is 0. Earlier inputs' variables are kept."""
    if not isinstance(zero, Formula) or not zero.is_whole:
        return None
    monomials = f.monomials_of(zero)
    for variable in sorted(zero.variables, key=lambda x: -x.serial):
        count = monomials.get((variable,))
        value = None if count is None else f.exact_quotient(zero - variable * count, -count)
        if value is None or variable in f.variables_of(value):
            continue
        if all(n > 0 for factors, n in f.monomials_of(value).items() if factors):
            return variable, value
    return None
