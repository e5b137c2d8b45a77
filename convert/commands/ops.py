"""`convert ops`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from convert.commands.flags import SETTINGS, flags_of
from convert.commands.output import columns, json_flag, reporting

if TYPE_CHECKING:
    from convert.inspection.operators import OperatorSupport

_SOURCES = ("onnx", "neuralnetwork", "mlprogram", "classical", "mxnet")


@click.command(params=flags_of("ops"), context_settings=SETTINGS)
@click.argument("search", default="")
@click.option("--from", "source", type=click.Choice(_SOURCES), help="Only the operators of this kind of source.")
@click.option("--markdown", is_flag=True, help="Print the table as Markdown.")
@json_flag
def ops(search: str, source: str | None, markdown: bool, plugins: tuple[str, ...], as_json: bool) -> None:
    """Print how each target takes each operator, or only those with SEARCH in their names.

    An operator is taken by a direct rule, or is composed of others. Some of its forms may still be refused:
    `convert inspect MODEL` gives the answer for a model.
    """
    with reporting(as_json) as result:
        from convert.inspection.operators import list_operators
        from convert.inspection.operators_page import TITLES, as_markdown

        listed = list_operators(plugins=plugins)
        found = [row for row in listed if source in (None, row.source) and search.lower() in row.operator.lower()]
        result.fields["operators"] = found
        if markdown:
            result.lines = as_markdown(found).splitlines()
        else:
            result.lines = _tables(found, TITLES) or ["no operator matches"]


def _tables(operators: "Sequence[OperatorSupport]", titles: Mapping[str, str]) -> list[str]:
    """Returns a table for each kind of source, with an empty line between them."""
    lines: list[str] = []
    for source, title in titles.items():
        rows = [row for row in operators if row.source == source]
        if not rows:
            continue
        heading = (title, *(f"to {target}" for target in rows[0].routes))
        cells = [(row.operator, *(route or "no" for route in row.routes.values())) for row in rows]
        if lines:
            lines.append("")
        lines += columns([heading, *cells], indent="")
    return lines
