"""`convert ops`."""

import click

from convert.commands.flags import flags_of
from convert.commands.output import columns, json_flag, reporting

_SOURCES = ("onnx", "neuralnetwork", "mlprogram", "classical", "mxnet")


@click.command(params=flags_of("ops"))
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
        for kind, title in TITLES.items():
            if rows := [row for row in found if row.source == kind]:
                cells = [(row.operator, *(route or "no" for route in row.routes.values())) for row in rows]
                result.lines += ["", *columns([(title, *(f"to {to}" for to in rows[0].routes)), *cells], indent="")]
        result.lines = as_markdown(found).splitlines() if markdown else result.lines[1:] or ["no operator matches"]
