"""The input shapes at which a model runs, derived from its graph and from its dimensions' names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convert.hub.interface import Bounds, Port, is_name, shape_flag
from convert.hub.sizes import formula as f
from convert.hub.sizes import intervals, names, solving
from convert.hub.sizes.conditions import Conditions, Need
from convert.hub.sizes.formula import LARGEST, Formula, Term
from convert.hub.sizes.solving import UNBOUNDED_FROM, Box, Point
from convert.hub.sizes.trace import trace
from registry import ConversionError
from translators.ir.dims import Dim
from translators.ir.graph import Graph, Value

Shapes = dict[str, tuple[int, ...]]

_MOST_INPUTS_NAMED = 3


@dataclass(frozen=True, eq=False)
class _Axis:
    """A dynamic axis of an input."""

    port: Port
    number: int
    name: str  # empty where it says nothing
    variable: Formula


@dataclass(frozen=True)
class Wish:
    """The sizes to come as near to as the model allows. Dimensions other than a batch take `sizes` in turn."""

    sizes: Sequence[int]
    batch: int = 1
    inner_axes_are_batches: bool = False  # those with no name, as in a recurrent state of [layers, ?, features]


USUAL = Wish(sizes=[64])


class Relations:
    """`graph` is the model's before it is lowered. Without one, only the names and the ports' ranges are used."""

    def __init__(self, ports: Sequence[Port], graph: Graph[Value] | None, assumes_equal: bool = True) -> None:
        self._ports, self._graph, self._assumes_equal = ports, graph, assumes_equal
        self._axes = [
            _Axis(port, number, _name_of(port, number), f.variable())
            for port in ports
            for number, size in enumerate(port.sizes or ())
            if isinstance(size, str)
        ]
        self._conditions = Conditions(assumes_equal)
        if graph is not None and self._axes:
            values = {port.name: x for port, x in zip(ports, graph.inputs, strict=True)}
            sizes: dict[Dim, Term] = {}
            for axis in self._axes:  # a source may know that two axes are equal, and give them one symbol
                first = sizes.setdefault(values[axis.port.name].shape[axis.number], axis.variable)
                self._conditions.require_equal(first, axis.variable, "dimensions of one name must be equal")
            trace(graph, sizes, self._conditions)

    @cached_property
    def _unassuming(self) -> "Relations | None":
        """For a model in which sizes that broadcast cannot all be equal."""
        return Relations(self._ports, self._graph, assumes_equal=False) if self._assumes_equal else None

    def shapes(self, wish: Wish) -> Shapes:
        """Within the ports' ranges, and agreeing with the names as far as the graph allows."""
        need = None
        for conditions in (self._as_named, self._within_ranges):
            point, need = self._solve(conditions, wish)
            if need is None:
                return self._at(conditions, point)
        if self._unassuming:
            return self._unassuming.shapes(wish)
        assert need
        flags = list(dict.fromkeys(shape_flag(axis.port.name) for axis in self._axes))
        more = " and so on" if len(flags) > _MOST_INPUTS_NAMED else ""
        cause = f"node {need.node!r} needs {need.text}" if need.node else need.text
        raise ConversionError(
            f"no input size was found at which the model is valid ({cause}); "
            f"give one: {' '.join(flags[:_MOST_INPUTS_NAMED])}{more}"
        )

    @cached_property
    def _within_ranges(self) -> Conditions:
        conditions = self._conditions.copy()
        for axis in self._axes:
            low, high = axis.port.bounds.get(axis.number, (1, None))
            text = f"axis {axis.number} of {axis.port.name!r} must be in its range {low}:{high or ''}"
            conditions.require(f.at_most(low, axis.variable), text)
            conditions.require(f.at_most(axis.variable, high or LARGEST), text)
        return conditions

    @cached_property
    def _as_named(self) -> Conditions:
        """With the relations that the names and the graph suggest, and do not need."""
        conditions = self._within_ranges.copy()
        for pair in self._likely_pairs():
            a, b = map(conditions.resolve, pair)
            if len(f.variables_of(a - b)) > 1:  # "past + 1" must not pin the sequence to 1
                conditions.tie(a, b, "sizes that agree with their names")
        return conditions

    def _likely_pairs(self) -> Iterator[tuple[Term, Term]]:
        named: dict[str, Term] = {}
        for axis in self._axes:
            if axis.name:
                yield named.setdefault(axis.name, axis.variable), axis.variable
        yield from ((size, names.meaning(name, self._pins | named)) for name, size in named.items())
        yield from self._conditions.likely_pairs

    @cached_property
    def _pins(self) -> dict[str, Term]:
        """The named dimensions that the caller has fixed in some input."""
        pairs = (pair for port in self._ports for pair in zip(port.declared or (), port.sizes or (), strict=False))
        return {str(name): size for name, size in pairs if is_name(name) and isinstance(size, int)}

    def _solve(self, conditions: Conditions, wish: Wish) -> tuple[Point, Need | None]:
        """The best point, and a need that it does not meet, if there is one."""
        required = _resolved(conditions)
        preferred = [x for x in dict.fromkeys(map(conditions.resolve, conditions.preferred)) if isinstance(x, Formula)]
        wished, firm = self._wishes(conditions, wish)
        everything = dict.fromkeys(wished, (1, LARGEST))
        box = solving.narrow(list(required), everything)
        point = solving.nearest(list(required), preferred, box, wished, firm) if box is not None else wished
        results = solving.evaluate(list(required), {x: intervals.point(size) for x, size in point.items()})
        unmet = (need for need, (holds, _) in zip(required.values(), results, strict=True) if holds != 1)
        return point, next(unmet, None)

    def _wishes(self, conditions: Conditions, wish: Wish) -> tuple[Point, set[Formula]]:
        """For each variable that remains. Those of a batch, or that the caller has pinned elsewhere, are firm."""
        sizes = {axis: conditions.resolve(axis.variable) for axis in self._axes}
        variables = solving.variables_in(sizes.values())
        firm: Point = {}
        for axis, size in sizes.items():
            if not isinstance(size, Formula) or size.op != "variable":
                continue
            if axis.port.default_shape:
                firm[size] = axis.port.default_shape[axis.number]
            elif isinstance(pinned := self._pins.get(axis.name) or names.meaning(axis.name, self._pins), int):
                firm[size] = max(pinned, 1)
            elif _is_batch(axis) or (wish.inner_axes_are_batches and _is_inner(axis)):
                firm.setdefault(size, wish.batch)
        others = [x for x in variables if x not in firm]
        return firm | {x: wish.sizes[i % len(wish.sizes)] for i, x in enumerate(others)}, set(firm)

    def bounds(self) -> dict[str, dict[int, Bounds]]:
        """For each input, the sizes beyond which the model fails, or leaves its ranges, whatever the others are.

        Equal names are not trusted here, since exporters give one name to unrelated dimensions.
        """
        if self._may_broadcast() and self._unassuming:
            return self._unassuming.bounds()
        conditions = self._within_ranges
        required = _resolved(conditions)
        sizes = {axis: conditions.resolve(axis.variable) for axis in self._axes}
        box = solving.narrow(list(required), dict.fromkeys(solving.variables_in(sizes.values()), (1, LARGEST)))
        if box is None:
            return self._unassuming.bounds() if self._unassuming else {}
        box = self._loadable(required, box)
        found: dict[str, dict[int, Bounds]] = {}
        ends = {size: _ends(size, list(required), box) for size in set(sizes.values())}
        lows = self._pins | {axis.name: ends[size][0] for axis, size in sizes.items()}
        given = {axis.name: axis.port.bounds.get(axis.number, (1, None))[1] for axis in sizes}
        highs = self._pins | {name: high for name, high in given.items() if high}
        for axis, size in sizes.items():
            low, high = ends[size]
            if "-" not in axis.name:  # a name such as "past + sequence" rises with its parts
                if isinstance(named_high := names.meaning(axis.name, highs), int):
                    high = max(low, min(named_high, high or named_high))
                if isinstance(named_low := names.meaning(axis.name, lows), int):
                    low = max(low, min(named_low, high or named_low))
            found.setdefault(axis.port.name, {})[axis.number] = low, high
        return found

    def least_to_load(self) -> dict[tuple[str, int], int]:
        """By input and axis, the lower bounds below which Core ML would not even load the model."""
        conditions = self._within_ranges
        required = {x: need for x, need in _resolved(conditions).items() if need.at_least_sizes or not need.node}
        everything = dict.fromkeys(
            solving.variables_in(conditions.resolve(x.variable) for x in self._axes), (1, LARGEST)
        )
        box = self._loadable(required, solving.narrow(list(required), everything) or everything)
        is_checked = set(solving.variables_in(x for x, need in required.items() if need.at_least_sizes))
        corner = self._at(conditions, {x: low for x, (low, _) in box.items()})
        return {
            (axis.port.name, axis.number): corner[axis.port.name][axis.number]
            for axis in self._axes
            if is_checked & f.variables_of(conditions.resolve(axis.variable))
        }

    def _at(self, conditions: Conditions, point: Point) -> Shapes:
        shapes = {
            port.name: [size if isinstance(size, int) else 1 for size in port.sizes or ()] for port in self._ports
        }
        for axis in self._axes:
            shapes[axis.port.name][axis.number] = solving.value_at(conditions.resolve(axis.variable), point)
        return {name: tuple(shape) for name, shape in shapes.items()}

    def _may_broadcast(self) -> bool:
        """Whether two axes were taken to be equal, although by their names one could as well be 1."""
        named = {axis.variable: axis.name for axis in self._axes}
        return any(not named[a] or named[a] != named[b] for a, b in self._conditions.assumed_pairs)

    def _loadable(self, required: Mapping[Term, Need], box: Box) -> Box:
        """With lower bounds that suit the operators which Core ML checks there, such as a top k."""
        checked = [condition for condition, need in required.items() if need.at_least_sizes]
        batches = {self._conditions.resolve(axis.variable) for axis in self._axes if _is_batch(axis)}
        corner = {x: box[x][0] for x in solving.variables_in(checked)}
        raised = solving.nearest(checked, [], box, corner, {x for x in corner if x in batches})
        return box | {x: (low, box[x][1]) for x, low in raised.items()}


