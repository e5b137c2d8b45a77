"""The options of a conversion, which are keywords of every public function that converts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from convert.formats.files import PathLike
from convert.interface import suggestion
from registry import ConversionError

Names = str | Sequence[str]
Numbers = float | str | Sequence[float]
PerImage = Numbers | Mapping[str, Numbers]  # for all images, or for each by its name


class Keywords(TypedDict, total=False):
    """`Options`, as type checkers and editors need them. docs/command-line.md describes each."""

    input_shapes: Mapping[str, Sequence[Any]] | None
    input_dtypes: Mapping[str, Any] | None
    function: str | None
    inputs: Names | None
    outputs: Names | None
    plugins: PathLike | Sequence[PathLike] | None
    image: Names | None
    image_output: Names | None
    color: str | Mapping[str, str] | None
    layout: str | Mapping[str, str] | None
    mean: PerImage | None
    std: PerImage | None
    scale: PerImage | None
    bias: PerImage | None
    output_scale: PerImage | None
    output_bias: PerImage | None
    labels: PathLike | Iterable[str] | Iterable[int] | Mapping[Any, Any] | None
    labels_for: str | None
    label_name: str | None
    probabilities_name: str | None
    softmax: bool
    rename: Mapping[str, str] | None
    author: str | None
    license: str | None
    description: str | None
    model_version: str | None
    metadata: Mapping[str, str] | None
    precision: str | None
    min_ios: int | None
    keep_float32: Iterable[str] | None
    quantize: str | None
    opset: int | None
    zipmap: bool


@dataclass(frozen=True)
class Options:
    input_shapes: Mapping[str, Sequence[Any]] | None = None
    input_dtypes: Mapping[str, Any] | None = None
    function: str | None = None
    inputs: Names | None = None
    outputs: Names | None = None
    plugins: PathLike | Sequence[PathLike] | None = None
    image: Names | None = None
    image_output: Names | None = None
    color: str | Mapping[str, str] | None = None
    layout: str | Mapping[str, str] | None = None
    mean: PerImage | None = None
    std: PerImage | None = None
    scale: PerImage | None = None
    bias: PerImage | None = None
    output_scale: PerImage | None = None
    output_bias: PerImage | None = None
    labels: PathLike | Iterable[str] | Iterable[int] | Mapping[Any, Any] | None = None
    labels_for: str | None = None
    label_name: str | None = None
    probabilities_name: str | None = None
    softmax: bool = False
    rename: Mapping[str, str] | None = None
    author: str | None = None
    license: str | None = None
    description: str | None = None
    model_version: str | None = None
    metadata: Mapping[str, str] | None = None
    precision: str | None = None
    min_ios: int | None = None
    keep_float32: Iterable[str] | None = None
    quantize: str | None = None
    opset: int | None = None
    zipmap: bool = False

    @staticmethod
    def of(keywords: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(Options)]
        for name in sorted(set(keywords).difference(known)):
            raise ConversionError(f"there is no option {name!r}{suggestion(name, known)}")
        # An option is read more than once.
        values: dict[str, Any] = {name: list(x) if isinstance(x, Iterator) else x for name, x in keywords.items()}
        return Options(**values)

    def is_given(self, name: str) -> bool:
        value = getattr(self, name)
        return value is not None and value is not False and not (isinstance(value, tuple | list | dict) and not value)

    def check_target(self, to: str) -> None:
        """An option that would have no effect is an error."""
        for name, targets in _TARGETS.items():
            if to not in targets and self.is_given(name):
                raise ConversionError(f"{name} ({flag(name)}) is for {' and '.join(f'.{t}' for t in targets)} targets")
        if self.precision not in (None, "float16", "float32"):
            raise ConversionError(f"precision must be 'float16' or 'float32', not {self.precision!r}")
        if self.precision == "float16" and to not in _CORE_ML:
            raise ConversionError("precision (--precision) float16 is for .mlmodel and .mlpackage targets")
        for name in filter(self.is_given, ("labels_for", "label_name", "probabilities_name", "softmax")):
            if self.labels is None:
                raise ConversionError(f"{name} ({flag(name)}) is for a classifier; give its labels with --labels")
            if name != "softmax":
                as_text(getattr(self, name), name)


_CORE_ML = ("mlmodel", "mlpackage")
_TARGETS = {
    "min_ios": ("mlpackage",),
    "keep_float32": ("mlpackage",),
    "quantize": _CORE_ML,
    "labels": (*_CORE_ML, "onnx"),
    "opset": ("onnx",),
    "zipmap": ("onnx",),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_names(given: Any, option: str) -> list[str]:
    names = [given] if isinstance(given, str) else () if given is None else given
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise ConversionError(f"{option} must be a name or a list of names, not {given!r}")
    return list(dict.fromkeys(names))


def as_text(given: Any, option: str) -> str:
    # A command line that is not UTF-8 arrives with lone surrogates, which protobuf does not take.
    if not isinstance(given, str) or given.encode(errors="replace").decode() != given:
        raise ConversionError(f"{option} ({flag(option)}) must be text, not {given!r}")
    return given


def as_texts(given: Any, option: str) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise ConversionError(f"{option} must map text to text, not {given!r}")
    return {as_text(key, option): as_text(text, option) for key, text in (given or {}).items()}
