"""A classifier's labels, from a file or a Python object."""

import json
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from registry import Array, ConversionError


def read_labels(given: Any) -> Array:
    """Strings, or int64 where all the labels are integers."""
    where = f"the labels in {os.fspath(given)!r}" if isinstance(given, str | os.PathLike) else "the labels"
    try:
        return _as_array(_read_file(Path(given)) if isinstance(given, str | os.PathLike) else given)
    except OSError as error:
        raise ConversionError(f"{where} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise ConversionError(f"{where} are not text in UTF-8 or UTF-16; save them as UTF-8") from error
    except (OverflowError, RecursionError, ValueError) as error:
        raise ConversionError(f"{where} cannot be used: {error}") from error


def _read_file(path: Path) -> Any:
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data)).rstrip()
    if path.suffix.lower() == ".json" or re.match(r'\s*(\{\s*"|\[\s*"|\[[-\d\s,]*\]$)', text):
        return json.loads(text)
    if re.match(r"\s*\{\s*\d+\s*:", text):
        raise ValueError("they are a Python dict; write them as JSON, or one on each line")
    lines = [line.strip() for line in re.split(r"\r\n|\r|\n", text)] if text else []
    if "" in lines:
        raise ValueError(f"line {lines.index('') + 1} is blank; remove it, or give that class a name")
    return lines


def _as_array(given: Any) -> Array:
    if isinstance(given, Mapping):
        given = _by_id(given.get("id2label", given))
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | set) or not (labels := list(given)):
        raise ValueError("there is no list of them")
    if all(isinstance(label, numbers.Integral) for label in labels):
        return np.array(labels, np.int64)
    if misfits := [label for label in labels if not isinstance(label, str)]:
        raise ValueError(f"they must be all text or all integers, and one is {misfits[0]!r}")
    return np.array([str(label).encode().decode() for label in labels], object)  # protobuf takes no lone surrogate


def _by_id(given: Any) -> list[Any]:
    if not isinstance(given, Mapping) or not all(str(key).isdecimal() for key in given):
        raise ValueError("an object must map the ids 0, 1, 2, ... to labels, or hold such an object as 'id2label'")
    labels = {int(key): label for key, label in given.items()}
    if missing := [number for number in range(len(given)) if number not in labels]:
        raise ValueError(f"the id {missing[0]} has no label")
    return [labels[number] for number in range(len(labels))]
