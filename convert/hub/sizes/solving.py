"""Solutions of conditions on sizes: how far each variable can go, and the solution nearest to a wish."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from convert.hub.sizes import formula as f
from convert.hub.sizes import intervals
from convert.hub.sizes.formula import LARGEST, Formula, Term
from registry import Array

Box = dict[Formula, tuple[int, int]]  # the least and the greatest value of each variable
Point = dict[Formula, int]
Move = Mapping[Formula, Array]  # sizes to put in place of a point's, in arrays of one length

UNBOUNDED_FROM = 2**24  # a greater bound only echoes LARGEST
# The distances from an end of a range at which it is cut into cells: single sizes at first, then ever wider cells.
_CUTS = np.concatenate([np.arange(1024), np.geomspace(1024, LARGEST, 512).round()])
_MOST_ROUNDS = 8
_SHORT_LINE, _LONG_LINE = 1024, 65536
_GRID_SIDE = 256


def evaluate(terms: Sequence[Term], values: Mapping[Formula, intervals.Interval]) -> list[intervals.Interval]:
    known = dict(values)
    with np.errstate(all="ignore"):
        for part in f.parts(terms, known):
            known[part] = f.interval_of(part, known)
    return [known[x] if isinstance(x, Formula) else intervals.point(x) for x in terms]


def value_at(term: Term, point: Mapping[Formula, int]) -> int:
    return int(evaluate([term], {x: intervals.point(point[x]) for x in f.variables_of(term)})[0][0])


def in_order(variables: Iterable[Formula]) -> list[Formula]:
    return sorted(variables, key=lambda x: x.serial)


def variables_in(conditions: Iterable[Term]) -> list[Formula]:
    return in_order({x for condition in conditions for x in f.variables_of(condition)})


def narrow(conditions: Sequence[Term], box: Box) -> Box | None:
    """The box without the ends at which a condition cannot hold, whatever the other sizes are. None if that is all."""
    if 0 in conditions:
        return None
    box = dict(box)
    about: dict[Formula, list[Term]] = {}
    for condition in conditions:
        for variable in f.variables_of(condition):
            about.setdefault(variable, []).append(condition)
    for _ in range(_MOST_ROUNDS):
        before = dict(box)
        for variable in in_order(about):
            if (ends := _narrow_one(variable, about[variable], box)) is None:
                return None
            box[variable] = ends
        if box == before:
            break
    return box


def _narrow_one(variable: Formula, conditions: Sequence[Term], box: Box) -> tuple[int, int] | None:
    low, high = box[variable]
    cuts = _CUTS[high - low >= _CUTS]
    starts = np.sort(np.concatenate([low + cuts, high - cuts])) if high < UNBOUNDED_FROM else low + cuts
    starts = starts[np.diff(starts, prepend=0) > 0]
    ends = np.append(starts[1:] - 1, high)
    values: dict[Formula, Any] = {x: tuple(map(float, box[x])) for x in variables_in(conditions)}
    is_possible = np.ones(len(starts), bool)
    for _, ever in evaluate(conditions, values | {variable: (starts, ends)}):
        is_possible &= ever != 0
    if not is_possible.any():
        return None
    last = int(ends[is_possible][-1])
    return int(starts[is_possible][0]), last if last < UNBOUNDED_FROM else high


def nearest(required: Sequence[Term], preferred: Sequence[Term], box: Box, wish: Point, firm: set[Formula]) -> Point:
    """The point that breaks the fewest conditions, required ones first, and then is nearest to `wish`.

    Variables in `firm` are the last to leave their wishes.
    """
    point = {x: min(max(size, box[x][0]), box[x][1]) for x, size in wish.items()}
    for group in _independent_groups([*required, *preferred]):
        own = [[x for x in conditions if x in group] for conditions in (required, preferred)]
        start = {x: point[x] for x in variables_in(group)}
        point |= _Search(own[0], own[1], box, start, firm).run()
    return point


def _independent_groups(conditions: Sequence[Term]) -> list[set[Term]]:
    """No two of the groups have a variable in common."""
    groups: dict[Formula, tuple[set[Formula], set[Term]]] = {}
    for condition in conditions:
        touched = {id(group): group for x in f.variables_of(condition) if (group := groups.get(x))}
        merged, *others = sorted(touched.values(), key=lambda group: -len(group[0])) or [(set(), set())]
        for variables, members in (*others, (set(f.variables_of(condition)), {condition})):
            merged[0].update(variables)
            merged[1].update(members)
            groups |= dict.fromkeys(variables, merged)
    return list({id(group): group[1] for group in groups.values()}.values())


class _Score(NamedTuple):
    """Less is better, in this order."""

    broken_required: float
    broken_preferred: float
    firm_distance: float
    other_distance: float


@dataclass(frozen=True)
class _Search:
    """Evaluates the conditions along whole lines of sizes at once, and moves to the best point on any of them."""

    required: Sequence[Term]
    preferred: Sequence[Term]
    box: Box
    wish: Point
    firm: set[Formula]

    def run(self) -> Point:
        """The wider searches are slower, and are only for a required condition."""
        score, point = self._descend(self.wish, partial(self._lines, length=_SHORT_LINE))
        for moves in (partial(self._lines, length=_LONG_LINE), self._grids):
            if score.broken_required:
                score, point = self._descend(point, moves)
        return point

    def _descend(self, point: Point, moves: Callable[[Point], Iterator[Move]]) -> tuple[_Score, Point]:
        """Moves for as long as that mends a condition."""
        score, _ = self._best(point, {})
        while score.broken_required or score.broken_preferred:
            found = [self._best(point, move) for move in moves(point)]
            better, moved = min(found, key=lambda pair: pair[0], default=(score, point))
            if better[:2] >= score[:2]:
                break
            score, point = better, moved
        return score, point

    def _blamed(self, point: Point) -> list[Formula]:
        conditions = [*self.required, *self.preferred]
        results = evaluate(conditions, {x: intervals.point(size) for x, size in point.items()})
        return variables_in(x for x, (holds, _) in zip(conditions, results, strict=True) if not holds)

    def _sizes(self, variable: Formula, count: int) -> Array:
        low, high = self.box[variable]
        return np.minimum(low + np.arange(count, dtype=float), high)

    def _lines(self, point: Point, length: int) -> Iterator[Move]:
        """All variables together come first, so that a picture stays square where it can."""
        blamed = self._blamed(point)
        loose = [x for x in blamed if x not in self.firm]
        for chosen in dict.fromkeys(map(tuple, (loose, blamed, *([x] for x in blamed)))):
            if chosen:
                line = min(self.box[x][0] for x in chosen) + np.arange(length, dtype=float)
                yield {x: np.clip(line, *self.box[x]) for x in chosen}

    def _grids(self, point: Point) -> Iterator[Move]:
        for a, b in itertools.islice(itertools.combinations(self._blamed(point), 2), _GRID_SIDE):
            rows, columns = np.meshgrid(self._sizes(a, _GRID_SIDE), self._sizes(b, _GRID_SIDE))
            yield {a: rows.ravel(), b: columns.ravel()}

    def _best(self, point: Point, move: Move) -> tuple[_Score, Point]:
        """Of the points that `move` makes of `point`."""
        sizes: dict[Formula, Any] = {**point, **move}
        count = max(map(len, move.values()), default=1)
        results = evaluate([*self.required, *self.preferred], {x: intervals.point(sizes[x]) for x in sizes})
        is_broken = np.array([np.broadcast_to(holds != 1, count) for holds, _ in results])
        firm_distance, other_distance = np.zeros((2, count))
        for x, wished in self.wish.items():
            distance = firm_distance if x in self.firm else other_distance
            distance += np.log(sizes[x] / wished) ** 2
        first = len(self.required)
        scores = np.array([is_broken[:first].sum(0), is_broken[first:].sum(0), firm_distance, other_distance])
        best = np.lexsort(scores[::-1])[0]
        return _Score(*scores[:, best]), point | {x: int(line[best]) for x, line in move.items()}
