"""The options of an ML Program target."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from convert.adapt.shapes import read_shapes
from convert.compression.mil import first_ios
from convert.compression.plan import Scheme
from convert.formats.coreml_description import SEVERAL_LISTS_SINCE
from convert.interface import suggestion
from convert.options import Options, as_names
from registry import ConversionError
from translators.builders.mil_limits import DEFAULT_IOS, SPECIFICATION_VERSIONS
from translators.graph import Node


class ProgramOptions:
    def __init__(self, options: Options) -> None:
        min_ios = options.min_ios
        if min_ios not in (None, *SPECIFICATION_VERSIONS):
            choices = ", ".join(map(str, SPECIFICATION_VERSIONS))
            raise ConversionError(f"min_ios must be one of {choices}, not {min_ios!r}: ML Program began with iOS 15")
        self.scheme = Scheme.of(options.quantize)
        needed = first_ios(self.scheme) if self.scheme else 0
        if min_ios and min_ios < needed:
            raise ConversionError(f"--quantize {options.quantize} needs iOS {needed}; pass --min-ios {needed}")
        if sum(bool(shape.listed) for shape in read_shapes(options.input_shapes).values()) > 1:
            needed = SEVERAL_LISTS_SINCE
        self.dtype, self.min_ios = np.dtype(options.precision or "float16"), int(min_ios or max(DEFAULT_IOS, needed))
        self._kept = set(as_names(options.keep_float32, "keep_float32"))

    def keeps(self, node: Node[Any]) -> bool:
        return not self._kept.isdisjoint(node.origin)

    def check_kept(self, origins: Iterable[tuple[str, str]]) -> None:
        known = sorted({word for origin in origins for word in origin})
        for name in sorted(self._kept.difference(known)):
            nearest = suggestion(name, known)
            raise ConversionError(f"the model has no operator type or node {name!r} to keep in float32{nearest}")
