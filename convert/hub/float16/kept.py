"""The nodes that the caller keeps in float32: by name, by pattern, or by calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from convert.hub.model import Imported
from convert.options.declared import Options
from convert.options.values import as_names
from convert.text import suggestion
from registry import ConversionError
from translators.ir.graph import Node

Origin = tuple[str, str]  # the operator and the name of a source's node


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated:
    """What the samples called for. It takes their place in `Options.calibrate` once they have been run."""

    origins: frozenset[Origin]


class Kept:
    def __init__(self, options: Options, models: Sequence[Imported]) -> None:
        found = options.calibrate
        self._calibrated = found.origins if isinstance(found, Calibrated) else frozenset[Origin]()
        self._names = set[str]()
        if patterns := as_names(options.keep_float32, "keep_float32"):
            graphs = (graph for model in models for graph in (model.source_graph, model.graph))
            known = {word for graph in graphs for node in graph.all_nodes() for word in node.origin}
            self._names.update(*(_matching(pattern, known) for pattern in patterns))

    def is_named(self, node: Node[Any]) -> bool:
        """Tells whether the caller asked to leave the node as it is: in float32, unfused and uncompressed."""
        return not self._names.isdisjoint(node.origin)

    def is_float32(self, node: Node[Any]) -> bool:
        return self.is_named(node) or node.origin in self._calibrated


def _matching(pattern: str, known: set[str]) -> set[str]:
    """Only * and ? are special, since exporters put brackets in names."""
    if pattern in known:
        return {pattern}
    if found := {word for word in known if fnmatchcase(word, pattern.replace("[", "[[]"))}:
        return found
    nearest = suggestion(pattern, sorted(known))
    raise ConversionError(f"the model has no operator type or node {pattern!r} to keep in float32{nearest}")
