"""Convert trained models between ONNX, Core ML and MXNet: the same numbers, or the reason why not."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from convert.api import convert_coreml, convert_file, convert_mxnet, convert_onnx
    from registry import ConversionError, ConversionWarning

__all__ = ["ConversionError", "ConversionWarning", "convert_coreml", "convert_file", "convert_mxnet", "convert_onnx"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `convert --help` does not wait for NumPy and ONNX."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("convert.api"), name)


def __dir__() -> list[str]:
    return list(__all__)
