# Written by .ci/generate.py. Do not edit.

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from convert.options.declared import Data, Names, PathLike, PerImage

class Keywords(TypedDict, total=False):
    input_shapes: Mapping[str, Sequence[Any]] | None
    dims: Mapping[str, int | str | range] | None
    constants: Mapping[str, Any] | None
    input_dtypes: Mapping[str, Any] | None
    function: str | None
    inputs: Names | None
    outputs: Names | None
    plugins: PathLike | Sequence[PathLike] | None
    image: Names | None
    mean: PerImage | None
    std: PerImage | None
    scale: PerImage | None
    bias: PerImage | None
    color: str | Mapping[str, str] | None
    layout: str | Mapping[str, str] | None
    image_output: Names | None
    output_scale: PerImage | None
    output_bias: PerImage | None
    labels: PathLike | Iterable[str] | Iterable[int] | Mapping[Any, Any] | None
    labels_for: str | None
    label_name: str | None
    probabilities_name: str | None
    softmax: bool
    zipmap: bool
    kv_cache: int | None
    detector: bool
    head: str | None
    segmenter: bool
    rename: Mapping[str, str] | None
    author: str | None
    license: str | None
    description: str | None
    model_version: str | None
    metadata: Mapping[str, str] | None
    precision: str | None
    io_precision: str | None
    keep_float32: Iterable[str] | None
    calibrate: Data | Sequence[Data] | None
    quantize: str | None
    float_activations: bool
    min_ios: int | None
    opset: int | None

class CheckKeywords(Keywords, total=False):
    data: Data | Sequence[Data] | None
    expect: Data | None
    seed: int | None
    rtol: float | None
    atol: float | None
    min_snr: float | None
    mxnet_python: PathLike | None
