"""A method for each operator. The stub beside this file lists them for type checkers."""

from collections.abc import Callable
from functools import partial
from typing import Any


class ProgramOps:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        method = partial(self.op, name)
        setattr(self, name, method)  # a lookup that fails first is slow
        return method
