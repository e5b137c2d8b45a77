"""Branches, loops and sequences."""

import numpy as np
from onnx import helper

from random_graphs.conditioning import RUNS, Rejected
from random_graphs.draft import code, untyped_shape
from random_graphs.drawing import BOOL, I64
from random_graphs.motifs import shapes
from random_graphs.motifs.arithmetic import partner


def _body(d, inputs, build):
    """`build` gets the body's inputs, which hold their values of the first step, and returns its outputs."""
    with d.scope() as nodes:
        inputs = [d.tensor(runs) for runs in inputs]
        outputs = [d.op("Identity", y) for y in build(*inputs)]
    declared = [helper.make_tensor_value_info(x.name, code(x.dtype), [None] * x.rank) for x in inputs]
    return helper.make_graph(nodes, "body", declared, [untyped_shape(y.name, y.dtype) for y in outputs])


def _same_shape(d, x):
    """Continuous, since no twin is disturbed between the steps of a loop."""
    form = d.randrange(5)
    if form == 0:
        return x
    if form == 1:
        return d.op(d.choice(["Tanh", "Neg", "Sigmoid", "Relu"]), x)
    if form == 2 and x.rank:
        return d.op("Sub", x, d.op("ReduceMax", x, axes=[d.any_axis(x)]))
    return d.op(d.choice(["Add", "Mul", "Sub"]), x, partner(d, x, grows=False))


def _condition(d, x):
    form = d.randrange(4)
    if form == 0:
        return d.fed(*d.sample([np.array(True), np.array(False)], 2))
    if form == 1:
        return d.op("Greater", d.op("ReduceSum", x, keepdims=0), 0.1)
    if form == 2:
        return d.constant(d.chance(0.5))
    axis = d.randrange(x.rank)
    return d.op(d.choice(["Equal", "Greater"]), shapes.size_of(d, x, axis), [x.least(axis)])


def branch(d, x=None):
    x, count = x or d.pick("f", (1, 2, 3, 4)), d.choice([1, 1, 2])

    def side():
        if d.chance(0.15):
            return [d.op("Concat", x, x, axis=0), x][:count]
        return [branch(d, x)[0] if d.chance(0.1) else _same_shape(d, x) for _ in range(count)]

    return d.op("If", _condition(d, x), outputs=count, then_branch=_body(d, [], side), else_branch=_body(d, [], side))


def loop(d):
    x, stops, grows = d.pick("f", (1, 2, 3)), d.chance(0.4), d.chance(0.15)
    stacks = not grows and d.chance(0.5)
    trips = d.choice([d.constant(d.randint(0, 3)), d.fed(*map(np.array, d.ints(2, 0, 4)))])
    if d.chance(0.2):
        trips = d.op("Gather", d.op("Shape", x), 0)

    def step(index, going, state):
        y = d.op("Concat", state, x, axis=0) if grows else _same_shape(d, state)
        if d.chance(0.4):
            y = d.op("Add", y, d.op("Cast", index, to=code(y.dtype)))
        if stops:
            going = d.op("Less", index, d.given(np.array(d.randint(0, 2))))
        return [going, y, *[d.choice([y, state, index])] * stacks]

    body = _body(d, [[np.zeros((), I64)] * RUNS, [np.ones((), BOOL)] * RUNS, x.runs], step)
    going = d.given(np.array(d.chance(0.9)), constant=0.8) if stops or d.chance(0.5) else None
    return d.op("Loop", None if stops and d.chance(0.3) else trips, going, x, outputs=1 + stacks, body=body)


def scan(d):
    x = d.pick("f", (2, 3, 4))
    if d.opset < 9:
        raise Rejected("Scan had another form")
    axis = d.any_axis(x)
    state = d.op("ReduceMax", x, axes=[axis], keepdims=0)

    def step(total, row):
        total = d.op("Add", _same_shape(d, total), row)
        return [total, d.choice([total, row])]

    body = _body(d, [state.runs, [run.take(0, axis) for run in x.runs]], step)
    ways = {name: d.maybe([0], [1]) for name in ("scan_input_directions", "scan_output_directions")}
    axes = {"scan_input_axes": [axis], "scan_output_axes": d.maybe([d.any_axis(x)])}
    return d.op("Scan", state, x, outputs=2, body=body, num_scan_inputs=1, **ways, **axes)


MOTIFS = {branch: 2, loop: 2, scan: 1}
