"""The options of an ML Program target."""

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np

from registry import ConversionError
from translators.builders.mil_limits import DEFAULT_IOS, SPECIFICATION_VERSIONS
from translators.graph import Node


class ProgramOptions:
    def __init__(self, precision: str | None, min_ios: int | None, keep_float32: Iterable[str] | None) -> None:
        if precision not in (None, "float16", "float32"):
            raise ConversionError(f"precision must be 'float16' or 'float32', not {precision!r}")
        if min_ios not in (None, *SPECIFICATION_VERSIONS):
            choices = ", ".join(map(str, SPECIFICATION_VERSIONS))
            raise ConversionError(f"min_ios must be one of {choices}, not {min_ios!r}: ML Program began with iOS 15")
        names = [keep_float32] if isinstance(keep_float32, str) else () if keep_float32 is None else keep_float32
        if not isinstance(names, Iterable):
            raise ConversionError("keep_float32 must list operator types or node names")
        self.dtype, self.min_ios = np.dtype(precision or "float16"), int(min_ios or DEFAULT_IOS)
        self._kept = set(map(str, names))

    def keeps(self, node: Node[Any]) -> bool:
        return not self._kept.isdisjoint(node.origin)

    def check_kept(self, origins: Iterable[tuple[str, str]]) -> None:
        known = sorted({word for origin in origins for word in origin})
        for name in sorted(self._kept.difference(known)):
            nearest = "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, known, 1))
            raise ConversionError(f"the model has no operator type or node {name!r} to keep in float32{nearest}")
