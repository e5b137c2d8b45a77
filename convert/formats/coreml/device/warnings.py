"""The warnings of a conversion whose target holds a reported form."""

from typing import TYPE_CHECKING

from convert.formats.coreml.device.risks import find_risks
from convert.formats.coreml.device.stage import Stage
from translators.ir.graph import Graph, Value

if TYPE_CHECKING:
    from convert.hub.device_review import DeviceRisk


def forms_without_twin(graph: Graph[Value], is_program: bool) -> list[str]:
    """`graph` is as the builder left it, so each op has the source's node as its origin."""
    return list(map(warning_of, find_risks(Stage(graph, is_program), only_without_twin=True)))


def warning_of(risk: "DeviceRisk", ending: str = "") -> str:
    """`ending` stands in place of the risk's way out."""
    return f"a device may get node {risk.node!r} ({risk.operator}) wrong: {risk.observed}; {ending or risk.way_out}"
