"""Merges warnings of one kind into one. A decoder has dozens of inputs, which would each get the same warning."""

import re
from collections.abc import Iterable, Sequence

from convert.text import first_few
from registry import shortened

# A name as `repr` writes it. An apostrophe within a word starts none.
_NAME = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
_MOST_NAMED = 3


def grouped(warnings: Iterable[str]) -> list[str]:
    """Merges warnings that differ only in the names that they quote: the first stays whole, and lists the others."""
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
