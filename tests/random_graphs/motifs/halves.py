"""float16 tensors. Their values are small quarters, on which float16 and float32 agree exactly."""

import numpy as np

from random_graphs.conditioning import SIZES
from random_graphs.draft import code
from random_graphs.drawing import F32, fixed, is_fixed

F16 = np.dtype("float16")


def _quarters(d, dims):
    arrays = [(d.values([dim[size] for dim in dims], np.int8, -8, 8) / 4).astype(F16) for size in range(SIZES)]
    arrays = [np.asarray(array) for array in arrays]
    return d.constant(arrays[0]) if all(map(is_fixed, dims)) and d.chance(0.5) else d.fed(*arrays)


def _rearranged(d, x):
    form = d.randrange(6)
    if form == 0:
        return d.op("Transpose", x, perm=d.sample(range(x.rank), x.rank))
    if form == 1:
        return d.op("Concat", x, _quarters(d, x.dims), axis=d.any_axis(x))
    if form == 2:
        return d.op("Gather", x, d.ints(2, 0, x.least(0) - 1))
    if form == 3:
        return d.op("Where", d.op("Greater", x, 0.25), x, d.op("Neg", x))
    if form == 4:
        return d.op("Clip", x, d.constant(-1, F16), d.constant(0.75, F16))
    return d.op(d.choice(["Abs", "Relu", "Floor", "Sign"]), x)


def _arithmetic(d, x):
    form = d.randrange(5)
    if form == 0:
        return d.op("MatMul", x, _quarters(d, [x.dims[-1], d.dim(dynamic=0)]))
    if form == 1:
        return d.op(d.choice(["ReduceSum", "ReduceMax"]), x, axes=[d.any_axis(x)])
    if form == 2 and x.rank > 2:
        return d.op("Conv", x, _quarters(d, fixed(2, x.size(1), *[min(2, x.least(i)) for i in range(2, x.rank)])))
    return d.op(d.choice(["Add", "Sub", "Mul", "Max"]), x, _quarters(d, x.dims[d.randrange(x.rank + 1) :]))


def float16(d):
    """The result is cast, since other motifs would round in float16 where a target does not."""
    x = _quarters(d, [d.dim(high=3) for _ in range(d.randint(1, 4))])
    if d.chance(0.3):
        x = d.op("Cast", d.op("Cast", x, to=code(F32)), to=code(F16))
    for step in d.sample([_rearranged, _rearranged, _arithmetic], d.randint(1, 3)):
        x = step(d, x)
    return d.op("Cast", x, to=code(F32))


MOTIFS = {float16: 4}
