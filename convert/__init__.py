"""Convert trained models between ONNX, Core ML and MXNet: the same numbers, or the reason why not."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from convert.api import Conversion, convert_coreml, convert_file, convert_mxnet, convert_onnx
    from convert.inspection.api import Inspection, inspect_model
    from convert.inspection.operators import OperatorSupport, list_operators
    from convert.running.api import Run, run_model
    from convert.verification.api import verify_model
    from convert.verification.results import Verification
    from registry import ConversionError, ConversionWarning

__all__ = [
    "Conversion",
    "ConversionError",
    "ConversionWarning",
    "Inspection",
    "OperatorSupport",
    "Run",
    "Verification",
    "convert_coreml",
    "convert_file",
    "convert_mxnet",
    "convert_onnx",
    "inspect_model",
    "list_operators",
    "run_model",
    "verify_model",
]

_HOMES = {
    **dict.fromkeys(("ConversionError", "ConversionWarning"), "registry"),
    **dict.fromkeys(("Inspection", "inspect_model"), "convert.inspection.api"),
    **dict.fromkeys(("OperatorSupport", "list_operators"), "convert.inspection.operators"),
    **dict.fromkeys(("Run", "run_model"), "convert.running.api"),
    **dict.fromkeys(("Verification", "verify_model"), "convert.verification.api"),
}


def _check_not_hidden(module: str, our_file: str) -> None:
    """Our other two modules have names that a user's own files may have too, and Python finds those first."""
    found = importlib.util.find_spec(module)
    expected = os.path.join(os.path.dirname(os.path.dirname(__file__)), our_file)
    if found and found.origin and os.path.realpath(found.origin) != os.path.realpath(expected):
        raise ImportError(f"{found.origin!r} hides model-convert's own module {module!r}; rename that file")


_check_not_hidden("registry", "registry.py")
_check_not_hidden("translators", os.path.join("translators", "__init__.py"))


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `convert --help` does not wait for NumPy and ONNX."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "convert.api")), name)


def __dir__() -> list[str]:
    return list(__all__)
