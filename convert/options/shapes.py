"""A shape as people type it. The command imports this file, so it imports nothing heavy."""

import re

_BRACKETED = re.compile(r"(?:torch\.Size\()?\[(.*)\]\)?|\((.*)\)", re.DOTALL)
_NUMBER = re.compile(r"0*[1-9]\d{0,17}", re.ASCII)
_RANGE = re.compile(r"\d*:\d*", re.ASCII)
_OPEN = {"-1", "?", "None"}  # as frameworks print a dynamic size
# Sizes with x between them, as in 1x3xHxW. Names must be capitals there, so that "max_len" is not split at its x.
_CROSSED = re.compile(r"(?:[\d:?]+|-1|[A-Z]+)(?:\s*[x\N{MULTIPLICATION SIGN}*]\s*(?:[\d:?]+|-1|[A-Z]+))+|\d+(?:X\d+)+")


def parse_shape(text: str) -> tuple[int | str, ...] | None:
    """From 1,3,H,W or 1x3xHxW, or 1 3 H W, in brackets or not. A range or a name stays text. None if it is no shape."""
    text = text.strip()
    if bracketed := _BRACKETED.fullmatch(text):
        text = (bracketed[1] or bracketed[2] or "").strip().removesuffix(",")
    if "," in text:
        words = text.split(",")
    elif _CROSSED.fullmatch(text):
        words = re.split(r"[x\N{MULTIPLICATION SIGN}*]|(?<=\d)X(?=\d)", text)
    else:
        words = text.split()
    if words == ["-1"]:  # which may as well ask to flatten the input
        return None
    sizes = [_size(word.strip().strip("'\"")) for word in words]
    return None if None in sizes else tuple(size for size in sizes if size is not None)


def _size(word: str) -> int | str | None:
    if _NUMBER.fullmatch(word):
        return int(word)
    if word in _OPEN:
        return ":"
    return word if _RANGE.fullmatch(word) or word.isidentifier() else None
