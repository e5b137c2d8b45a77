import os
import subprocess
import sys

import onnx
import pytest
from onnx import helper
from support.files import EXPECTED, FEED, NAMES, WEIGHTS, as_onnx, contents, dense, other_target, write
from support.onnx_cases import W
from support.running import FIXTURES, assert_same, run

from convert import convert_file

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need special rights")


def assert_right(path):
    assert_same(run(as_onnx(path), FEED), [EXPECTED])


@pytest.mark.parametrize("kind", NAMES)
def test_spaces_accents_and_capitals(tmp_path, kind):
    (folder := tmp_path / "mes modèles [1] {x}").mkdir()
    source = write(folder, kind, "é 模型 " + NAMES[kind].upper())
    convert_file(str(source), target := other_target(folder, kind))
    assert_right(target)


def test_a_trailing_slash(tmp_path):
    convert_file(write(tmp_path, "onnx"), f"{tmp_path}/m.mlpackage/", precision="float32")
    convert_file(f"{tmp_path}/m.mlpackage/", tmp_path / "out.onnx")
    assert_right(tmp_path / "out.onnx")


@pytest.mark.parametrize("kind", NAMES)
def test_a_read_only_source(tmp_path, kind):
    (folder := tmp_path / "source").mkdir()
    source, before = write(folder, kind), contents(folder)
    for path in (*folder.rglob("*"), folder):
        path.chmod(0o555 if path.is_dir() else 0o444)
    convert_file(source, target := other_target(tmp_path, kind))
    assert_right(target)
    assert contents(folder) == before


def test_a_symbol_saved_on_windows(tmp_path):
    source = write(tmp_path, "mxnet")
    source.write_bytes(source.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert_right(source)


@needs_links
@pytest.mark.parametrize("kind", NAMES)
def test_the_links_of_a_download_cache(tmp_path, kind):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshots" / "0a1b").mkdir(parents=True)
    source = snapshot / NAMES[kind]
    if kind == "onnx":
        onnx.save(dense(), source, save_as_external_data=True, location="m.onnx_data")
    else:
        write(snapshot, kind)
    for number, path in enumerate([path for path in snapshot.rglob("*") if path.is_file()]):
        path.symlink_to(os.path.relpath(path.rename(blobs / str(number)), path.parent))
    convert_file(source, target := other_target(tmp_path, kind))
    assert_right(target)


@pytest.mark.parametrize("field", ["raw_data", "float_data"])
@pytest.mark.parametrize("in_node", [False, True])
def test_each_way_to_store_a_weight(tmp_path, field, in_node):
    model, is_raw = dense(), field == "raw_data"
    tensor = helper.make_tensor("w", 1, WEIGHTS.shape, WEIGHTS.tobytes() if is_raw else WEIGHTS.ravel(), is_raw)
    del model.graph.initializer[:]
    if in_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    assert_right(write(tmp_path, "mlmodel", model=model))


@pytest.mark.parametrize("kind", ["mlmodel", "mlpackage", "mxnet"])
def test_names_in_any_script_and_names_that_collide(tmp_path, kind):
    inputs, outputs = ["a/b", "a.b", "a_b", "入力", "вход"], ["出力", "y:0", "y_0", 'q"\\\n', "1"]
    nodes = [
        helper.make_node("Sub", [x, inputs[0] if i else inputs[1]], [y])
        for i, (x, y) in enumerate(zip(inputs, outputs, strict=True))
    ]
    ports = [[helper.make_tensor_value_info(name, 1, [3]) for name in names] for names in (inputs, outputs)]
    model = helper.make_model(helper.make_graph(nodes, "g", *ports), opset_imports=dense().opset_import, ir_version=10)
    back, values = as_onnx(write(tmp_path, kind, model=model)), W(5, 3)
    got = run(back, {declared.name: value for declared, value in zip(back.graph.input, values, strict=True)})
    assert_same(got, run(model, dict(zip(inputs, values, strict=True))))


def test_converting_twice_gives_the_same_bytes(tmp_path):
    """In two processes, whose sets and dicts are hashed differently."""
    script = f"""if True:
        from convert import convert_file
        for name in ("a.mlmodel", "a.mlpackage", "a-symbol.json"):
            convert_file({str(FIXTURES / "shapes.onnx")!r}, name, metadata=dict(zip("abcdef", "ghijkl")))
            convert_file(name, name + ".onnx")
        convert_file("a-symbol.json", "b.mlpackage", quantize="palette:4", image="image", labels=list("abcd"))
    """
    for seed in "12":
        (tmp_path / seed).mkdir()
        variables = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": str(FIXTURES.parent)}
        subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=tmp_path / seed, env=variables, check=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "2") != {}
