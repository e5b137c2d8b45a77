"""A sample through one target. A judge returns a note on how it passed, or raises."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from support import real_mxnet
from support.running import validate

from convert import ConversionError, convert_coreml, convert_mxnet, convert_onnx, pipeline
from convert.formats.table import MXNET, format_named
from convert.options.values import read_options
from random_graphs import sessions
from random_graphs.conditioning import agrees

_APPLE_CHECKS_ONE_IN = 40
_READ_BACK_ONE_IN = 8


class Wrong(Exception):
    """The target runs and gives other numbers."""


class Invalid(Exception):
    """A judge or a runtime rejects the target, or it cannot be read back."""


class Skipped(Exception):
    """The reference has no answer."""


@cache
def _folder():
    return tempfile.TemporaryDirectory()


def compare(results, expected, what):
    """The targets hold a scalar as [1], and have fewer types."""
    for size, (outputs, wanted) in enumerate(zip(results, expected, strict=True)):
        for position, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
            if not agrees(np.atleast_1d(got), np.atleast_1d(want)):
                got, want = (
                    f"{x.dtype}{list(x.shape)} {np.array2string(x.ravel(), threshold=60)}" for x in (got, want)
                )
                raise Wrong(f"{what}: output {position} at size {size} is\n{got}\nand should be\n{want}")


def run_onnx(model, feeds):
    try:
        return sessions.run_all(model, feeds)
    except sessions.ERRORS as error:
        raise Invalid(f"onnxruntime: {error}") from error


def _read_back(read, *arguments, **options):
    try:
        return read(*arguments, **options)
    except ConversionError as error:
        raise Invalid(f"reading back: {error}") from error


def _pins(feed):
    return {name: value.shape for name, value in feed.items()}


def pinned_if_asked(judge, sample):
    """A refusal that asks for the input shapes is answered as a user would: with each size in turn."""
    try:
        judge(sample.feeds, sample.expected)
    except ConversionError as error:
        if "--input-shape" not in str(error):
            raise
        for feed, expected in zip(sample.feeds, sample.expected, strict=True):
            judge([feed], [expected], input_shapes=_pins(feed))
        return "once pinned"
    return ""


def check_core_ml(converted, to, feeds, expected, by_apple):
    path = Path(_folder().name, f"model.{to}")
    if to == "mlpackage" or by_apple:
        converted.save(path)
    if by_apple:
        _ask_apple(path)
    back = _read_back(convert_coreml, path if to == "mlpackage" else converted.spec)
    if by_apple:
        onnx.checker.check_model(back, full_check=True)
    compare(run_onnx(back, feeds), expected, "read back")


def _ask_apple(path):
    from support import programs  # coremltools is slow to import

    try:
        validate(path if path.is_file() else next(path.rglob("*.mlmodel")))
        if path.is_dir() and programs.APPLE_OPENS_PACKAGES:
            model = programs.ct.models.MLModel(str(path), skip_model_load=True)
            programs._load_program(model.get_spec(), model.weights_dir)
    except Exception as error:
        raise Invalid(f"Apple's code: {type(error).__name__}: {error}") from error


def core_ml_options(to, seed):
    return {"precision": "float32", "min_ios": (15, 16, 17, 18)[seed // 3 % 4]} if to == "mlpackage" else {}


def is_for_apple(seed):
    return seed % _APPLE_CHECKS_ONE_IN == 0


def to_core_ml(to, sample, seed):
    def judge(feeds, expected, **options):
        converted = convert_onnx(sample.model, to=to, **core_ml_options(to, seed), **options)
        check_core_ml(converted, to, feeds, expected, is_for_apple(seed))
        if to == "mlpackage" and is_for_apple(seed):  # float16 changes only types, which Apple's code infers anew
            options |= core_ml_options(to, seed) | {"precision": "float16"}
            convert_onnx(sample.model, to=to, **options).save(path := Path(_folder().name, "half.mlpackage"))
            _ask_apple(path)

    return pinned_if_asked(judge, sample)


def to_mxnet(sample, seed):
    def judge(feeds, expected, **options):
        convert_onnx(sample.model, to="mxnet", **options).save(path := Path(_folder().name, "model-symbol.json"))
        try:
            results = [real_mxnet.run_files(path, _taken(path, feed)) for feed in feeds]
        except real_mxnet.MxnetError as error:
            raise Invalid(f"MXNet: {error}") from error
        compare(results, expected, "MXNet")
        if seed % _READ_BACK_ONE_IN == 0:
            _read_back_from_mxnet(path, feeds[0], expected[0])

    return pinned_if_asked(judge, sample)


def _taken(path, feed):
    """An input that no output depends on is not an argument."""
    symbol = json.loads(path.read_text())
    read = {symbol["nodes"][entry[0]]["name"] for node in symbol["nodes"] for entry in node["inputs"]}
    return {name: value for name, value in feed.items() if name in read}


def _read_back_from_mxnet(path, feed, expected):
    shapes = {name: value.shape or (1,) for name, value in _taken(path, feed).items()}
    compare(run_onnx(_read_back(convert_mxnet, path, input_shapes=shapes), [feed]), [expected], "read back")


def from_mxnet_to_onnx(sample, seed):
    def judge(feeds, expected, **options):
        model = convert_mxnet(*sample.model, **sample.options | options)
        if is_for_apple(seed):
            onnx.checker.check_model(model, full_check=True)
        compare(run_onnx(model, feeds), expected, "onnxruntime")

    return pinned_if_asked(judge, sample)


def from_mxnet_to_core_ml(sample, seed):
    def judge(feeds, expected, **options):
        to = ("mlmodel", "mlpackage")[seed // _APPLE_CHECKS_ONE_IN % 2]
        options = read_options(sample.options | core_ml_options(to, seed) | options)
        converted = pipeline.convert(MXNET.open_model(*sample.model), format_named(to), options).model
        check_core_ml(converted, to, feeds, expected, is_for_apple(seed))

    return pinned_if_asked(judge, sample)
