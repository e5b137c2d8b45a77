"""The first tensor of a float16 program that would overflow, and the nodes to keep in float32."""

from collections.abc import Mapping, Sequence

from convert.running.engines.read_back import ReadBack
from convert.running.engines.rounding import LARGEST_HALF
from convert.running.model_file import ModelFile
from convert.verification.names import attribute_nodes
from convert.verification.results import Overflow
from registry import Array
from translators.ir.graph import Graph, present
from translators.ir.lineage import reads


def find_overflow(
    source: Graph[str], target: ModelFile, tensors: Mapping[str, str], samples: Sequence[Mapping[str, Array]]
) -> Overflow | None:
    """`tensors` maps the source's tensors to the target's, and `samples` are the target's inputs."""
    nodes, halves = target.graph().nodes, target.outline.float16_tensors
    names = [name for node in nodes for name in present(node.outputs) if name in halves]
    exact, peaks = ReadBack(target, for_comparison=True), dict[str, float]()
    for feeds in samples:
        found = exact.peaks(feeds, names)
        peaks |= {name: peak for name, peak in found.items() if peak > peaks.get(name, LARGEST_HALF)}
    exact.close()
    if not peaks:
        return None
    # A reader that stayed in float16 would overflow as it cast its input.
    involved = [node for node in nodes if not peaks.keys().isdisjoint([*node.outputs, *reads(node)])]
    origins = attribute_nodes(source, involved, tensors)
    kept = dict.fromkeys(node.origin[1] for node in origins.values())
    first = next(name for name in names if name in peaks)
    in_source = {theirs: ours for ours, theirs in tensors.items()}
    return Overflow(
        in_source.get(first, first), origins.get(involved[0], involved[0]).origin[1], peaks[first], tuple(kept)
    )
