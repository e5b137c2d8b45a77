"""The derived sizes against real ones: Python's arithmetic, and what onnxruntime gives for random graphs."""

import itertools
import random

import pytest
from random_graphs.draft import Draft
from random_graphs.motifs import MOTIFS

from convert.formats.onnx.source import open_model
from convert.hub.model import Request
from convert.hub.sizes import formula as f
from convert.hub.sizes import solving
from convert.hub.sizes.conditions import Conditions
from convert.hub.sizes.relations import Relations
from convert.hub.sizes.trace import trace
from translators.builders.onnx.builder import OnnxBuilder

OPERATIONS = [
    (f.add, lambda a, b: a + b),
    (lambda a, b: a - b, lambda a, b: a - b),
    (f.multiply, lambda a, b: a * b),
    (f.minimum, min),
    (f.maximum, max),
    (f.at_most, lambda a, b: int(a <= b)),
    (f.equal, lambda a, b: int(a == b)),
    (lambda a, b: f.floor_divide(a, f.maximum(b, 1)), lambda a, b: a // max(b, 1)),
    (lambda a, _: f.floor_divide(a, 3), lambda a, _: a // 3),
    (lambda a, b: f.where(f.at_most(4, a), a, b), lambda a, b: a if a >= 4 else b),
]


@pytest.mark.parametrize("seed", range(40))
def test_simplification_keeps_the_value_and_intervals_hold_it(seed):
    draw, (x, y) = random.Random(seed), (f.variable(), f.variable())
    points = list(itertools.product((1, 2, 5, 12), repeat=2))
    made = [(x, [p[0] for p in points]), (y, [p[1] for p in points]), *((n, [n] * len(points)) for n in (-3, 2, 6))]
    for _ in range(10):
        (build, compute), (a, left), (b, right) = draw.choice(OPERATIONS), draw.choice(made), draw.choice(made[-6:])
        made.append((build(a, b), list(map(compute, left, right))))
    for term, values in made:
        assert [solving.value_at(term, {x: p, y: q}) for p, q in points] == values
        ((low, high),) = solving.evaluate([term], {x: (1.0, 12.0), y: (1.0, 12.0)})
        assert low <= min(values) <= max(values) <= high


@pytest.mark.parametrize("seed", [*range(60), 913])
def test_sizes_at_which_a_graph_runs_meet_its_conditions_and_give_its_shapes(seed):
    sample = Draft(seed).compose(MOTIFS)
    if sample.skipped:
        pytest.skip(sample.skipped)
    model = open_model(sample.model).load(OnnxBuilder(), Request())
    variables = {dim: f.variable() for x in model.graph.inputs for dim in x.shape if not isinstance(dim, int)}
    conditions = Conditions(assumes_equal=False)
    facts, bounds = trace(model.graph, variables, conditions), Relations(model.inputs, model.graph).bounds()
    for feeds, results in zip(sample.feeds, sample.expected, strict=True):
        pairs = (pair for x in model.graph.inputs for pair in zip(x.shape, feeds[x.name].shape, strict=True))
        point = {variables[dim]: size for dim, size in pairs if dim in variables}
        assert all(solving.value_at(condition, point) == 1 for condition in conditions.required)
        for name, axes in bounds.items():
            assert all(low <= feeds[name].shape[axis] <= (high or f.LARGEST) for axis, (low, high) in axes.items())
        for y, result in zip(model.graph.outputs, results, strict=True):
            sizes = [] if y.known_shape is None or y.guessed else zip(facts.shape(y), result.shape, strict=True)
            assert all(size is f.UNKNOWN or solving.value_at(size, point) == real for size, real in sizes)
