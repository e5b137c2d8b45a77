# The public names of registry.py. A lone module cannot carry py.typed, so the wheel has this as registry-stubs.
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy.typing as npt

_Function = TypeVar("_Function", bound=Callable[..., Any])
Array: TypeAlias = npt.NDArray[Any]

class ConversionError(Exception): ...
class ConversionWarning(UserWarning): ...

class Unsupported(ConversionError):
    def __init__(self, reason: str, remedy: str | None = None) -> None: ...

class Direction:
    def __call__(
        self, *operators: str, ignore: Mapping[str, str] | None = None
    ) -> Callable[[_Function], _Function]: ...

decompose: Direction
mil_to_onnx: Direction
mxnet_to_onnx: Direction
nn_to_onnx: Direction

def __getattr__(name: str) -> Any: ...
