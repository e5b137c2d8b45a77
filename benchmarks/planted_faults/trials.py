"""One fault: planted, converted, and verified against the sound network."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from benchmarks.planted_faults.in_graphs import FAULTS, Site
from benchmarks.planted_faults.in_interfaces import InterfaceFault, interface_faults
from benchmarks.planted_faults.networks import Network, run
from convert import ConversionError, convert_onnx, run_model, verify_model

PRECISIONS: dict[str, list[tuple[str, dict[str, Any]]]] = {  # the targets take turns
    "float32": [("mlmodel", {}), ("mlpackage", {"precision": "float32"})],
    "float16": [("mlpackage", {})],
    "int8": [("mlpackage", {"quantize": "int8"})],
}
BEYOND_NOISE = 10  # times the sound conversion's own error
LEAST_NOISE = 1e-5
_MOST_ATTEMPTS = 20  # for each fault that is asked for


@dataclass(frozen=True)
class Outcome:
    network: str
    precision: str
    kind: str
    fault: str
    times_the_noise: float
    status: str
    node: str | None = None
    named: tuple[str, ...] = ()  # the node that is blamed, and then those that the target merged into it


class Trials:
    def __init__(self, network: Network, precision: str, folder: Path) -> None:
        self._network, self._precision, self._folder = network, precision, folder
        self._targets = itertools.cycle(PRECISIONS[precision])
        self._planted: set[int] = set()
        self._source = folder / "source.onnx"
        onnx.save(network.model, self._source)
        sound = self._convert(network.model)
        self.sound_status = verify_model(self._source, sound).status
        results = run_model(sound, network.feeds).outputs
        self._noise = [max(error, LEAST_NOISE) for error in network.errors(list(results.values()))]

    def _convert(self, model: onnx.ModelProto, fault: InterfaceFault | None = None) -> Path:
        to, options = next(self._targets)
        converted = convert_onnx(model, to, **options, **(fault.made if fault else {}))
        if fault and fault.edit:
            fault.edit(converted.spec)
        converted.save(path := self._folder / f"target.{to}")
        return path

    def in_interface(self) -> Iterator[Outcome]:
        for fault in interface_faults(self._network):
            try:
                target = self._convert(fault.model, fault)
            except ConversionError:  # the network cannot take these options
                continue
            status = verify_model(self._source, target, **fault.asked).status
            yield Outcome(self._network.name, self._precision, "interface", fault.name, np.inf, status)

    def in_graph(self, count: int, random: np.random.Generator) -> Iterator[Outcome]:
        """Up to that many different ones, which change a result beyond the noise."""
        kinds = itertools.cycle(random.permutation(list(FAULTS)).tolist())
        outcomes = (self._try(kind, name, random) for kind, name in itertools.islice(kinds, count * _MOST_ATTEMPTS))
        return itertools.islice(filter(None, outcomes), count)

    def _try(self, kind: str, name: str, random: np.random.Generator) -> Outcome | None:
        network, model = self._network, self._network.copy()
        sites = (Site(model, int(position), network.shapes) for position in random.permutation(network.sites))
        site = next((site for site in sites if FAULTS[kind, name](site, random)), None)
        if site is None or (digest := hash(model.SerializeToString())) in self._planted:
            return None
        self._planted.add(digest)
        if (results := run(model, network.feeds)) is None:
            return None
        effect = max(
            error / noise for error, noise in zip(network.errors([*results.values()]), self._noise, strict=True)
        )
        if effect <= BEYOND_NOISE:
            return None
        try:
            target = self._convert(model)
        except ConversionError:  # a refusal needs no verification
            return None
        found = verify_model(self._source, target)
        named = (found.divergence.node, *found.divergence.merged) if found.divergence else ()
        return Outcome(network.name, self._precision, kind, name, effect, found.status, site.node.name, named)
