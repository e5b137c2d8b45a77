import json
import subprocess
import sys
from importlib.metadata import entry_points

import onnx
import pytest
from click.testing import CliRunner
from coremltools.models.utils import load_spec
from support.onnx_cases import parse
from support.running import FIXTURES

from convert.cli import main, run_as_process

SOURCE = FIXTURES / "shapes.onnx"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def saved(graph, folder):
    onnx.save(parse(graph) if isinstance(graph, str) else graph, folder / "in.onnx")
    return folder / "in.onnx"


def test_the_three_ways_to_start_it(tmp_path):
    scripts = entry_points(group="console_scripts")
    assert scripts["convert"].load() is scripts["model-convert"].load() is run_as_process
    done = subprocess.run(
        [sys.executable, "-m", "convert", SOURCE, "out.mlmodel"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("wrote out.mlmodel, ")


def test_a_file_that_a_plugin_leaves_open_is_flushed(tmp_path):
    (tmp_path / "plugin.py").write_text("import sys\nsys.log = open('log.txt', 'w')\nsys.log.write('loaded')\n")
    arguments = [sys.executable, "-m", "convert", SOURCE, "out.mlmodel", "--plugin", "plugin.py"]
    subprocess.run(arguments, cwd=tmp_path, capture_output=True, check=True)
    assert (tmp_path / "log.txt").read_text() == "loaded"


@pytest.mark.parametrize(
    ("name", "ending", "output"),
    [
        ("o.mlmodel", ", for iOS 13 and later", "y"),
        ("o.mlpackage", ", for iOS 16 and later", "y"),
        ("o-symbol.json", "", "y_output"),
    ],
)
def test_the_closing_summary(name, ending, output, tmp_path):
    source = saved("g (float[1,3] x) => (y) { y = Relu(x) }", tmp_path)
    (folder := tmp_path / "new").mkdir()
    first, *ports = command(source, folder / name).stdout.splitlines()
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    assert first == f"wrote {folder / name}, {f'{size} bytes' if size < 1000 else f'{size / 1000:.1f} kB'}{ending}"
    assert [line.split(maxsplit=2) for line in ports] == [
        ["input", "x", "float32 [1, 3]"],
        ["output", output, "float32 [1, 3]"],
    ]


def test_input_shape(tmp_path):
    source = saved('g (float[N,H] "a=b", float[N] z) => (y) { y = Add("a=b", z) }', tmp_path)
    assert command(source, tmp_path / "out.mlmodel", "--input-shape", "a=b=M,3", "--input-shape", "z=3").exit_code == 0
    first, second = (
        feature.type.multiArrayType for feature in load_spec(str(tmp_path / "out.mlmodel")).description.input
    )
    assert [(size.lowerBound, size.upperBound) for size in first.shapeRange.sizeRanges] == [(1, -1), (3, 3)]
    assert (second.shape, second.HasField("shapeRange")) == ([3], False)


@pytest.mark.parametrize("flags", [["1,2"], ["x=1,,2"], ["x=0"], ["x=-1"]])
def test_wrong_usage(flags, tmp_path):
    result = command(SOURCE, tmp_path / "out.mlmodel", "--input-shape", *flags)
    assert (result.exit_code, result.stdout) == (2, "")


def test_warnings_go_to_stderr_and_into_the_json(tmp_path):
    source, target = saved("g (double[2] x) => (y) { y = Cast<to=1>(x) }", tmp_path), tmp_path / "out.mlmodel"
    result, warning = command(source, target, "--json"), "input 'x' changes from float64 to float32"
    assert json.loads(result.stdout) == {
        "source": str(source),
        "target": str(target),
        "min_ios": 13,
        "size": target.stat().st_size,
        "inputs": [{"name": "x", "type": "float32", "shape": [2], "allowed_shapes": [], "description": ""}],
        "outputs": [{"name": "y", "type": "float32", "shape": [2], "allowed_shapes": [], "description": ""}],
        "summary": [],
        "compression": None,
        "verification": None,
        "warnings": [warning],
    }
    assert (result.exit_code, result.stderr) == (0, f"warning: {warning}\n")


def test_a_refusal_as_json(tmp_path):
    result = command(saved("g (float[2] x) => (y) { [n] y = Unique(x) }", tmp_path), tmp_path / "out.mlmodel", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, result.stderr) == (1, f"error: {report['error']}\n")
    assert [(entry["operator"], entry["node"], list(entry)) for entry in report["refusals"]] == [
        ("Unique", "n", ["operator", "node", "reason", "remedy"])
    ]


def test_a_models_text_cannot_steer_the_terminal(tmp_path):
    model = parse("g (float[2] x) => (y) { y = local.Op(x) }")
    model.graph.node[0].name = model.graph.node[0].op_type = "\x1b[2J\rok"
    result = command(saved(model, tmp_path), tmp_path / "out.mlmodel")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.count(r"\x1b[2J\rok") == 2
