"""What the options and the source decide of an ML Program: its iOS, its precision, and what stays in float32."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from convert.formats.coreml import contents
from convert.formats.coreml.description import SEVERAL_LISTS_SINCE
from convert.formats.coreml.mil.compress import first_ios_of, ios_for_compression
from convert.formats.coreml.mil.ports import FLOAT16_PORTS_SINCE, STATES_SINCE
from convert.formats.coreml.source import CoreMLSource
from convert.hub.compression.plan import Scheme
from convert.hub.float16.kept import Kept
from convert.hub.model import Imported, Source
from convert.options.declared import Options
from registry import ConversionError
from translators.builders.coreml.mil_limits import DEFAULT_IOS, SPECIFICATION_VERSIONS
from translators.ir.graph import Node, present

_FUNCTIONS_SINCE = 18


class Settings:
    """`models` has one for each function. A source that is a program keeps its own iOS and precision by default."""

    def __init__(self, options: Options, source: Source, models: Sequence[Imported]) -> None:
        program = source.spec if isinstance(source, CoreMLSource) and source.is_program else None
        self.scheme = Scheme.of(options.quantize)
        own_ios = contents.min_ios(program) if program else None
        self.min_ios = self._ios(options, models, own_ios if own_ios in SPECIFICATION_VERSIONS else None)
        self.dtype = np.dtype(options.precision or "float16")
        self._float32_in_source: set[tuple[str, str]] = set()
        if program and options.precision is None:
            halves = contents.float16_results(program)
            self.dtype = np.dtype("float16" if halves else "float32")
            nodes = (node for model in models for node in model.source_graph.all_nodes())
            self._float32_in_source = {
                node.origin for node in nodes if node.op != "cast" and halves.isdisjoint(present(node.outputs))
            }
        self.warnings: list[str] = []
        if options.min_ios is None:
            self._raise_ios(*ios_for_compression(models, self.dtype))
        self._kept = Kept(options, models)
        self.io_precision = options.io_precision

    def _ios(self, options: Options, models: Sequence[Imported], own: int | None) -> int:
        needs = {}
        if self.scheme:
            needs[f"--quantize {options.quantize}"] = first_ios_of(self.scheme)
        if any(port.role == "state" for model in models for port in model.inputs):
            needs["a state"] = STATES_SINCE
        if options.io_precision == "float16":
            needs["--io-precision float16"] = FLOAT16_PORTS_SINCE
        if len(models) > 1:
            needs["a package with several functions (--function takes one)"] = _FUNCTIONS_SINCE
        if options.min_ios is None:
            has_lists = any(sum(bool(port.listed) for port in model.inputs) > 1 for model in models)
            return max([own or DEFAULT_IOS, *needs.values(), SEVERAL_LISTS_SINCE if has_lists else 0])
        for cause, needed in needs.items():
            if options.min_ios < needed:
                raise ConversionError(f"{cause} needs iOS {needed}; pass --min-ios {needed}")
        return int(options.min_ios)

    def _raise_ios(self, wanted: int, cause: str, otherwise: str) -> None:
        if wanted > self.min_ios:
            self.warnings.append(
                f"the package needs iOS {wanted}, for {cause}; with --min-ios {self.min_ios} {otherwise}"
            )
            self.min_ios = wanted

    def keeps(self, node: Node[Any]) -> bool:
        return self._kept.is_named(node)

    def is_float32(self, node: Node[Any]) -> bool:
        return self._kept.is_float32(node) or node.origin in self._float32_in_source
