"""Warnings of one kind as one warning. A decoder has dozens of inputs, of which the same is to be said."""

import re
from collections.abc import Iterable, Sequence

from convert.text import first_few
from registry import shortened

# A name as `repr` writes it. An apostrophe within a word starts none.
_NAME = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
_MOST_NAMED = 3


def grouped(warnings: Iterable[str]) -> list[str]:
    """Of those that differ only in the names that they quote, the first is kept whole, and names the others."""
    kinds: dict[str, list[str]] = {}
    for warning in dict.fromkeys(warnings):
        kinds.setdefault(_NAME.sub("''", warning), []).append(warning)
    return [shortened(_as_one(alike)) for alike in kinds.values()]


def _as_one(alike: Sequence[str]) -> str:
    first, *others = alike
    if not others:
        return first
    return f"{first} (likewise {first_few([_difference(first, other) for other in others], _MOST_NAMED)})"


def _difference(first: str, other: str) -> str:
    pairs = zip(_NAME.findall(first), _NAME.findall(other), strict=False)
    return " / ".join(dict.fromkeys(new for old, new in pairs if new != old))