def _resolved(conditions: Conditions) -> dict[Term, Need]:
    found: dict[Term, Need] = {}
    for condition, need in conditions.required.items():
        resolved = conditions.resolve(condition)
        if resolved != 1 and resolved is not f.UNKNOWN and (need.at_least_sizes or resolved not in found):
            found[resolved] = need
    return found


def _ends(size: Term, required: Sequence[Term], box: Box) -> Bounds:
    ((low, high),) = solving.evaluate([size], {x: (float(box[x][0]), float(box[x][1])) for x in f.variables_of(size)})
    if len(f.variables_of(size)) > 1:
        high = min([high, *_own_limits(size, required, box)])
    return max(int(low), 1), int(high) if high < UNBOUNDED_FROM else None


def _own_limits(size: Term, required: Sequence[Term], box: Box) -> Iterator[int]:
    """A sum may have an upper bound of its own: past and sequence may each be 511, and together only 512."""
    for condition in required:
        for part in f.parts([condition], {}):
            limit = part.operands[0] + size if part.op == "is_from_zero_up" else None
            if isinstance(limit, int) and _rests_on(condition, part, box):
                yield limit


def _rests_on(condition: Term, part: Formula, box: Box) -> bool:
    """Whether `condition` cannot hold without `part`."""
    values = {x: (float(box[x][0]), float(box[x][1])) for x in f.variables_of(condition)}
    return not np.any(solving.evaluate([condition], {**values, part: intervals.point(0)})[0][1])


def _name_of(port: Port, axis: int) -> str:
    """The file's own name, where the caller has given the axis a range."""
    own = port.declared[axis] if port.declared and axis in port.bounds and len(port.declared) > axis else ""
    return next((str(name) for name in (own, (port.sizes or ())[axis]) if is_name(name)), "")


def _is_inner(axis: _Axis) -> bool:
    return not axis.name and axis.number < len(axis.port.sizes or ()) - 1


def _is_batch(axis: _Axis) -> bool:
    sizes = axis.port.sizes or ()
    named = [i for i in range(len(sizes)) if names.names_a_batch(_name_of(axis.port, i))]
    return len(sizes) > 1 and axis.number == (named[0] if named else 0)
