"""The options of a verification."""

import numbers
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from convert.options.declared import CheckOptions, Options, flag
from convert.options.values import read_options
from convert.running.engines.base import require
from convert.verification.record import with_labels_at_hand
from registry import ConversionError

if TYPE_CHECKING:  # a plain conversion imports this file, and needs no tolerance
    from convert.verification.tolerance import Tolerance


class Checks(CheckOptions):
    @staticmethod
    def split(keywords: Mapping[str, Any]) -> tuple["Checks", Options]:
        names = {field.name for field in fields(Checks)}
        checks = Checks(**{name: value for name, value in keywords.items() if name in names})
        options = read_options({name: value for name, value in keywords.items() if name not in names})
        return checks, with_labels_at_hand(options)

    def prepare(self, is_verifying: bool, is_reporting: bool) -> None:
        """Raises for what can be seen to be wrong before any work is done."""
        if not is_verifying and not is_reporting:
            if given := self.given():
                raise ConversionError(f"{given[0]} ({flag(given[0])}) is for a verification; ask for one with --verify")
            return
        self.read_tolerance()
        if is_verifying:
            require("onnxruntime", "onnxruntime")
        if self.seed is not None and (not isinstance(self.seed, numbers.Integral) or self.seed < 0):
            raise ConversionError(f"the seed must be a whole number from 0 up, not {self.seed!r}")
        for name in ("data", "expect"):
            if getattr(self, name) is not None:
                from convert.running.inputs.test_set import check_readable  # a plain conversion needs none of it

                check_readable(getattr(self, name) if name == "data" else [self.expect], name)

    def read_tolerance(self) -> "Tolerance | None":
        """The one that was asked for, if any. Raises for a bad one."""
        from convert.verification.tolerance import as_given

        return as_given(self.rtol, self.atol, self.min_snr)
