"""Computations that need more digits or more range than float16 has: phases, spectra, coordinates and logarithms."""

from collections.abc import Callable, Collection, Iterable, Sequence

from convert.hub.float16.numbers import ARITHMETIC, LARGEST, MOVERS, is_float
from translators.ir.graph import Node, Value, is_integer, present
from translators.ir.match import Either, Number, Op, Through, match, number_of

Nodes = Sequence[Node[Value]]

_FOURIER = {"DFT", "STFT"}
_TRANSFORMS = _FOURIER | {"Conv", "Einsum", "Gemm", "MatMul"}  # exporters write a Fourier transform as any of these
_LOGARITHMS = {"Log", "ReduceLogSum"}
_SUMMING = MOVERS | {"Add", "Cast", "Clip", "CumSum", "Div", "Max", "Mul", "ReduceMean", "ReduceSum", "Where"}
_SPECTRAL = _SUMMING | {"Abs", "Einsum", "MatMul", "Pow", "ReduceL2", "ReduceSumSquare", "Sqrt"}
_COORDINATE_INPUTS = {"AffineGrid": 0, "DeformConv": 2, "GridSample": 1, "MaxRoiPool": 1, "RoiAlign": 1}
_FLOOR = Number(name="floor")
_FLOORED = Through(Either(Op(("Add", "Max"), "x", _FLOOR), Op("Clip", "x", _FLOOR)), MOVERS | {"Cast"})
_RECIPROCAL = Either(Op("Reciprocal", _FLOORED), Op("Div", Number(), _FLOORED))


def sensitive_nodes(nodes: Nodes) -> set[Node[Value]]:
    # Each rule, with the operators of which a graph must hold one for it to find anything.
    rules: dict[Callable[[Nodes], set[Node[Value]]], Iterable[str]] = {
        _angles: {"Cos", "Sin"},
        _spectra: _FOURIER | _LOGARITHMS | {"Sqrt"},
        _arctangents: {"Atan"},
        _coordinates: _COORDINATE_INPUTS,
        _exponentials: _LOGARITHMS,
        _reciprocals: {"Div", "Reciprocal"},
    }
    ops = {node.op for node in nodes}
    return {node for rule, needed in rules.items() if not ops.isdisjoint(needed) for node in rule(nodes)}


def _variables(node: Node[Value]) -> list[Value]:
    return [x for x in present(node.inputs) if is_float(x) and x.const is None]


def _after(
    nodes: Nodes,
    starts: Callable[[Node[Value]], bool],
    passes: Callable[[Node[Value]], bool],
    of_inputs: Callable[[Iterable[bool]], bool] = any,
) -> set[Node[Value] | None]:
    """Returns the nodes that start a run, and those that carry it on from any, or from all, of their inputs."""
    found = set[Node[Value] | None]()
    for node in nodes:
        if starts(node):
            found.add(node)
        elif found and passes(node):
            inputs = _variables(node)
            if inputs and of_inputs(x.producer in found for x in inputs):
                found.add(node)
    return found


def _before(values: Iterable[Value], passes: Callable[[Node[Value]], bool]) -> set[Node[Value]]:
    """Returns the nodes that compute `values`, as far back as they pass."""
    found, waiting = set[Node[Value]](), list(values)
    while waiting:
        if (node := waiting.pop().producer) and node not in found and passes(node):
            found.add(node)
            waiting += _variables(node)
    return found


def _inputs(nodes: Iterable[Node[Value]]) -> list[Value]:
    return [x for node in nodes for x in _variables(node)]


def _is_arithmetic(node: Node[Value]) -> bool:
    return node.op in ARITHMETIC


def _ending_in(nodes: Nodes, ops: Collection[str], run: set[Node[Value] | None]) -> set[Node[Value]]:
    """Returns the nodes of these operators that read from the run, with the part of it that leads to them."""
    ends = {node for node in nodes if node.op in ops and any(x.producer in run for x in _variables(node))}
    return ends | _before(_inputs(ends), run.__contains__)


def _with_transform(values: Iterable[Value]) -> set[Node[Value]]:
    """Returns the transform that made the parts of a spectrum, with the framing before it and the moves after it."""
    values = list(values)
    moves = _before(values, lambda node: node.op in MOVERS | {"Add", "Cast", "Neg", "Where"})
    transforms = {x.producer for x in (*values, *_inputs(moves)) if x.producer and x.producer.op in _TRANSFORMS}
    return moves | transforms | _before(_inputs(transforms), lambda node: node.op in MOVERS | {"Cast", "Mul"})


