"""The manual's examples run, its links lead somewhere, and it names every option and every field of a result."""

import dataclasses
import re
import shlex
import shutil
import textwrap
import typing
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.running import FIXTURES
from support.stand_ins import write_those_named_in

import convert
from convert.cli import main
from convert.commands.conversion import conversion
from convert.commands.inspect import inspect
from convert.commands.ops import ops
from convert.commands.run import run
from convert.formats.coreml.device import reports

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
_EXPORTERS = re.compile(r"^(import|from) (torch|transformers|skl2onnx|ultralytics|optimum)", re.MULTILINE)


def examples_in(text):
    """Exports need their frameworks and a download, so a stand-in takes the place of what they write."""
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    blocks = [(language, textwrap.dedent(code).replace("\\\n", "")) for language, code in blocks]
    return [
        (language, code)
        for language, code in blocks
        if (language == "python" and "import" in code and not _EXPORTERS.search(code))
        or re.search(r"^convert ", code, re.MULTILINE)
    ]


EXAMPLES = {page.name: examples_in(text) for page, text in PAGES.items()}


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "fixtures"))
    write_those_named_in("".join(code for _, code in EXAMPLES[page]))
    for language, code in EXAMPLES[page]:
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page, "exec"), {})
        for line in re.findall(r"^convert (.*)", code, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
            assert result.exit_code in (0, *map(int, re.findall(r"# exits (\d)", line))), result.output


def test_every_recipe_has_a_command_that_is_run():
    by_job = re.search(r"^## By job\n(.*?)^## ", PAGES[ROOT / "README.md"], re.DOTALL | re.MULTILINE)[1]
    recipes = re.findall(r"\(docs/([\w-]+\.md)", by_job)
    assert recipes
    for page in recipes:
        assert any(re.search(r"^convert ", code, re.MULTILINE) for _, code in EXAMPLES[page]), page


def anchors(text):
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)}


def test_the_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
            assert anchor in anchors(PAGES[page.parent / target if target else page]), (page.name, target)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in PAGES[ROOT / "README.md"]] == ["README.md"]


def test_every_option_is_in_the_reference():
    named = set(re.findall(r"--[\w-]+", PAGES[ROOT / "docs/command-line.md"]))
    assert {option.opts[0] for option in conversion.params} - named == {"source", "target", "--version"}


def test_the_other_commands_own_options_are_in_the_reference():
    shared = {option.opts[0] for option in conversion.params}
    own = {option.opts[0] for command in (inspect, ops, run) for option in command.params} - shared
    assert own - set(re.findall(r"--[\w-]+", PAGES[ROOT / "docs/inspection.md"])) == {"model", "data", "search"}


def test_keywords_that_are_not_spelled_like_their_flags_are_in_the_reference():
    options = [option for option in conversion.params if option.opts[0].lstrip("-").replace("-", "_") != option.name]
    assert [x.name for x in options if f"`{x.name}`" not in PAGES[ROOT / "docs/python.md"]] == ["as_json"]


def fields_within(kind):
    """The fields of a dataclass, and of those that it holds."""
    if not dataclasses.is_dataclass(kind):
        return {name for part in typing.get_args(kind) for name in fields_within(part)}
    return {name for field in dataclasses.fields(kind) for name in (field.name, *fields_within(field.type))}


@pytest.mark.parametrize("result", ["Conversion", "Verification", "Run", "Inspection", "OperatorSupport"])
def test_every_field_of_a_result_is_in_the_reference(result):
    named = set(re.findall(r"`(\w+)`", PAGES[ROOT / "docs/python.md"]))
    assert fields_within(getattr(convert, result)) - named == set()


def test_the_device_risks_are_those_that_inspect_reports():
    listed = re.search(r"### Forms that have a twin(.*)### Reports", PAGES[ROOT / "docs/devices.md"], re.DOTALL)[1]
    known = {report.id for report in vars(reports).values() if isinstance(report, reports.Report)}
    assert set(re.findall(r"^\| \[?([a-z][\w-]*)", listed, re.MULTILINE)) == known
