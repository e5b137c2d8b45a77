"""The sections of `convert inspect` that are about Apple's devices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from convert.text import counted, listed

if TYPE_CHECKING:
    from convert.hub.device_review import Departure, DeviceRisk, NeuralEngineEstimate

_NODES_SHOWN, _OPERATORS_SHOWN = 3, 6


def describe_risks(risks: "Sequence[DeviceRisk] | None") -> list[str]:
    if risks is None:
        return []
    forms: dict[tuple[str, str], list[DeviceRisk]] = {}
    for risk in risks:
        forms.setdefault((risk.id, risk.operator), []).append(risk)
    lines = []
    for alike in forms.values():
        first = alike[0]
        lines += [
            f"  {first.operator} {listed([risk.node for risk in alike], _NODES_SHOWN)} ({first.id})",
            f"    observed: {first.observed}",
            f"    way out:  {first.way_out}",
            f"    report:   {first.source} ({first.confidence} confidence)",
        ]
    return lines or ["  none of the reported forms was found"]


def describe_estimate(estimate: "NeuralEngineEstimate | None") -> list[str]:
    if estimate is None:
        return []
    ops = f"{estimate.ops_staying:,} of {counted(estimate.ops, 'op')}"
    lines = [f"  {_percent(estimate.share)} of the work ({ops}) can stay on it"]
    causes: dict[str, list[Departure]] = {}
    for departure in estimate.leaving:
        causes.setdefault(departure.explanation, []).append(departure)
    for alike in sorted(causes.values(), key=_share, reverse=True):
        lines += _describe_cause(alike)
    return [*lines, *(f"  {note}" for note in estimate.notes)]


def _share(departures: "Sequence[Departure]") -> float:
    return sum(departure.share for departure in departures)


def _describe_cause(alike: "Sequence[Departure]") -> list[str]:
    counts = [f"{len(departure.nodes):,} {departure.operator}" for departure in alike[:_OPERATORS_SHOWN]]
    if others := sum(len(departure.nodes) for departure in alike[_OPERATORS_SHOWN:]):
        counts.append(counted(others, "other"))
    nodes = list(dict.fromkeys(node for departure in alike for node in departure.nodes))
    return [
        f"  {_percent(_share(alike))} leaves ({alike[0].reason}): {alike[0].explanation}",
        f"    ops:   {', '.join(counts)}",
        f"    nodes: {listed(nodes, _NODES_SHOWN)}",
    ]


def _percent(share: float) -> str:
    """Returns the share in percent. One between 0 and 1 is never rounded to 0% or to 100%."""
    share = round(share, 9)  # a sum of shares may miss 1 by a rounding error
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"
