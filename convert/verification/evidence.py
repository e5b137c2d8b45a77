"""Whether two models' agreement proves anything."""

import shlex
from collections.abc import Sequence
from typing import Any

from convert import pipeline
from convert.options.declared import Options
from convert.options.values import as_names
from convert.running.engines.draws import can_be_seeded, draws
from convert.running.engines.runner import Runner
from convert.running.inputs.data import came_from_read_back
from convert.running.model_file import ModelFile
from convert.text import listed
from registry import ConversionError
from translators.ir.graph import Graph, Value
from translators.ir.lineage import reads

_SAVED = "give the source's real outputs with --expect FILE.npz and their inputs with --data"


def doubts(source: Runner, target: Runner, expect: Any, may_be_swapped: bool) -> list[str]:
    """Why the check could not have caught a wrong translation, each with the way to one that could."""
    way = ", or ".join(filter(None, (source.file.format.way_to_run, _SAVED)))
    checked = (
        "this shows that the target runs, and agrees with our reading of the source, but not that the reading is right"
    )
    if expect is not None:
        is_circular = came_from_read_back(expect)
        return [f"the saved outputs come from our own reader: {checked}; {way}"] if is_circular else []
    if source.is_read_back:
        return [f"the source could only be run through our own reader, which is under test: {checked}; {way}"]
    if source.file.path.samefile(target.file.path):
        return ["the source and the target are the same file"]
    if may_be_swapped and target.is_read_back and _is_reading_of(source.file, target.file):
        return [
            "the source is what our reader makes of the target, so it was compared with itself; name the original first"
        ]
    return []


def _is_reading_of(source: ModelFile, target: ModelFile) -> bool:
    """As when the two paths are given in the wrong order."""
    if source.format is target.format or source.outline.metadata.get("producer") != "model-convert":
        return False
    try:
        again: Any = pipeline.convert(target.source, source.format, Options()).model
    except ConversionError:
        return False
    return bool(again.whole().graph == source.proto.graph)


def unasked_cut(source: ModelFile, target: ModelFile, left_out: Sequence[str]) -> list[str]:
    """A conversion records a cut wherever it can, so one that is only guessed from the names may be a lost node."""
    if not left_out or not target.format.has_metadata:
        return []
    if not source.options.is_given("outputs"):  # constants have left those outputs empty
        return []
    flag = shlex.quote(",".join(as_names(source.options.outputs, "outputs")))
    return [
        f"nothing says that the target was meant to end before {listed(left_out)}; if it was, give --outputs {flag}"
    ]


def random_outputs(source: Runner, target: Runner, expect: Any) -> set[str]:
    """Those of the source's that depend on random numbers which the two cannot be made to share."""
    if (reading := source.file.try_reading()) is None:
        return set()
    graph, tainted = reading.imported.graph, set[Value | None]()
    if not any(map(draws, graph.all_nodes())):
        return set()
    if expect is None and all(side.is_open_to_view and can_be_seeded(side.file) for side in (source, target)):
        return set()
    for node in graph.nodes:
        if any(map(draws, Graph([], [node], []).all_nodes())) or not tainted.isdisjoint(reads(node)):
            tainted.update(node.outputs)
    return {name for name, y in zip(reading.imported.output_names, graph.outputs, strict=True) if y in tainted}
