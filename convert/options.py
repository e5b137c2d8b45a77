"""The options of a conversion, which are keywords of every public function that converts."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from convert.interface import InputShapes
from registry import ConversionError


class Keywords(TypedDict, total=False):
    """`Options`, as type checkers and editors need them. docs/python.md describes each."""

    input_shapes: InputShapes | None
    input_dtypes: Mapping[str, Any] | None
    function: str | None
    precision: str | None
    min_ios: int | None
    keep_float32: Iterable[str] | None
    opset: int | None
    zipmap: bool


@dataclass(frozen=True)
class Options:
    input_shapes: InputShapes | None = None
    input_dtypes: Mapping[str, Any] | None = None
    function: str | None = None
    precision: str | None = None
    min_ios: int | None = None
    keep_float32: Iterable[str] | None = None
    opset: int | None = None
    zipmap: bool = False

    @staticmethod
    def of(keywords: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(Options)]
        for name in sorted(set(keywords).difference(known)):
            nearest = "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, known, 1))
            raise ConversionError(f"there is no option {name!r}{nearest}")
        return Options(**keywords)

    def check_target(self, to: str) -> None:
        """An option that the target would ignore is an error."""
        for name, targets in _TARGETS.items():
            if to not in targets and getattr(self, name) not in (None, False, (), [], {}):
                raise ConversionError(f"{name} ({flag(name)}) is for {' and '.join(map(_shown, targets))} targets")
        if to != "mlpackage" and self.precision not in (None, "float32"):
            raise ConversionError("precision (--precision) is for .mlpackage targets; others are float32")


_TARGETS = {"min_ios": ["mlpackage"], "keep_float32": ["mlpackage"], "opset": ["onnx"], "zipmap": ["onnx"]}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _shown(target: str) -> str:
    return "MXNet" if target == "mxnet" else f".{target}"
