"""A write that fails, is interrupted or is killed leaves the old target or the new one, whole."""

import itertools
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from support.files import EXPECTED, FEED, NAMES, contents, dense, write

from convert import ConversionError, convert_file, run_model
from convert.files import staging

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork, or limits on file size")
LAYOUTS = {"file": ["m"], "pair": ["m", "m.data"], "folder": ["m/a", "m/b/c"]}


def save(folder, names, text):
    with staging.staged(folder / "m") as draft:
        for name in names:
            (path := draft.parent / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def at_step(step, act):
    """Calls `act` before that line of the staging code."""
    lines = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename != staging.__file__:
            return None
        if event == "line" and next(lines) == step:
            act()
        return trace

    sys.settrace(trace)


def interrupt():
    raise KeyboardInterrupt


def whole(names):
    return [dict.fromkeys(names, text) for text in (b"old", b"new")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_interrupt_at_every_step(tmp_path, layout):
    names = LAYOUTS[layout]
    for step in itertools.count():
        (folder := tmp_path / str(step)).mkdir()
        save(folder, names, "old")
        try:
            at_step(step, interrupt)
            save(folder, names, "new")
            break
        except KeyboardInterrupt:
            assert contents(folder) in whole(names)
        finally:
            sys.settrace(None)
    assert step > 10
    assert contents(folder) == whole(names)[1]
    assert not [path for path in folder.iterdir() if path.is_symlink() or path.name.startswith(".")]


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_kill_at_every_step(tmp_path, layout):
    names = LAYOUTS[layout]
    for step in itertools.count():
        (folder := tmp_path / str(step)).mkdir()
        save(folder, names, "old")
        if not (child := os.fork()):
            try:
                at_step(step, lambda: os.kill(os.getpid(), signal.SIGKILL))
                save(folder, names, "new")
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        if (found := contents(folder)) not in whole(names):
            assert layout != "file"
            assert not (folder / "m").exists()
            (aside,) = folder.glob(".convert-*/old")
            stepped_aside = {name: (aside / name).read_bytes() for name in names if (aside / name).exists()}
            assert found | stepped_aside == whole(names)[0]
        save(folder, names, "again")
        assert contents(folder) == dict.fromkeys(names, b"again")
        if not status:
            break
    assert step > 10


@posix
@pytest.mark.parametrize("kind", NAMES)
def test_a_full_disk(tmp_path, kind):
    source = write(tmp_path, "mlmodel" if kind == "onnx" else "onnx", model=dense(2))
    target, before = write(tmp_path, kind), contents(tmp_path)
    script = "import resource, convert.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)); convert.cli.main()"
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, source, target], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("cannot be written: File too large")
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("kind", NAMES)
def test_a_folder_that_is_not_a_package_stays(tmp_path, kind):
    source = write(tmp_path, "mlmodel" if kind == "onnx" else "onnx")
    (target := tmp_path / NAMES[kind]).mkdir()
    (target / "Manifest.json").write_text('{"name": "a web app"}')
    before = contents(tmp_path)
    with pytest.raises(ConversionError, match=r"not a package|is a folder"):
        convert_file(source, target)
    assert contents(tmp_path) == before


def test_a_source_inside_the_target_stays(tmp_path):
    target = write(tmp_path, "mlpackage")
    source = write(target, "onnx")
    with pytest.raises(ConversionError, match="would destroy"):
        convert_file(source, target)
    assert source.exists()


@posix
def test_a_source_behind_a_link_stays(tmp_path):
    target = write(tmp_path, "onnx", "m.mlmodel")
    (source := tmp_path / "m.onnx").symlink_to(target)
    with pytest.raises(ConversionError, match="would destroy"):
        convert_file(source, target)


@posix
@pytest.mark.parametrize("kind", NAMES)
def test_a_target_that_is_a_link_is_written_through_and_keeps_its_mode(tmp_path, kind):
    source = write(tmp_path, "mlmodel" if kind == "onnx" else "onnx", model=dense(2))
    for name in ("store", "links"):
        (tmp_path / name).mkdir()
    real = write(tmp_path / "store", kind)
    mode = 0o700 if real.is_dir() else 0o600
    for path in real.parent.iterdir():
        path.chmod(mode)
        (tmp_path / "links" / path.name).symlink_to(path)

    convert_file(source, tmp_path / "links" / real.name, precision="float32")

    assert all(path.is_symlink() for path in (tmp_path / "links").iterdir())
    assert {path.stat().st_mode & 0o777 for path in real.parent.iterdir()} == {mode}
    (y,) = run_model(real, FEED).outputs.values()
    np.testing.assert_allclose(y, 2 * EXPECTED, rtol=1e-4, atol=1e-4)


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(target := tmp_path / "out.mlmodel")
    with pytest.raises(ConversionError, match="not an ordinary file"):
        convert_file(write(tmp_path, "onnx"), target)
    assert target.is_fifo()
