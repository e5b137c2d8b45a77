"""Core ML's protobuf classes, from the `proto` folder of coremltools.

Importing coremltools itself takes about a second and looks for native libraries, so that folder is loaded as a package
of its own. The classes are the same ones, because protobuf keeps one for each message type.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import Any

NETWORK_KINDS = ("neuralNetwork", "neuralNetworkClassifier", "neuralNetworkRegressor")
_PACKAGE = f"{__name__}_proto"


def _load_model_module() -> Any:
    coremltools = importlib.util.find_spec("coremltools")
    if coremltools is None or coremltools.origin is None:
        raise ModuleNotFoundError("coremltools, which holds Core ML's schema, is not installed", name="coremltools")
    spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(Path(coremltools.origin).with_name("proto"))]
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.Model_pb2")


Model: Any = _load_model_module().Model
MIL: Any = importlib.import_module(f"{_PACKAGE}.MIL_pb2")


def enum_name(message: Any, field: str) -> str | int:
    """The name of an enum field's value, or its number if this schema does not know it."""
    number = getattr(message, field)
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(number)
    return value.name if value else number