def _is_outer_product(node: Node[Value]) -> bool:
    """Tells whether it multiplies each number by a row of others, such as a position by frequencies."""
    if node.op not in ("Div", "MatMul", "Mul") or not all(x.known_shape for x in present(node.inputs)):
        return False
    a, b = present(node.inputs)
    if node.op == "MatMul":
        return a.shape[-1] == 1
    return any(x.shape[-1] == 1 != row.shape[-1] and row.const is not None for x, row in ((a, b), (b, a)))


def _angles(nodes: Nodes) -> set[Node[Value]]:
    """An angle that grows with a position or with time, up to its sine. At 2048, float16 counts in steps of 2."""

    def grows(node: Node[Value]) -> bool:
        counts = node.op == "Cast" and is_integer(present(node.inputs)[0].dtype)
        return counts or node.op in ("CumSum", "Range") or _is_outer_product(node)

    def passes(node: Node[Value]) -> bool:
        return node.op in ARITHMETIC or node.op in ("Einsum", "Resize") or _is_outer_product(node)

    growing = _after(nodes, grows, lambda node: passes(node) and node.op not in ("Cos", "Sin"))
    waves = {node for node in _ending_in(nodes, ("Cos", "Sin"), growing) if node.op in ("Cos", "Sin")}
    return waves | _before(_inputs(waves), passes)


def _is_square(node: Node[Value]) -> bool:
    if node.op == "Pow":
        return number_of(node.inputs[1]) == 2
    return node.op in ("ReduceL2", "ReduceSumSquare") or (node.op == "Mul" and node.inputs[0] is node.inputs[1])


def _spectra(nodes: Nodes) -> set[Node[Value]]:
    """A power spectrum spans more than float16 does, and its logarithm shows the rounding of the faintest bins."""
    powers = _after(nodes, _is_square, lambda node: node.op in _SPECTRAL, all)
    spectra = _after(nodes, lambda node: node.op in _FOURIER, lambda node: node.op in _SPECTRAL, all)
    logarithms = _ending_in(nodes, _LOGARITHMS, powers | spectra)
    squares = filter(_is_square, logarithms)
    fourier = _with_transform(y for node in nodes if node.op in _FOURIER for y in present(node.outputs))
    roots = _ending_in(nodes, ("Sqrt",), powers)
    return (
        logarithms | _with_transform(_inputs(squares)) | fourier | roots | {node for node in nodes if node in spectra}
    )


def _arctangents(nodes: Nodes) -> set[Node[Value]]:
    """The phase of a faint bin is the ratio of two numbers that float16 may both round to 0."""
    ratios = _after(nodes, lambda node: node.op == "Div", lambda node: node.op in MOVERS | {"Cast"})
    phases = _ending_in(nodes, ("Atan",), ratios)
    return phases | _with_transform(_inputs(node for node in phases if node.op == "Div"))


def _coordinates(nodes: Nodes) -> set[Node[Value]]:
    """Float16 places a point only to a quarter of a pixel in an image of 512."""
    samplers = {node for node in nodes if node.op in _COORDINATE_INPUTS}
    points = present([node.inputs[_COORDINATE_INPUTS[node.op]] for node in samplers])
    return samplers | _before(points, _is_arithmetic)


def _exponentials(nodes: Nodes) -> set[Node[Value]]:
    """The way from an exponential to its logarithm, where `logarithms.py` has no form for it."""
    terms = _after(nodes, lambda node: node.op in ("Exp", "Softmax"), lambda node: node.op in _SUMMING)
    return _ending_in(nodes, _LOGARITHMS, terms)


def _reciprocals(nodes: Nodes) -> set[Node[Value]]:
    """One over a number with a tiny floor, as in weights by distance, until it is divided out or added to others."""
    chosen, large = set(), set[Value | None]()
    for node in nodes:
        found = match(_RECIPROCAL, node.outputs[0]) if node.op in ("Div", "Reciprocal") else None
        if found and 0 < found.number("floor") < 2 / LARGEST:
            large.update(node.outputs)
        elif large.isdisjoint(node.inputs):
            continue
        elif node.op in _SUMMING and not _cancels(node, large):
            large.update(present(node.outputs))
        chosen.add(node)
    return chosen


def _cancels(node: Node[Value], large: set[Value | None]) -> bool:
    if node.op == "Div":
        return node.inputs[1] in large
    return node.op == "Add" and not large.issuperset(_variables(node))
