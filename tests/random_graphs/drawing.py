"""A graph as it is drawn, in any format. Each node is run when it is added, so the next can be drawn to fit it.

A dimension is a pair: its size in the first sample, and in the second.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from random_graphs import conditioning
from random_graphs.conditioning import RUNS, SIZES, Rejected

F32, I64, BOOL = np.dtype("float32"), np.dtype("int64"), np.dtype("bool")
ONE = (1, 1)
_TYPES = {
    "f": ["float32"] * 15 + ["float64"],
    "i": ["int64"] * 5 + ["int32"] * 4 + ["int8", "int16"],
    "u": ["uint8"] * 3 + ["uint16"],
    "b": ["bool"],
}


@dataclass(eq=False)
class Tensor:
    name: str
    runs: list

    def __post_init__(self):
        self.dtype, self.rank = self.runs[0].dtype, self.runs[0].ndim
        self.dims = list(zip(self.runs[0].shape, self.runs[1].shape, strict=False))

    def least(self, axis):
        return min(self.dims[axis])

    def size(self, axis):
        """Of an axis that must be fixed."""
        if not is_fixed(self.dims[axis]):
            raise Rejected("the axis is dynamic")
        return self.dims[axis][0]


def is_fixed(dim):
    return dim[0] == dim[1]


def fixed(*sizes):
    return [(size, size) for size in sizes]


class Drawing(random.Random):
    has_negative_axes = True

    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self.is_dynamic, self._is_coarse = self.chance(0.6), self.chance(0.25)
        self.nodes, self.pool = [], []  # the pool has the tensors that a later motif may read
        self._tensors, self._inputs, self._weights, self._free_dims = {}, {}, {}, set()

    def chance(self, probability):
        return self.random() < probability

    def maybe(self, *values):
        """One of the values, or as often None, which leaves an attribute out."""
        return self.choice(values) if self.chance(0.5) else None

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def axis(self, axis, rank):
        """Counted from either end, where the opset allows it."""
        return axis - rank if self.has_negative_axes and self.chance(0.4) else axis

    def any_axis(self, x):
        return self.axis(self.randrange(x.rank), x.rank)

    def some_axes(self, rank, most=5):
        return [self.axis(axis, rank) for axis in self.sample(range(rank), self.randint(1, min(most, rank)))]

    def dtype(self, kinds):
        return np.dtype(self.choice(_TYPES[self.choice(kinds)]))

    def dim(self, low=1, high=5, dynamic=0.4):
        size = self.randint(low, high)
        if not (self.is_dynamic and self.chance(dynamic)):
            return size, size
        self._free_dims.add(dim := (size, size + self.randint(1, 3)))
        return dim

    def unit_at_one_size(self, dim):
        """A dynamic dimension that broadcasts against `dim` only at run time."""
        if not self.is_dynamic:
            return ONE
        self._free_dims.add(unit := self.choice([(1, dim[1]), (dim[0], 1)]))
        return unit

    def free(self, dim):
        """Lets new inputs have this dimension."""
        self._free_dims.add(dim)
        return dim

    def is_free(self, dim):
        """Whether a new input may have this dimension, without being valid only at some sizes."""
        return is_fixed(dim) or dim in self._free_dims

    def pick(self, kinds="f", ranks=(1, 2, 3, 4, 5), fits=lambda _: True, fresh=None):
        """A tensor for a motif to work on: mostly a recent result, or else a new input with the dimensions `fresh`."""
        found = [x for x in self.pool if x.dtype.kind in kinds and x.rank in ranks and fits(x)]
        if found and self.chance(0.92):
            return found[-1] if self.chance(0.8) else self.choice(found)
        rank = min(self.choices(ranks, k=2)) if self.chance(0.3) else self.choice(ranks)
        dims = fresh(rank) if fresh else [self.dim(high=6 if rank < 4 else 4) for _ in range(rank)]
        self.pool.append(x := self.operand(dims, self.dtype(kinds), constant=0.08))
        return x

    def image(self, ranks=(3, 4, 4, 4, 5)):
        """Batch, a fixed number of channels, and space."""

        def fresh(rank):
            space = [self.dim(2, 9 if rank < 5 else 5, 0.6) for _ in range(rank - 2)]
            return [self.dim(1, 2), *fixed(self.choice([1, 2, 3, 4, 4, 6])), *space]

        x = self.pick("f", ranks, lambda x: is_fixed(x.dims[1]) and x.dtype == F32, fresh)
        if x.dtype != F32:
            raise Rejected("the references have few layers in float64")
        return x

    def values(self, shape, dtype, low=None, high=None):
        """Integers include `high`."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.arrays.random(shape) < 0.5)
        if dtype.kind == "f":
            drawn = self.arrays.uniform(-2 if low is None else low, 2 if high is None else high, shape)
            return np.asarray(np.ceil(drawn * 4) / 4 if self._is_coarse else drawn, F32).astype(dtype)
        reach = self.choice([3, 9, 9, 120, 4000, 2**23])
        low = max(-reach, np.iinfo(dtype).min) if low is None else low
        high = min(reach, np.iinfo(dtype).max) if high is None else high
        return np.asarray(self.arrays.integers(low, high, shape, endpoint=True), dtype)

    def operand(self, dims, dtype=F32, low=None, high=None, constant=0.5):
        """A new weight or input with random values."""
        if all(map(is_fixed, dims)) and self.chance(constant):
            return self.constant(self.values([dim[0] for dim in dims], dtype, low, high))
        return self.fed(*(self.values([dim[size] for dim in dims], dtype, low, high) for size in range(SIZES)))

    def weight(self, *shape, dtype=F32, low=-1, high=1):
        return self.operand(fixed(*shape), dtype, low, high, constant=0.9)

    def given(self, array, constant=0.6):
        return self.constant(array) if self.chance(constant) else self.fed(array, array)

    def fed(self, *arrays):
        """An input with these values at the two sizes."""
        x = self.tensor([np.asarray(array) for array in arrays] * (RUNS // SIZES))
        if not all(map(self.is_free, x.dims)):
            raise Rejected("an input would depend on a computed size")
        self._inputs[x.name] = [
            a if a == b else None if self.chance(0.1) else f"n{a}_{b}" if self.chance(0.9) else f"{x.name}_{axis}"
            for axis, (a, b) in enumerate(x.dims)
        ]
        return x

    def constant(self, array, dtype=None):
        x = self.tensor([np.asarray(array, dtype)] * RUNS)
        self._weights[x.name] = x.runs[0]
        return x

    def tensor(self, runs):
        x = Tensor(f"t{len(self._tensors)}", runs)
        self._tensors[x.name] = x
        return x

    def blurred(self, x):
        """`x` with disturbed twins, for an operator that subtracts its mean, which rounds even if `x` is exact."""
        return Tensor(x.name, conditioning.disturbed(x.runs, len(self._tensors), 1))

    def evaluate(self, run, read, is_exact, is_exact_on_a_grid=False, is_passing=False):
        """The tensors that `run` makes of those that it reads."""
        is_plain = all(conditioning.is_undisturbed(x.runs) for x in read)
        by_run = [run(*(x.runs[i] for x in read)) for i in range(SIZES if is_plain else RUNS)]
        results = []
        for runs in zip(*by_run, strict=True):
            runs = list(runs) * (RUNS // len(runs))
            conditioning.check(runs, is_passing)
            stays = is_exact or runs[0].dtype.kind != "f"
            is_coarse = is_plain and is_exact_on_a_grid and all(conditioning.is_on_grid(x.runs) for x in read)
            if not (stays or (is_coarse and conditioning.is_on_grid(runs))):
                terms = max((x.runs[1].size for x in read), default=0) / (runs[1].size or 1)
                runs = conditioning.disturbed(runs, len(self._tensors), terms)
            results.append(self.tensor(runs))
        return results

    @contextmanager
    def scope(self):
        """Collects nodes apart. Nothing of them is left for later motifs."""
        outer, pool = self.nodes, self.pool
        self.nodes, self.pool = [], list(pool)
        try:
            yield self.nodes
        finally:
            self.nodes, self.pool = outer, pool

    def attempt(self, motif):
        """The motif's results, or None with the graph as it was."""
        try:
            with self.scope() as nodes:
                results = motif(self)
                results = results if isinstance(results, list) else [results]
                if any(y.rank > 5 for y in results):
                    raise Rejected("no target has such outputs")
                pool = self.pool
        except Rejected:
            return None
        self.nodes += nodes
        self.pool = pool + results
        return results

    def compose(self, motifs):
        """A sample of one to three motifs. `motifs` says how often each is drawn."""
        results, wanted = [], self.choice([1, 1, 2, 2, 3])
        while True:
            motif = self.choices(list(motifs), list(motifs.values()))[0]
            if made := self.attempt(motif) or self.attempt(motif):
                results += made
                wanted -= 1
            if made and wanted <= 0 and (sample := self.finish(results)):
                return sample

    def finish(self, results):
        """The sample, or None if it has no input yet."""
        raise NotImplementedError

    def outputs_among(self, results, read):
        return [y for y in dict.fromkeys(results) if y.name not in read or y is results[-1] or self.chance(0.15)]
