"""The report, from a template that escapes all text."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2

from convert import progress
from convert.files.staging import staged
from convert.hub.outline import size_on_disk
from convert.running.model_file import ModelFile
from convert.text import printable, show_size
from convert.verification import wording
from convert.verification.report import plot
from convert.verification.report.rows import Became, by_names, list_rows
from convert.verification.results import Verification


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def write_report(
    path: Path,
    source: ModelFile,
    target: ModelFile,
    verification: Verification,
    became: Became | None = None,
    summary: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> None:
    """Without `became`, what each node became is worked out from the names in the two files."""
    progress.announce("writing the report")
    graph = source.graph()
    rows = list_rows(graph, by_names(graph, target.graph()) if became is None else became, verification.trace)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    style, script = _asset("page.css"), _asset("page.js")
    page = environment.from_string(_asset("page.html")).render(
        sides={"Source": source, "Target": target},
        size_of=lambda file: show_size(size_on_disk(*file.files)),
        show_size=show_size,
        summary=summary,
        warnings=warnings,
        verification=verification,
        wording=wording,
        frame=plot,
        plot=plot.plot_errors(rows),
        rows=rows,
        is_by_names=became is None,
        style=style,
        script=script,
        # The browser then runs this script alone, and loads nothing.
        policy=f"default-src 'none'; style-src 'sha256-{_digest(style)}'; script-src 'sha256-{_digest(script)}'",
    )
    with staged(path) as draft:
        draft.write_bytes(page.encode())
