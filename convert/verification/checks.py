"""The options of a verification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from convert.formats.files import PathLike
from convert.options import Keywords, Options, flag
from convert.running.data import Data
from convert.running.engine import require
from convert.verification.tolerance import Tolerance, as_given
from registry import ConversionError


class CheckKeywords(Keywords, total=False):
    """`Checks` and `Options`, as type checkers and editors need them. docs/verification.md describes the checks."""

    data: Data | Sequence[Data] | None
    expect: Data | None
    seed: int | None
    rtol: float | None
    atol: float | None
    min_snr: float | None
    mxnet_python: PathLike | None


@dataclass(frozen=True)
class Checks:
    data: Data | Sequence[Data] | None = None
    expect: Data | None = None
    seed: int | None = None
    rtol: float | None = None
    atol: float | None = None
    min_snr: float | None = None
    mxnet_python: PathLike | None = None

    @staticmethod
    def split(keywords: Mapping[str, Any]) -> tuple["Checks", Options]:
        names = {field.name for field in fields(Checks)}
        checks = Checks(**{name: value for name, value in keywords.items() if name in names})
        return checks, Options.of({name: value for name, value in keywords.items() if name not in names})

    def prepare(self, is_verifying: bool, is_reporting: bool) -> None:
        """Raises for what can be seen to be wrong before any work is done."""
        if not is_verifying and not is_reporting:
            for name in (field.name for field in fields(self) if getattr(self, field.name) is not None):
                raise ConversionError(f"{name} ({flag(name)}) is for a verification; ask for one with --verify")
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
