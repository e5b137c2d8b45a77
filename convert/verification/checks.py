"""The options of a verification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from convert.options.declared import CheckOptions, Options, flag
from convert.options.values import read_options
from convert.running.engines.base import require
from convert.verification.tolerance import Tolerance, as_given
from registry import ConversionError


@dataclass(frozen=True)
class Checks(CheckOptions):
    @staticmethod
    def split(keywords: Mapping[str, Any]) -> tuple["Checks", Options]:
        names = {field.name for field in fields(Checks)}
        checks = Checks(**{name: value for name, value in keywords.items() if name in names})
        return checks, read_options({name: value for name, value in keywords.items() if name not in names})

    def prepare(self, is_verifying: bool, is_reporting: bool) -> None:
        """Raises for what can be seen to be wrong before any work is done."""
        if not is_verifying and not is_reporting:
            if given := self.given():
                raise ConversionError(f"{given[0]} ({flag(given[0])}) is for a verification; ask for one with --verify")
            return
        as_given(self.rtol, self.atol, self.min_snr)
        if not self.samples or (self.expect is not None and len(self.samples) > 1):
            raise ConversionError("data (--data) must hold at least one sample, and only one with expect (--expect)")
        if is_verifying:
            require("onnxruntime", "onnxruntime")

    @property
    def samples(self) -> Sequence[Any]:
        return self.data if isinstance(self.data, list | tuple) else [self.data]

    @property
    def tolerance(self) -> Tolerance | None:
        return as_given(self.rtol, self.atol, self.min_snr)
