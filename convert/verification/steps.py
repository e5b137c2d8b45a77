"""Each step of the source by itself, run on the target's own values and held to its own rounding.

At an output, the noise of all layers adds up and can hide a fault. One step has only the noise that it makes itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from convert import progress
from convert.running.engines.base import CannotRun
from convert.verification.bench import Bench
from convert.verification.comparing import Pair, compare, have_one_shape, without_masks
from convert.verification.jumps import is_float, varying_values
from convert.verification.links import OutputLink
from convert.verification.noise import Finding, against_noise
from convert.verification.probe import RUNS, Probe
from convert.verification.results import Comparison
from convert.verification.tolerance import CLEAN_FLOAT16
from registry import Array
from translators.ir.lineage import nodes_behind, reads

_MOST_BYTES_AT_ONCE = 32 << 20  # of the results of the steps that run together
_NOISE_DB = 12  # a tensor under this is noise


class Steps:
    """A step computes one tensor from the last ones before it that both models show.

    `own` and `theirs` are the source's and the target's tensors for the `feeds`, both by the source's names.
    """

    def __init__(
        self, bench: Bench, feeds: Mapping[str, Array], own: Mapping[str, Array], theirs: Mapping[str, Array]
    ) -> None:
        self._file, self._tolerance = bench.source.file, bench.usual_tolerance
        self._image_biases = bench.image_biases
        self._feeds, self._own, self._theirs = feeds, own, theirs

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """The bytes of each step's result, in the graph's order."""
        reading = self._file.try_reading()
        if reading is None:
            raise CannotRun("the source has nodes that only its own runtime knows")
        varying = varying_values(reading.imported.graph)
        floats = {name for name, x in reading.tensors.items() if x in varying and is_float(x)}
        sizes = {}
        for name in self._theirs:
            if name in floats and name in self._own:
                own = self._own[name]
                if own.size and have_one_shape(own, self._theirs[name]):
                    sizes[name] = own.nbytes
        return sizes

    def first_wrong(self) -> Comparison | None:
        """Raises if the source cannot be probed."""
        progress.announce("comparing each step by itself")
        probe = Probe(self._file, self._tolerance, self._image_biases)
        try:
            for names in self._batches():
                if wrong := self._wrong_among(probe, names):
                    return wrong[0]
        finally:
            probe.close()
        return None

    def _batches(self) -> Iterator[list[str]]:
        batch, total = list[str](), 0
        for name, size in self._sizes.items():
            if batch and total + size > _MOST_BYTES_AT_ONCE:
                yield batch
                batch, total = [], 0
            batch.append(name)
            total += size
        if batch:
            yield batch

    def _wrong_among(self, probe: Probe, names: Sequence[str]) -> list[Comparison]:
        feeds = self._feeds_of(names)
        pairs = {name: self._pair(name, expected) for name, expected in probe.unrounded(feeds, names).items()}
        results = {name: compare(name, [pair], CLEAN_FLOAT16) for name, pair in pairs.items()}
        wrong = [name for name, result in results.items() if self._needs_explaining(result)]
        for runs in RUNS:
            if wrong:
                spreads = probe.spreads(feeds, [OutputLink(name, name) for name in wrong], runs)
                wrong = [name for name in wrong if self._is_unexplained(pairs[name], spreads[name])]
        return [results[name] for name in wrong]

    def _feeds_of(self, names: Sequence[str]) -> dict[str, Array]:
        feeds = dict(self._feeds)
        for node in nodes_behind(self._file.graph(), names, self._sizes):
            for name in reads(node):
                if name in self._sizes and name not in feeds:
                    own = self._own[name]
                    feeds[name] = self._theirs[name].reshape(own.shape).astype(own.dtype)
        return feeds

    def _pair(self, name: str, expected: Array) -> Pair:
        got = self._theirs[name]
        return without_masks(expected, got.reshape(expected.shape)) if got.size == expected.size else (expected, got)

    def _needs_explaining(self, result: Comparison) -> bool:
        # All channels share a palette, also after a scale is merged into them, so any one of them may be coarse.
        if self._tolerance.is_palette and result.snr_db is not None:
            return result.snr_db < min(self._tolerance.least_snr, _NOISE_DB)
        return not result.passed

    def _is_unexplained(self, pair: Pair, spread: Array) -> bool:
        return against_noise([pair], [spread], self._tolerance) in (Finding.SUSPECT, Finding.BEYOND)
