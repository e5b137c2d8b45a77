"""A method for each operator. The stub beside this file lists them for type checkers."""

from collections.abc import Callable
from functools import partial
from typing import Any


class OnnxOperators:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name[0].isupper():
            raise AttributeError(name)
        return partial(self.op, name)
