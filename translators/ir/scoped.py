"""Scopes for a plain dict, in which a lookup costs a tenth of a ChainMap's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


@contextmanager
def scope_of(table: dict[Key, Item]) -> Iterator[None]:
    """Forgets the keys that the block adds. It must not change or remove others."""
    count = len(table)
    try:
        yield
    finally:
        while len(table) > count:
            table.popitem()
