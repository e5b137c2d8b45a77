"""Progress on a terminal, quiet in a pipe, and interrupts."""

import os
import subprocess
import sys

import pytest
from support.running import FIXTURES
from support.verifying import command

from convert import pipeline

COMMAND = [sys.executable, "-m", "convert", FIXTURES / "shapes.onnx", "out.mlmodel", "--verify"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
def test_progress_shows_on_a_terminal_alone(tmp_path):
    screen, terminal = os.openpty()
    settings = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(COMMAND, cwd=tmp_path, env=settings, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        seen = b""
        with open(screen, "rb", buffering=0) as stream:
            try:
                while chunk := stream.read(4096):
                    seen += chunk
            except OSError:  # how Linux says that the other end has closed
                pass
        results = process.stdout.read()
    assert b"converting" in seen
    assert b"running the target" in seen
    piped = subprocess.run(COMMAND, cwd=tmp_path, capture_output=True, check=True)
    assert (piped.stdout, piped.stderr) == (results, b"")


def test_an_interrupt_leaves_no_traceback(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "convert", interrupt)
    result = command(FIXTURES / "shapes.onnx", tmp_path / "out.mlmodel")
    assert (result.exit_code, result.stdout, result.stderr, list(tmp_path.iterdir())) == (130, "", "interrupted\n", [])


@pytest.mark.parametrize("verb", ["inspect", "ops", "run", "verify"])
def test_each_command_has_its_help(verb):
    assert f"convert {verb} " in command("--help").stdout
    assert command(verb, "-h").stdout.startswith(f"Usage: convert {verb} [OPTIONS]")
