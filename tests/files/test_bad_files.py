"""Each gets one line that names the file and the cause, and exit status 1."""

import gzip
import io
import json
import pickle
import shutil
import sys
import zipfile

import pytest
from click.testing import CliRunner
from coremltools.proto import Model_pb2
from support.files import WEIGHTS, dense, other_target, write
from support.onnx_cases import parse

from convert.cli import main

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 7\n"
SPEC, BLOB = "Data/com.apple.CoreML/model.mlmodel", "Data/com.apple.CoreML/weights/weight.bin"
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need special rights")


def complaint(source, *flags, named=None):
    target = other_target(source.parent, "onnx" if source.suffix == ".onnx" else "")
    result = CliRunner().invoke(main, [str(source), str(target), *flags], catch_exceptions=False)
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, result.stdout, target.exists()) == (1, "", False)
    assert (named or source.name) in line
    return line


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return data.getvalue()


PARTS = [("onnx", "m.onnx"), ("mlmodel", "m.mlmodel"), ("mxnet", "m-symbol.json"), ("mxnet", "m-0000.params")]
PARTS += [("mlpackage", f"m.mlpackage/{part}") for part in ("Manifest.json", SPEC, BLOB)]


@pytest.mark.parametrize(("kind", "part"), PARTS)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda _: b"", "empty"), (lambda data: data[: len(data) // 2], "cut short"), (lambda _: POINTER, "git lfs pull")],
)
def test_a_spoilt_file(tmp_path, kind, part, spoil, cause):
    source, path = write(tmp_path, kind), tmp_path / part
    path.write_bytes(spoil(path.read_bytes()))
    assert cause in complaint(source, named=part.split("/")[0])


@pytest.mark.parametrize(("kind", "part"), PARTS)
def test_a_missing_file(tmp_path, kind, part):
    source = write(tmp_path, kind)
    (tmp_path / part).unlink()
    assert any(
        words in complaint(source, named="m") for words in ("No such file", "cannot find", "missing", "no weights")
    )


@pytest.mark.parametrize(
    ("kind", "name", "cause"),
    [
        ("onnx", "x.mlmodel", "is an ONNX model"),
        ("onnx", "x.mlpackage", "is an ONNX model"),
        ("onnx", "x-symbol.json", "is an ONNX model"),
        ("onnx", "x.pb", "give it the extension .onnx"),
        ("mlmodel", "x.onnx", "is a Core ML model"),
        ("mlpackage", "x.onnx", "name it NAME.mlpackage"),
        ("mxnet", "x.onnx", "NAME-symbol.json"),
    ],
)
def test_one_format_under_the_extension_of_another(tmp_path, kind, name, cause):
    assert cause in complaint(write(tmp_path, kind).rename(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.mlmodelc/coremldata.bin", b"x", "compiled from"),
        ("a.mlpackage/coremldata.bin", b"x", "compiled from"),
        ("a.aimodel/main.mlirb", b"x", "Core AI"),
        ("a.aimodel", b"x", "Core AI"),
        ("a/saved_model.pb", b"x", "tf2onnx"),
        ("a.pt", b"x", "torch.onnx.export"),
        ("a.onnx", zipped("archive/data.pkl"), "torch.onnx.export"),
        ("a.bin", b"\x80\x02\x8a\x0a" + bytes(20), "torch.onnx.export"),
        ("a.pkl", pickle.dumps({}), "never opened"),
        ("a.keras", zipped("config.json"), "tf2onnx"),
        ("a.onnx", b"\x89HDF\r\n", "tf2onnx"),
        ("a.mlmodel", b"\x1c\0\0\0TFL3", "tf2onnx"),
        ("a.onnx", b"\x0a\x20\x0a\x01x\x12\x0bPlaceholder", "tf2onnx"),
        ("a.onnx", b'\x40\0\0\0\0\0\0\0{"w"', "weights without a graph"),
        ("a.onnx", gzip.compress(b"x"), "unpack it"),
        ("a.mlpackage", zipped("a.mlpackage/Manifest.json"), "unpack it"),
        ("a.onnx", b"\n<!DOCTYPE html>", "download the raw file"),
        ("a.txt", b"x", "must end in .onnx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file(tmp_path, name, content, advice):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    assert advice in complaint(tmp_path / name.split("/")[0])


@pytest.mark.parametrize("rows", [63, 65, 2**40])
def test_a_weight_that_does_not_match_its_shape(tmp_path, rows):
    model = dense()
    model.graph.initializer[0].dims[0] = rows
    assert f"{WEIGHTS.size}" in complaint(write(tmp_path, "onnx", model=model))


def test_an_offset_past_the_end_of_the_blob(tmp_path):
    source = write(tmp_path, "mlpackage")
    spec = Model_pb2.Model.FromString((source / SPEC).read_bytes())
    for op in spec.mlProgram.functions["main"].block_specializations["CoreML6"].operations:
        if op.type == "const" and op.attributes["val"].HasField("blobFileValue"):
            op.attributes["val"].blobFileValue.offset = 2**40
    (source / SPEC).write_bytes(spec.SerializeToString())
    assert "past the end" in complaint(source)


@pytest.mark.parametrize(
    ("body", "flags", "cause"),
    [
        ("y = Add(image, z)  z = Relu(y)", [], "cycle"),
        ("y = Add(image, lost)", [], "reads 'lost', which nothing before it produces"),
        ("y = Relu(image)", ["--input-shape", "imag=2"], "did you mean 'image'?"),
        ("y = Relu(image)", ["--image", "Image"], "did you mean 'image'?"),
    ],
)
def test_a_bad_graph_or_name(tmp_path, body, flags, cause):
    assert cause in complaint(write(tmp_path, "onnx", model=parse(f"g (float[2] image) => (y) {{ {body} }}")), *flags)


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with a private file beside it."""
    (tmp_path / "private").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def with_external_data(folder, location):
    model = dense()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("location", ["../private", "{}/private", "a/../../private"])
def test_external_data_outside_the_folder(folder, location):
    assert "outside the model's folder" in complaint(with_external_data(folder, location.format(folder.parent)))


@needs_links
@pytest.mark.parametrize(("link", "to", "location"), [("w", "../private", "w"), ("up", "..", "up/private")])
def test_a_link_out_of_the_folder(folder, link, to, location):
    (folder / link).symlink_to(to)
    assert "outside the model's folder" in complaint(with_external_data(folder, location))


def test_a_manifest_that_points_outside(folder):
    source = write(folder, "mlpackage")
    shutil.copy(source / SPEC, folder / "spec")
    manifest = json.loads((source / "Manifest.json").read_text())
    manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"] = "../../spec"
    (source / "Manifest.json").write_text(json.dumps(manifest))
    assert "outside the model's folder" in complaint(source)


def test_a_blob_name_that_points_outside(folder):
    source = write(folder, "mlpackage")
    (source / SPEC).write_bytes((source / SPEC).read_bytes().replace(b"weights/weight.bin", b"../../../aaaaaaaaa"))
    assert "outside the model's folder" in complaint(source)


@needs_links
def test_a_blob_that_links_outside(folder):
    source = write(folder, "mlpackage")
    (source / BLOB).symlink_to((source / BLOB).rename(folder / "elsewhere"))
    assert "outside the model's folder" in complaint(source)


def test_a_manifest_with_a_list_for_its_entries(tmp_path):
    source = write(tmp_path, "mlpackage")
    (source / "Manifest.json").write_text('{"itemInfoEntries": [], "rootModelIdentifier": 0}')
    assert "does not lead to a model" in complaint(source)
