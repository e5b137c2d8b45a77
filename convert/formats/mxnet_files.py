"""Finding one file of an MXNet checkpoint from the other."""

import re
from pathlib import Path

from registry import ConversionError


def prefix_of(symbol: Path) -> str:
    return symbol.stem.removesuffix("-symbol")


def params_beside(symbol: Path) -> Path | None:
    """The highest epoch, or else NAME.params."""
    pattern = re.compile(rf"{re.escape(prefix_of(symbol))}(?:-([0-9]+))?\.params")
    matches = [match for path in symbol.parent.iterdir() if (match := pattern.fullmatch(path.name))]
    return symbol.with_name(max(matches, key=lambda match: (int(match[1] or -1), match[0]))[0]) if matches else None


def symbol_beside(params: Path) -> Path:
    prefixes = (re.sub(r"-[0-9]+$", "", params.stem), params.stem)
    candidates = [params.with_name(prefix + ending) for ending in ("-symbol.json", ".json") for prefix in prefixes]
    if found := next(filter(Path.is_file, candidates), None):
        return found
    raise ConversionError(
        f"{str(params)!r} holds only weights, and there is no {candidates[0].name!r} beside it; "
        f"give the symbol as the source, and this file with --params"
    )
