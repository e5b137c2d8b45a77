"""The forms in which people keep their labels."""

import pytest

from convert import ConversionError
from convert.files.labels import read_labels

ANIMALS = ["cat", "dog", "red fox"]
IMAGENET = ["tench, Tinca tinca", "stingray", "ostrich, Struthio camelus, bird"]


def read(tmp_path, name, text):
    (path := tmp_path / name).write_bytes(text.encode())
    return read_labels(path).tolist()


@pytest.mark.parametrize("name", ["labels.txt", "labels.csv"])
@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", "|", " ", ": "])
@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize("step", [1, -1], ids=["id first", "name first"])
def test_tables(tmp_path, name, separator, has_header, step):
    rows = [("2", "red fox"), ("0", "cat"), ("1", "dog")]
    rows = [("id", "name"), *rows] if has_header else rows
    assert read(tmp_path, name, "".join(separator.join(row[::step]) + "\r\n" for row in rows)) == ANIMALS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "1,cat\n3,red fox\n2,dog"),
        ("a.csv", "Nummer;Tier\n0;cat\n1;dog\n2;red fox"),
        ("a.csv", 'Our classes,,\n,,\n"id","name",\n"0","cat",\n,,\n"1","dog",\n"2","red fox",\n'),
        ("a.csv", "sep=;\nid;name\n0;cat\n1;dog\n2;red fox"),
        ("a.csv", "index,mid,display_name\n0,/m/1,cat\n1,/m/2,dog\n2,/m/3,red fox"),
        ("a.csv", ",class_id,name\n0,2,red fox\n1,0,cat\n2,1,dog"),
        ("a.csv", "name,count\ncat,50\ndog,7\nred fox,12"),
        ("a.csv", "name,colour\ncat,red\ndog,blue\nred fox,red"),
        ("a.csv", 'label\ncat\n"dog"\nred fox'),
        ("a.csv", "# Exported today\n# by us\n0,cat\n1,dog\n2,red fox"),
        ("a.csv", "0.0,cat\n1.0,dog\n2.0,red fox"),
        ("a.txt", "cat,dog,red fox"),
        ("a.txt", "['cat',\n 'dog',\n 'red fox']"),
        ("a.txt", '["cat", "dog", "red fox",]'),
        ("a.txt", "{0: 'cat',\n 2: 'red fox',\n 1: 'dog'}"),
        ("a.txt", "# classes\nCLASSES = ('cat', 'dog', 'red fox')"),
        ("a.py", "import os\nSIZE = 3\nnames: list[str] = ['cat', 'dog', 'red fox']"),
        ("a.json", '{"dog": 1, "cat": 0, "red fox": 2}'),
        ("a.json", '{"label2id": {"dog": 1, "cat": 0, "red fox": 2}}'),
        ("a.json", '[{"id": 2, "name": "dog"}, {"id": 1, "name": "cat"}, {"id": 3, "name": "red fox"}]'),
        ("data.yaml", "train: ../images\nnc: 3\nnames: [cat, 'dog', red fox]  # classes"),
        ("data.yaml", "names:\n  1: dog\n  0: cat\n  2: red fox\ndownload: |\n  print(1)"),
        ("data.txt", "path: x\nnames:\n- cat\n- dog\n- red fox"),
    ],
)
def test_other_forms(tmp_path, name, text):
    assert read(tmp_path, name, text) == ANIMALS


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "form", ["{name}", "{id},{name}", '{id},"{name}"', "{name},{id}", "{id}\t{name}", "{id} {name}"]
)
@pytest.mark.parametrize("labels", [IMAGENET, ["tench, Tinca tinca", "goldfish, Carassius auratus"]])
def test_a_comma_in_a_name(tmp_path, name, form, labels):
    text = "\n".join(form.format(id=number, name=label) for number, label in enumerate(labels))
    assert read(tmp_path, name, text) == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["1 star", "2 stars", "3 stars"],
        ["class 0", "class 1", "class 2"],
        ["7 up", "3 musketeers"],
        ["4:3", "16:9"],
        ["n01440764 tench, Tinca tinca", "n01443537 goldfish, Carassius auratus"],
        ["name", "address", "date"],
        ["(none)", "[noise]", "it's"],
    ],
)
def test_lines_that_only_look_like_more(tmp_path, labels):
    assert read(tmp_path, "a.txt", "\n".join(labels)) == labels


def test_yaml_values_stay_text(tmp_path):
    assert read(tmp_path, "a.yaml", "names: [no, on, 007, null, 1.10]") == ["no", "on", "007", "null", "1.10"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1 euro\n2 pounds", r"could be \['1 euro', '2 pounds'\] or \['euro', 'pounds'\]"),
        ("a.csv", "0,n01,cat\n1,n02,dog", r"could be \['n01', 'n02'\] or \['cat', 'dog'\]"),
        ("a.csv", "0,1\n1,2\n2,0", r"could be \['1', '2', '0'\] or \['2', '0', '1'\]"),
        ("a.csv", "cat,red\ndog,blue", r"could be \['cat,red', 'dog,blue'\] or \['cat', 'dog'\]"),
        ("a.py", "A = ['a']\nB = ['b']", "line 1 or in line 2"),
        ("a.py", "A = [print(1)]", "not written out"),
        ("a.csv", "0,cat\n1,dog\n3,fox", "id 2 has no label"),
        ("a.csv", "0,cat\n1,dog\n1,fox", "id 1 has two labels"),
        ("a.csv", "1,\n0,", "class 0 is blank"),
        ("a.csv", "0,cat\n1,\n2,fox", "class 1 is blank"),
        ("a.csv", "0,cat\n1,dog\nfox\n3,owl", "'fox' does not"),
        ("a.csv", "id,name\n0,cat\n,dog\n2,owl", "has no id"),
        ("a.yaml", "names: [a, b", "line 1"),
        ("a.yaml", "train: images", "'names'"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, name, text, message):
    with pytest.raises(ConversionError, match=message):
        read(tmp_path, name, text)
