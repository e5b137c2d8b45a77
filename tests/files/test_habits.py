"""What programs and shells expect of any library or command."""

import gc
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support.files import NAMES, other_target, write
from support.onnx_cases import W, parse

from convert import ConversionError, convert_file, convert_onnx, inspect_model, list_operators, run_model, verify_model

linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc or /dev/full")


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def unconvertible():
    return parse("g (float[2,64] x) => (y) { t = MatMul(x, w) y = custom.Unknown(t) }", w=W(64, 300))


def test_results_can_be_pickled(tmp_path):
    source, target = write(tmp_path, "onnx"), tmp_path / "out.mlpackage"
    results = convert_file(source, target, verify=True), verify_model(source, target), inspect_model(target)
    for result in (*results, list_operators()):
        assert through_pickle(result) == result
    run = run_model(source)
    assert (through_pickle(run).outputs["y"] == run.outputs["y"]).all()


def test_errors_can_be_pickled():
    with pytest.raises(ConversionError) as caught:
        convert_onnx(unconvertible())
    copy = through_pickle(caught.value)
    assert (type(copy), str(copy), copy.refusals) == (caught.type, str(caught.value), caught.value.refusals)


@pytest.fixture
def without_collection():
    gc.disable()
    yield
    gc.enable()


def is_mapped(folder):
    return str(folder.resolve()) in Path("/proc/self/maps").read_text()


@linux
@pytest.mark.usefixtures("without_collection")
@pytest.mark.parametrize("kind", NAMES)
def test_no_file_stays_mapped(tmp_path, kind):
    source, target = write(tmp_path, kind), other_target(tmp_path, kind)
    kept = []
    for call in (convert_file, verify_model):
        kept.append(call(source, target))
        assert not is_mapped(tmp_path)
    for call in (inspect_model, run_model):
        kept.append(call(source))
        assert not is_mapped(tmp_path)


@linux
@pytest.mark.usefixtures("without_collection")
def test_an_error_keeps_no_file_mapped(tmp_path):
    source = write(tmp_path, "onnx", model=unconvertible())
    with pytest.raises(ConversionError) as caught:
        convert_file(source, tmp_path / "out.mlmodel")
    assert "Unknown" in str(caught.value)
    assert not is_mapped(tmp_path)


def shell(arguments, folder):
    command = f'"$0" -m convert {arguments}'
    return subprocess.run(["sh", "-c", command, sys.executable], cwd=folder, capture_output=True, text=True)


@linux
@pytest.mark.parametrize("arguments", ["m.onnx out.mlmodel", "--help"])
def test_a_full_output_is_an_error(tmp_path, arguments):
    write(tmp_path, "onnx")
    done = shell(f"{arguments} >/dev/full", tmp_path)
    assert (done.returncode, done.stderr) == (1, "error: standard output cannot be written: No space left on device\n")


@linux
@pytest.mark.parametrize("redirection", [">&-", "2>&-", "| true"])
def test_a_closed_output_does_not_stop_the_work(tmp_path, redirection):
    write(tmp_path, "onnx")
    done = shell(f"m.onnx out.mlmodel {redirection}", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "out.mlmodel").exists()


@pytest.mark.parametrize("name", ["registry.py", "translators.py"])
def test_a_file_that_hides_ours_is_named(tmp_path, name):
    (tmp_path / name).write_text("MODELS = {}\n")
    (script := tmp_path / "export.py").write_text("from convert import convert_file\n")
    last_line = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert f"{name}' hides" in last_line
