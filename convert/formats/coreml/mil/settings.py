"""What the options and the source decide of an ML Program: its iOS, its precision, and what stays in float32."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from convert.formats.coreml import outline
from convert.formats.coreml.compression import Scheme
from convert.formats.coreml.description import SEVERAL_LISTS_SINCE
from convert.formats.coreml.mil.compress import first_ios
from convert.formats.coreml.mil.ports import STATES_SINCE
from convert.formats.coreml.source import CoreMLSource
from convert.hub.model import Imported, Source
from convert.options.declared import Options
from convert.options.values import as_names
from convert.text import suggestion
from registry import ConversionError
from translators.builders.coreml.mil_limits import DEFAULT_IOS, SPECIFICATION_VERSIONS
from translators.ir.graph import Node, present

_FUNCTIONS_SINCE = 18


class Settings:
    """`models` has one for each function. A source that is a program keeps its own iOS and precision by default."""

    def __init__(self, options: Options, source: Source, models: Sequence[Imported]) -> None:
        program = source.spec if isinstance(source, CoreMLSource) and source.is_program else None
        self.scheme = Scheme.of(options.quantize)
        own_ios = outline.min_ios(program) if program else None
        self.min_ios = self._ios(options, models, own_ios if own_ios in SPECIFICATION_VERSIONS else None)
        self.dtype = np.dtype(options.precision or "float16")
        self._float32_in_source: set[tuple[str, str]] = set()
        if program and options.precision is None:
            halves = outline.float16_results(program)
            self.dtype = np.dtype("float16" if halves else "float32")
            nodes = (node for model in models for node in model.source_graph.all_nodes())
            self._float32_in_source = {
                node.origin for node in nodes if node.op != "cast" and halves.isdisjoint(present(node.outputs))
            }
        self._kept = set(as_names(options.keep_float32, "keep_float32"))
        graphs = (graph for model in models for graph in (model.source_graph, model.graph))
        self._check_kept(node.origin for graph in graphs for node in graph.all_nodes())

    def _ios(self, options: Options, models: Sequence[Imported], own: int | None) -> int:
        needs = {}
        if self.scheme:
            needs[f"--quantize {options.quantize}"] = first_ios(self.scheme)
        if any(port.role == "state" for model in models for port in model.inputs):
            needs["a state"] = STATES_SINCE
        if len(models) > 1:
            needs["a package with several functions (--function takes one)"] = _FUNCTIONS_SINCE
        if options.min_ios is None:
            has_lists = any(sum(bool(port.listed) for port in model.inputs) > 1 for model in models)
            return max([own or DEFAULT_IOS, *needs.values(), SEVERAL_LISTS_SINCE if has_lists else 0])
        for cause, needed in needs.items():
            if options.min_ios < needed:
                raise ConversionError(f"{cause} needs iOS {needed}; pass --min-ios {needed}")
        return int(options.min_ios)

    def keeps(self, node: Node[Any]) -> bool:
        """Whether the caller asked to leave the node as it is: in float32, unfused and uncompressed."""
        return not self._kept.isdisjoint(node.origin)

    def is_float32(self, node: Node[Any]) -> bool:
        return self.keeps(node) or node.origin in self._float32_in_source

    def _check_kept(self, origins: Iterable[tuple[str, str]]) -> None:
        if not self._kept:
            return
        known = {word for origin in origins for word in origin}
        if unknown := sorted(self._kept - known):
            nearest = suggestion(unknown[0], sorted(known))
            raise ConversionError(f"the model has no operator type or node {unknown[0]!r} to keep in float32{nearest}")
