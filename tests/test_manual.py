"""The manual's examples run, its links lead somewhere, and it names every option."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.running import FIXTURES
from support.stand_ins import write_those_named_in

from convert.cli import main
from convert.commands.conversion import conversion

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
