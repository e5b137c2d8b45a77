"""Every option, once. Its flag, its keyword, its checks and its row in the manual follow from here.

After a change, run `python .ci/generate.py`. The command imports this file for its help, so it imports nothing heavy.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, Union

if TYPE_CHECKING:
    from registry import Array

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
Numbers: TypeAlias = float | str | Sequence[float]
PerImage: TypeAlias = Numbers | Mapping[str, Numbers]  # for all images, or for each by its name
# A .npz file or a mapping holds all inputs. Anything else is the only one.
Data: TypeAlias = Union[PathLike, "Array", Mapping[str, Any]]

# How a flag is typed. convert/commands/flags.py parses each form.
Form = Literal["text", "integer", "number", "switch", "repeated", "names", "pairs", "per image", "shapes", "data"]

READING, INTERFACE, STORAGE, CHECKING = TOPICS = (
    "Reading the source",
    "The target's interface",
    "How the target is stored",
    "Checking the result",
)
CORE_ML = ("mlmodel", "mlpackage")
PACKAGE = ("mlpackage",)
ONNX = ("onnx",)
_DESCRIBING = ("verify", "inspect")  # these take every option of a conversion
_ALSO_RUN = (*_DESCRIBING, "run")
_IOS_VERSIONS = (15, 16, 17, 18, 26)
_OPSETS = range(7, 30)


class Values(NamedTuple):
    """The values that an option takes, as a test and in words."""

    accepts: Callable[[Any], object]
    described: str


class Option(NamedTuple):
    topic: str
    help: str
    metavar: str | None = None
    form: Form = "text"
    flags: tuple[str, ...] = ()  # where they are not the keyword with hyphens
    choices: tuple[str, ...] = ()
    values: Values | None = None
    targets: tuple[str, ...] | None = None  # None for all
    idle_value: object = None  # a value that asks for what every target does anyway
    commands: tuple[str, ...] = _DESCRIBING  # that take it, besides a conversion
    needs: str | None = None  # the option without which it means nothing
    # Kept in the target for `verify`: because it changes the interface, or whenever another option does.
    recorded: Literal["change", "context"] | None = None
    page: str | None = None  # of the manual


def option(topic: str, help: str, metavar: str | None = None, form: Form = "text", **details: Any) -> Any:
    default = False if form == "switch" else None
    return field(default=default, metadata={"option": Option(topic, help, metavar, form, **details)})


def _reading(help: str, metavar: str, form: Form = "text", **details: Any) -> Any:
    return option(READING, help, metavar, form, **{"commands": _ALSO_RUN, "recorded": "context", **details})


def _cut(help: str) -> Any:
    return _reading(help, "NAME,...", "names", recorded="change", page="app-options.md#cuts")


def _image(help: str, metavar: str = "X[,X,X]", form: Form = "per image", **details: Any) -> Any:
    settings = {"commands": _ALSO_RUN, "recorded": "change", "page": "app-options.md#images", **details}
    return option(INTERFACE, help, metavar, form, **settings)


def _of_labels(help: str, metavar: str | None, form: Form = "text") -> Any:
    return option(INTERFACE, help, metavar, form, needs="labels", recorded="change", page="app-options.md#labels")


def _metadata(help: str, metavar: str = "TEXT", form: Form = "text", **details: Any) -> Any:
    return option(INTERFACE, help, metavar, form, page="app-options.md#names-and-metadata", **details)


def _check(help: str, metavar: str, form: Form = "text", commands: tuple[str, ...] = ("verify",)) -> Any:
    return option(CHECKING, help, metavar, form, commands=commands, page="verification.md")


class _Declared:
    def is_given(self, name: str) -> bool:
        value = getattr(self, name)
        is_empty = isinstance(value, tuple | list | dict) and not value
        return value is not None and value is not False and not is_empty

    def given(self) -> list[str]:
        return [name for name in vars(self) if self.is_given(name)]


@dataclass(frozen=True, repr=False, eq=False)  # those methods are slow to generate for so many fields
class Options(_Declared):
    """The options of a conversion."""

    input_shapes: Mapping[str, Sequence[Any]] | None = _reading(
        "An input's shape, as in x=1,3,224,224. A size may be a name (N), which stays dynamic, or a range (1:512). "
        "Repeat it for one input to list the allowed shapes.",
        "NAME=D0,D1,...",
        "shapes",
        flags=("--input-shape",),
        page="sizes.md#shapes",
    )
    dims: Mapping[str, int | str | range] | None = _reading(
        "A size or a range for a named dimension, in every input that has it, as in sequence_length=1:512.",
        "NAME=SIZE",
        "pairs",
        flags=("--dim",),
        page="sizes.md#named-dimensions",
    )
    constants: Mapping[str, Any] | None = _reading(
        "Fix an input at a number, true, false or a .npy file. It is then no longer an input.",
        "NAME=VALUE",
        "pairs",
        flags=("--constant",),
        recorded="change",
        page="sizes.md#constant-inputs",
    )
    input_dtypes: Mapping[str, Any] | None = _reading(
        "The type of an MXNet input, or of one made by a cut, as in ids=int32.",
        "NAME=TYPE",
        "pairs",
        flags=("--input-dtype",),
    )
    function: str | None = _reading("The one function to take, of a package that has several.", "NAME")
    inputs: Names | None = _cut("Start the model at these tensors.")
    outputs: Names | None = _cut("End the model at these tensors.")
    plugins: PathLike | Sequence[PathLike] | None = _reading(
        "A Python file of your own translators.",
        "FILE",
        "repeated",
        flags=("--plugin",),
        commands=(*_ALSO_RUN, "ops"),
        recorded=None,
        page="plugins.md",
    )

    image: Names | None = _image("Make this input an image, of pixels from 0 to 255.", "NAME", "repeated")
    mean: PerImage | None = _image("The mean that the model subtracts, on the scale of 0 to 1.")
    std: PerImage | None = _image("The deviation that the model then divides by.")
    scale: PerImage | None = _image("In place of --mean and --std: the model takes pixel * scale + bias.")
    bias: PerImage | None = _image("See --scale.")
    color: str | Mapping[str, str] | None = _image(
        "The model's channel order. The default is rgb.", "rgb|bgr|gray", flags=("--color", "--colour")
    )
    layout: str | Mapping[str, str] | None = _image("Of an image's tensor, where its shape does not tell.", "nchw|nhwc")
    image_output: Names | None = _image("Make this output an image.", "NAME", "repeated", commands=_DESCRIBING)
    output_scale: PerImage | None = _image("An image output's pixels are value * scale + bias.", commands=_DESCRIBING)
    output_bias: PerImage | None = _image("See --output-scale.", commands=_DESCRIBING)

    labels: PathLike | Iterable[str] | Iterable[int] | Mapping[Any, Any] | None = option(
        INTERFACE,
        "Make a classifier, with labels as lines, a table, JSON, YAML or a Python list.",
        "FILE",
        targets=(*CORE_ML, *ONNX),
        commands=_ALSO_RUN,
        page="app-options.md#labels",
    )
    labels_for: str | None = _of_labels("The output that holds the scores, where several could.", "OUTPUT")
    label_name: str | None = _of_labels("Of the predicted label. The default is classLabel.", "NAME")
    probabilities_name: str | None = _of_labels("The default is the name of the scores.", "NAME")
    softmax: bool = _of_labels("Turn a classifier's raw scores into probabilities.", None, "switch")
    zipmap: bool = option(
        INTERFACE,
        "Give a classifier's probabilities as a list of dictionaries, like onnxmltools.",
        None,
        "switch",
        targets=ONNX,
    )

    kv_cache: int | None = option(
        INTERFACE,
        "Keep a decoder's past keys and values as Core ML state, for this many tokens.",
        "TOKENS",
        "integer",
        values=Values(lambda x: type(x) is int and 2 <= x <= 2**20, f"a number of tokens from 2 to {2**20}"),
        targets=PACKAGE,
        recorded="change",
        page="language-models.md",
    )
    detector: bool = option(
        INTERFACE,
        "Make an object detector for Vision, which ends in Core ML's suppression. It needs --image.",
        None,
        "switch",
        targets=CORE_ML,
        commands=_ALSO_RUN,
        recorded="change",
        page="detectors.md",
    )
    head: str | None = option(
        INTERFACE,
        "The layout of a detector's outputs, where the model does not tell.",
        "LAYOUT",
        choices=("yolov5", "yolov8", "yolo26", "rtdetr", "detr", "detr-sigmoid"),
        commands=_ALSO_RUN,
        needs="detector",
        recorded="change",
        page="detectors.md#heads",
    )
    segmenter: bool = option(
        INTERFACE,
        "Give a class for each pixel, with Xcode's preview. It needs --image.",
        None,
        "switch",
        targets=CORE_ML,
        commands=_ALSO_RUN,
        recorded="change",
        page="segmenters.md",
    )

    rename: Mapping[str, str] | None = _metadata(
        "Rename an input or an output. Other options use the old name.", "OLD=NEW", "pairs", recorded="change"
    )
    author: str | None = _metadata("The model's author.")
    license: str | None = _metadata("The model's licence.", flags=("--license", "--licence"))
    description: str | None = _metadata("What the model does.")
    model_version: str | None = _metadata("The model's version.")
    metadata: Mapping[str, str] | None = _metadata("An entry of user metadata. May be repeated.", "KEY=VALUE", "pairs")

    precision: str | None = option(
        STORAGE,
        "The default is float16 for a .mlpackage, unless the source is one, and float32 elsewhere.",
        "float16|float32",
        choices=("float16", "float32"),
        targets=(*CORE_ML, *ONNX),
        idle_value="float32",
        page="float16.md",
    )
    io_precision: str | None = option(
        STORAGE,
        "The type of the float inputs and outputs.",
        "float16|float32",
        choices=("float16", "float32"),
        targets=(*PACKAGE, *ONNX),
        page="float16.md#inputs-and-outputs",
    )
    keep_float32: Iterable[str] | None = option(
        STORAGE,
        "An operator type, a node or a pattern such as '/decoder/*', to keep in float32. May be repeated.",
        "NAME",
        "repeated",
        targets=(*PACKAGE, *ONNX),
        page="float16.md#keeping-nodes-in-float32",
    )
    calibrate: Data | Sequence[Data] | None = option(
        STORAGE,
        "Samples, in the forms of --data, that decide what must stay in float32. May be repeated.",
        "[NAME=]FILE",
        "data",
        targets=(*PACKAGE, *ONNX),
        page="float16.md#calibration",
    )
    quantize: str | None = option(
        STORAGE,
        "Compress the weights. An ONNX target takes int8 and int4.",
        "int8|int4|palette:BITS",
        values=Values(
            lambda x: isinstance(x, str) and re.fullmatch(r"int[48]|palette:[1-8]", x),
            "int8, int4 or palette:1 to palette:8",
        ),
        targets=(*CORE_ML, *ONNX),
        page="compression.md",
    )
    float_activations: bool = option(
        STORAGE,
        "Drop the dynamic quantization of activations, and keep the 8-bit weights.",
        None,
        "switch",
        page="compression.md#quantized-activations",
    )
    min_ios: int | None = option(
        STORAGE,
        "The oldest iOS that must run it: 15 to 18, or 26. The default is the lowest from 16 up that will do, or a "
        "source package's own.",
        "VERSION",
        "integer",
        values=Values(lambda x: x in _IOS_VERSIONS, "one of 15, 16, 17, 18, 26 (ML Program began with iOS 15)"),
        targets=PACKAGE,
    )
    opset: int | None = option(
        STORAGE,
        "From 7 to 29. The default is 18, or an ONNX source's own up to 23, and rises where a node needs more.",
        "VERSION",
        "integer",
        values=Values(lambda x: isinstance(x, int) and x in _OPSETS, f"a number from {_OPSETS[0]} to {_OPSETS[-1]}"),
        targets=ONNX,
    )


@dataclass(frozen=True)
class CheckOptions(_Declared):
    """The options of a verification."""

    data: Data | Sequence[Data] | None = _check(
        "Inputs in place of random ones: .npz, .npy, .json, .csv, an image or a folder of them. May be repeated.",
        "[NAME=]FILE",
        "data",
    )
    expect: Data | None = _check("The source's outputs, saved elsewhere, to compare with.", "FILE.npz")
    seed: int | None = _check("Of the random inputs. The default is 0.", "N", "integer", ("verify", "run"))
    rtol: float | None = _check("The error allowed as a share of each value.", "X", "number")
    atol: float | None = _check("The error allowed on top of that.", "X", "number")
    min_snr: float | None = _check("The least signal-to-noise ratio, in dB.", "X", "number")
    mxnet_python: PathLike | None = _check(
        "An interpreter that has MXNet, to run its models.", "FILE", commands=("verify", "run")
    )


@dataclass(init=False, repr=False, eq=False)
class _Named:
    """The options that the public functions take as arguments of their own, and not among their keywords."""

    params: PathLike | None = _reading(
        "An MXNet source's weights. The default is the highest epoch.", "FILE", recorded=None
    )
    verify: bool = option(CHECKING, "Run the source and the target, and compare them.", None, "switch", commands=())
    report: PathLike | None = _check("Write a page with the errors and what each node became.", "FILE.html")


def declared_in(options: Any) -> dict[str, Option]:
    return {entry.name: entry.metadata["option"] for entry in fields(options)}


ALL = declared_in(Options) | declared_in(_Named) | declared_in(CheckOptions)


def flags(name: str) -> tuple[str, ...]:
    own = ALL[name].flags if name in ALL else ()
    return own or ("--" + name.replace("_", "-"),)


def flag(name: str) -> str:
    return flags(name)[0]
