"""`--data` as a test set: folders, and tables as spreadsheets save them."""

import numpy as np
import pytest
from PIL import Image
from support.onnx_cases import parse
from support.verifying import as_json, command, save, verdict

from convert import ConversionError, convert_file, run_model, verify_model

NAN = float("nan")
ROW = "g (float[N,3] x) => (y) { y = Neg(x) }"
COLUMNS = """g (float[N,1] age, string[N,1] home_town, int64[N] id) => (a, b, c) {
    a = Neg(age) b = Identity(home_town) c = Neg(id)
}"""


@pytest.mark.parametrize(
    "data",
    [
        b"1.5,,3\n",
        b"a,b,c\n1.5,,3",
        b"\xef\xbb\xbfa;b;c\r\n1,5;;3\r\n;;\r\n",
        b'sep=,\r\n"1,5",NA,"3"\r\n',
        b"Measurements,,\n\na,b,c\n1.5, nan, 3e0\n",
        b",a,b,c\n7,1.5,,3\n",
        b"0,1,2\n1.5,,3\n",
        "a\tb\tc\r\n1.5\t\t3\r\n".encode("utf-16"),
    ],
)
def test_a_table_as_people_save_it(data, tmp_path):
    (table := tmp_path / "rows.csv").write_bytes(data)
    np.testing.assert_array_equal(run_model(save(ROW, tmp_path / "m.onnx"), table).inputs["x"], [[1.5, NAN, 3]])


@pytest.mark.parametrize("row", ['"1,251.5",0.125,"2,000,000"', "1.251,5;0,125;2.000.000", "1 251,5;0,125;2 000 000"])
def test_numbers_in_groups_of_thousands(row, tmp_path):
    (table := tmp_path / "rows.csv").write_text(row)
    assert run_model(save(ROW, tmp_path / "m.onnx"), table).inputs["x"].tolist() == [[1251.5, 0.125, 2e6]]


def test_null_in_json_is_a_missing_value(tmp_path):
    (data := tmp_path / "row.json").write_text('{"x": [[1.5, null, 3]]}')
    np.testing.assert_array_equal(run_model(save(ROW, tmp_path / "m.onnx"), data).inputs["x"], [[1.5, NAN, 3]])


def test_columns_are_found_by_name(tmp_path):
    (table := tmp_path / "rows.csv").write_text('Home Town,survived,ID,age\n"Bath, UK",1,9007199254740993,\n')
    done = run_model(save(COLUMNS, tmp_path / "m.onnx"), table)
    assert (done.inputs["home_town"].tolist(), done.inputs["id"].tolist()) == ([["Bath, UK"]], [2**53 + 1])
    assert np.isnan(done.inputs["age"]).all()
    assert "'survived'" in done.notes[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no rows"),
        ("a,b,c\n", "a header and no rows"),
        ("1,2,3\n1,2,3\n1,2\n", "line 3: it has 2 cells"),
        ("a,b,c\n1,2,3\n1,two,3\n", "line 3: 'two' in column 2"),
        ("a,b,c,label\n1,2,3,0\n", "it has 4 columns, and the model takes 3"),
        ('1,"1,234",3\n', "may be 1.234 or 1234"),
        ("1,5;1.234;3\n", "may be 1.234 or 1234"),
    ],
)
def test_a_bad_table_is_refused_before_the_conversion(text, words, tmp_path):
    (table := tmp_path / "rows.csv").write_text(text)
    with pytest.raises(ConversionError, match=words):
        convert_file(save(ROW, tmp_path / "m.onnx"), tmp_path / "out.mlmodel", verify=True, data=table)
    assert not (tmp_path / "out.mlmodel").exists()


@pytest.mark.parametrize("bad", ["absent.npz", "empty", "folder", "short.npy"])
def test_bad_files_are_refused_before_the_conversion(bad, tmp_path):
    for name in ("empty", "folder"):
        (tmp_path / name).mkdir()
    np.savez(tmp_path / "folder" / "good.npz", x=np.ones((1, 3)))
    (tmp_path / "folder" / "torn.npz").write_bytes(b"PK")
    np.save(tmp_path / "short.npy", np.ones((1, 2)))
    result = command(save(ROW, tmp_path / "m.onnx"), tmp_path / "out.mlmodel", "--verify", "--data", tmp_path / bad)
    assert (result.exit_code, bad in result.stderr, (tmp_path / "out.mlmodel").exists()) == (1, True, False)


def test_data_on_which_the_source_fails_is_refused_before_the_conversion(tmp_path):
    source = save("g (float[N] a, float[M] b) => (y) { y = Add(a, b) }", tmp_path / "m.onnx")
    with pytest.raises(ConversionError, match="the source fails on the given data: sample 1"):
        convert_file(source, tmp_path / "out.mlmodel", verify=True, data={"a": [1, 2], "b": [1, 2, 3]})
    assert not (tmp_path / "out.mlmodel").exists()


def test_agreement_and_the_worst_rows(tmp_path):
    (table := tmp_path / "rows.csv").write_text("a,b,c\n1,2,3\n1,2,8\n1,2,4\n1,2,12\n")
    clipped = parse("g (float[N,3] x) => (y) { a = Min(x, top) y = Neg(a) }", top=6.0)
    agreement = verdict(parse(ROW), clipped, tmp_path, asked={"data": table}).agreement
    assert (agreement.samples, agreement.within) == (4, 2)
    assert [worst.name for worst in agreement.worst] == [f"{table}, line 5", f"{table}, line 3"]
    printed = command("verify", tmp_path / "source.onnx", tmp_path / "out.mlmodel", "--data", table).stdout
    assert "2 of 4 samples" in printed


def test_a_folder_of_images(tmp_path):
    source = save("g (float[1,3,4,4] x) => (y) { y = Sqrt(x) }", tmp_path / "m.onnx")
    for name, colour in {"cats/a.png": "red", "cats/B.JPG": "blue", "dogs/c.bmp": "white"}.items():
        (path := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 5), colour).save(path)
    for name in (".DS_Store", "cats/._a.png", "labels.csv"):
        (tmp_path / "set" / name).write_text("not a picture")
    status, report = as_json(source, tmp_path / "out.mlmodel", "--verify", "--image", "x", "--data", tmp_path / "set")
    assert (status, report["verification"]["agreement"]["samples"]) == (0, 3)
    assert report["verification"]["notes"][0].endswith("not taken for samples: 'labels.csv'")


def test_a_set_that_is_too_large_to_hold(tmp_path):
    """Only its last sample shows the fault."""
    text = "g (float[1048576] x) => (y) { y = Min(x, top) }"
    source, target = (save(text, tmp_path / f"{top}.onnx", top=top) for top in (9.0, 3.5))
    found = verify_model(source, target, data=[np.full(2**20, value, "f") for value in (1, 2, 3, 4)])
    assert (found.agreement.within, found.outputs[0].max_abs_error) == (3, 0.5)
