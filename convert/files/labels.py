"""A classifier's labels, from a file or a Python object."""

import ast
import json
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convert.files.label_tables import in_order_of_ids, labels_in_lines
from registry import Array, ConversionError

# Where Hugging Face, Ultralytics, COCO and timm keep the labels in a larger file.
_LABEL_KEYS = ("id2label", "names", "categories", "label_names", "labels", "classes", "class_names", "label2id")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*["{]|\[[-\d\s,]*\]$)')
_STARTS_AS_PYTHON = re.compile(r"""(\s*#.*\n)*\s*(\w+\s*=\s*)?(\{\s*\d+\s*:|[\[({]\s*['"])""")
_HAS_YAML_NAMES = re.compile(r"^names\s*:", re.MULTILINE)


def read_labels(given: Any) -> Array:
    """Strings, or int64 where all the labels are integers."""
    is_file = isinstance(given, str | os.PathLike)
    where = f"the labels in {os.fspath(given)!r}" if is_file else "the labels"
    try:
        return _as_array(_read_file(Path(given)) if is_file else given)
    except OSError as error:
        raise ConversionError(f"{where} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise ConversionError(f"{where} are not text in UTF-8 or UTF-16; save them as UTF-8") from error
    except (OverflowError, RecursionError, ValueError) as error:
        raise ConversionError(f"{where} cannot be used: {error}") from error


def _read_file(path: Path) -> Any:
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data)).rstrip()
    suffix = path.suffix.lower()
    if suffix == ".json" or _STARTS_AS_JSON.match(text):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            return _from_python(text, error)  # Python allows a comma at the end, and single quotes
    if suffix == ".py" or _STARTS_AS_PYTHON.match(text):
        return _from_python(text)
    if suffix in (".yaml", ".yml") or _HAS_YAML_NAMES.search(text):
        return _from_yaml(text)
    lines = re.split(r"\r\n|\r|\n", text) if text else []
    return labels_in_lines(lines, is_table=suffix in (".csv", ".tsv"))


def _from_python(text: str, error_as_json: ValueError | None = None) -> Any:
    """The one list, tuple or dict in the text, alone or assigned to a name. Nothing is run."""
    try:
        statements = ast.parse(text.strip()).body
    except SyntaxError as error:
        raise error_as_json or ValueError(f"{error.msg}, in line {error.lineno}") from error
    values = [line.value for line in statements if isinstance(line, ast.Expr | ast.Assign | ast.AnnAssign)]
    literals = [value for value in values if isinstance(value, ast.List | ast.Tuple | ast.Dict)]
    if len(literals) > 1:
        raise ValueError(f"they could be those in line {literals[0].lineno} or in line {literals[1].lineno}; keep one")
    if not literals:
        raise error_as_json or ValueError("there is no list or dict of them")
    try:
        return ast.literal_eval(literals[0])
    except (TypeError, ValueError) as error:
        raise error_as_json or ValueError(f"those in line {literals[0].lineno} are not written out") from error


def _from_yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)  # every value stays text, so that a class may be called "no" or "007"
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def _as_array(given: Any) -> Array:
    if isinstance(given, Mapping):
        given = _from_mapping(given)
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | set)
    labels = list(given) if is_list else []
    if not labels:
        raise ValueError("there is no list of them")
    if all(isinstance(label, Mapping) and {"id", "name"} <= label.keys() for label in labels):
        labels = _by_id([label["id"] for label in labels], [label["name"] for label in labels])
    if all(isinstance(label, numbers.Integral) for label in labels):
        return np.array(labels, np.int64)
    if misfits := [label for label in labels if not isinstance(label, str)]:
        raise ValueError(f"they must be all text or all integers, and one is {misfits[0]!r}")
    # Encoding raises for a lone surrogate, which protobuf would not take.
    return np.array([str(label).encode().decode() for label in labels], object)


def _from_mapping(given: Mapping[Any, Any]) -> Any:
    for key in _LABEL_KEYS:
        if isinstance(inner := given.get(key), Mapping):
            return _from_mapping(inner)
        if isinstance(inner, list):
            return inner
    if _are_ids(given):
        return _by_id(list(given), list(given.values()))
    return _by_id(list(given.values()), list(given))


def _are_ids(values: Iterable[Any]) -> bool:
    return all(str(value).isdecimal() for value in values)


def _by_id(ids: list[Any], names: list[Any]) -> list[Any]:
    if not _are_ids(ids) or min(map(int, ids), default=0) > 1:
        keys = "'id2label' or 'names'"
        raise ValueError(f"an object must pair the ids 0, 1, 2, ... with labels, or hold the labels as {keys}")
    return in_order_of_ids([int(number) for number in ids], names)
