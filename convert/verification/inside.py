"""The tensors inside two models, run and compared wherever their names survive."""

from collections.abc import Mapping
from dataclasses import replace

from convert import progress
from convert.hub.outline import FEWEST_WEIGHTS
from convert.verification.bench import Bench, Trial
from convert.verification.comparing import compare, could_fail, without_masks
from convert.verification.divergence import blamed, first_divergence
from convert.verification.results import Comparison, NodeComparison
from convert.verification.steps import Steps
from convert.verification.tolerance import Tolerance
from registry import Array
from translators.ir.graph import present
from translators.ir.lineage import nodes_behind, reads, written

_STRAY_SHARE = 0.02  # of the whole numbers in a tensor, which narrow floats may put across an edge


class Inside:
    """`failed` are the outputs or the stages that differ, by the source's tensors."""

    def __init__(self, bench: Bench, trial: Trial, failed: Mapping[str, Comparison]) -> None:
        progress.announce("comparing the tensors inside")
        self._ends, self._failed = {link.tensor for link in bench.outputs}, list(failed)
        sample, graph, known = trial.sample, bench.source.file.graph(), bench.tensor_names
        tolerance = replace(bench.usual_tolerance, stray_share=0 if bench.usual_tolerance.is_float32 else _STRAY_SHARE)
        # A Core ML classifier's outputs are not tensors of its graph, and stand for the last that are.
        beyond = self._ends.difference(written(graph))
        self._nodes = nodes_behind(graph, [*self._ends, *failed, *(graph.outputs if beyond else ())], sample.feeds)
        self._failed += [name for name in graph.outputs if name not in self._ends and not beyond.isdisjoint(failed)]
        names = {name: known[name] for node in self._nodes for name in present(node.outputs) if name in known}
        bench.rest()
        got = bench.shelf.put(_by_our_names(bench.target.look_inside(trial.feeds, list(names.values())), names))
        bench.rest()
        expected = bench.shelf.put({**bench.source.look_inside(sample.feeds, list(names)), **sample.results})
        bench.rest()
        self._tensors = {name: replace(output, name=name) for name, output in failed.items()}
        self._expected, self._tolerance = expected, tolerance
        self._steps = Steps(bench, sample.feeds, expected, got)
        self._weights = {name for name, x in graph.constants.items() if x.size >= FEWEST_WEIGHTS}
        for name in (name for name in got if name in expected):
            found = _compare(name, expected[name], got[name], tolerance)
            self._tensors[name] = self._tensors.get(name, found) if found.passed else found

    def along_graph(self) -> tuple[NodeComparison, ...]:
        """Each node that can be compared, by its worst result."""
        found = []
        for node in self._nodes:
            if results := [self._tensors[name] for name in present(node.outputs) if name in self._tensors]:
                worst = max(results, key=lambda result: (not result.passed, result.max_rel_error or 0))
                found.append(NodeComparison(node.origin[1], node.origin[0], worst))
        return tuple(found)

    def divergence(self, has_jumps: bool = False) -> NodeComparison | None:
        if not self._failed:
            return None
        return first_divergence(self._nodes, self._tensors, self._failed, self._tolerance.min_snr, has_jumps)

    def wrong_step(self) -> NodeComparison | None:
        """The first node that is further off than its own rounding explains. Raises if the source cannot be probed."""
        wrong = self._steps.first_wrong()
        if wrong is None:
            return None
        node = next(node for node in self._nodes if wrong.name in node.outputs)
        return blamed(self._nodes, node, replace(wrong, top1_agreement=None), self._tensors)

    def agrees_before_the_end(self) -> bool:
        """Whether the two agree on the last tensors that could show a difference, with no weights after those."""
        silent, last = set(self._ends), set[str]()
        for node in reversed(self._nodes):
            if not silent.isdisjoint(node.outputs):
                if node.subgraphs or not self._weights.isdisjoint(reads(node)):
                    return False
                for name in reads(node):
                    is_telling = name in self._tensors and could_fail([self._expected[name]], self._tolerance)
                    (last if is_telling else silent).add(name)
        return bool(last) and all(self._tensors[name].passed for name in last)


def _by_our_names(tensors: Mapping[str, Array], names: Mapping[str, str]) -> dict[str, Array]:
    return {ours: tensors[theirs] for ours, theirs in names.items() if theirs in tensors}


def _compare(name: str, expected: Array, got: Array, tolerance: Tolerance) -> Comparison:
    """A target may hold a tensor with merged axes."""
    if expected.size == got.size:
        expected, got = without_masks(expected, got.reshape(expected.shape))
    return replace(compare(name, [(expected, got)], tolerance), top1_agreement=None)
