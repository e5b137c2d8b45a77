"""MXNet writes every attribute as a string. The translator's annotation says how to read it."""

import re
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from convert.formats.mxnet.params import DTYPES
from translators.ir.graph import DType
from translators.mxnet_to_onnx.arguments import Bounds, Floats, Ints

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_DTYPES = {dtype.name: dtype for dtype in DTYPES.values()} | {str(code): dtype for code, dtype in DTYPES.items()}


def _integer(text: str) -> int:
    number = int(text.removesuffix("L"))  # Python 2 wrote 3L
    if abs(number) > np.iinfo(np.int64).max:
        raise ValueError(text)
    return number


def _items(text: str) -> list[str]:
    """Nested tuples, such as NumPy's `pad_width`, come flat."""
    if len(re.findall(r"[(\[]", text)) != len(re.findall(r"[)\]]", text)):
        raise ValueError(text)
    return [item.strip() for item in re.sub(r"[()\[\]]", " ", text).split(",") if item.strip()]


_READERS: dict[Any, tuple[str, Callable[[str], Any]]] = {
    bool: ("True or False", lambda text: _BOOLEANS[text.lower()]),
    int: ("a whole number", _integer),
    float: ("a number", lambda text: float(_BOOLEANS.get(text.lower(), text))),
    str: ("text", str),
    DType: ("a type", _DTYPES.__getitem__),
    Ints: ("a tuple of whole numbers", lambda text: [_integer(item) for item in _items(text)]),
    Floats: ("a tuple of numbers", lambda text: [float(item) for item in _items(text)]),
    Bounds: ("a tuple of whole numbers", lambda text: [None if i == "None" else _integer(i) for i in _items(text)]),
}


def _guess(text: str) -> Any:
    """For an attribute that no translator declares, or that a plugin's does not annotate."""
    kinds = (Bounds, Floats) if text.startswith(("(", "[")) else (int, bool, float)
    for kind in kinds:
        with suppress(KeyError, ValueError):
            return _READERS[kind][1](text)
    return text


def is_optional(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (typing.Union, types.UnionType)


def read_attribute(text: str, annotation: Any) -> Any:
    """Raises a ValueError that says what the text should have been."""
    if (text := text.strip()) == "None":
        return None
    kind = typing.get_args(annotation)[0] if is_optional(annotation) else annotation
    if typing.get_origin(kind) is Literal:
        kind = type(typing.get_args(kind)[0])
    if kind == DType and text == "-1":
        return None
    if kind not in _READERS:
        return _guess(text)
    expected, read = _READERS[kind]
    try:
        return read(text)
    except (KeyError, ValueError) as error:
        raise ValueError(f"is not {expected}") from error
