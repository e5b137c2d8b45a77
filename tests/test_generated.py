"""The stubs, the index of translators and the table of options are current."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = runpy.run_path(str(ROOT / ".ci" / "generate.py"))["FILES"]


@pytest.mark.parametrize("path", FILES)
def test_it_is_current(path):
    written = (ROOT / path).read_text(encoding="utf-8")
    assert written == FILES[path](), "run: python .ci/generate.py"
