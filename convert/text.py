"""Names, counts, shapes and sizes as people read them."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it can neither steer a terminal nor forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(texts: Sequence[str], most: int = 5) -> str:
    """The first texts joined by commas, and a count of the rest."""
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def listed(names: Sequence[object], most: int = 5) -> str:
    return first_few([repr(name) for name in names], most)


def show_shape(shape: Sequence[int | str]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def show_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 999.95:
            decimals = 0 if unit == "bytes" else 1
            return f"{size:.{decimals}f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def suggestion(name: object, names: Iterable[str]) -> str:
    """The end of a message about a name that is not among `names`."""
    import difflib  # only errors need it

    matches = difflib.get_close_matches(str(name), list(names), n=1)
    return f"; did you mean {matches[0]!r}?" if matches else ""
