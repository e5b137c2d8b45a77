"""The sections of `convert inspect` that are about Apple's devices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from convert.commands.output import columns
from convert.text import counted, listed

if TYPE_CHECKING:
    from convert.hub.device_review import DeviceRisk, NeuralEngineEstimate

_NODES_SHOWN = 3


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
    ending = "; these leave it:" if estimate.leaving else ""
    rows = (
        (_percent(x.share), x.reason, f"{len(x.nodes):,} {x.operator}", f"{x.explanation}: {_some(x.nodes)}")
        for x in estimate.leaving
    )
    return [
        f"  {_percent(estimate.share)} of the work ({ops}) can stay on it{ending}",
        *columns(rows, indent="    "),
        *(f"  {note}" for note in estimate.notes),
    ]


def _some(nodes: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(nodes)), _NODES_SHOWN)


def _percent(share: float) -> str:
    """Never rounded to none or to all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
