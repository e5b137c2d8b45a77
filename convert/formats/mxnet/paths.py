"""Finding one file of an MXNet checkpoint from the other."""

import re
from pathlib import Path

from registry import ConversionError


def prefix_of(symbol: Path) -> str:
    return re.sub(r"(?i)-symbol$", "", symbol.stem)


def params_beside(symbol: Path) -> Path | None:
    """The highest epoch, or else NAME.params."""
    pattern = re.compile(rf"{re.escape(prefix_of(symbol))}(?:-([0-9]+))?\.(?i:params)")
    matches = [match for path in symbol.parent.iterdir() if (match := pattern.fullmatch(path.name))]
    if not matches:
        return None
    latest = max(matches, key=lambda match: (int(match[1] or -1), match[0]))
    return symbol.with_name(latest[0])


def symbol_beside(params: Path) -> Path:
    prefixes = (re.sub(r"-[0-9]+$", "", params.stem), params.stem)
    candidates = [params.with_name(prefix + ending) for ending in ("-symbol.json", ".json") for prefix in prefixes]
    if found := next(filter(Path.is_file, candidates), None):
        return found
    raise ConversionError(
        f"{str(params)!r} holds only weights, and there is no {candidates[0].name!r} beside it; "
        f"give the symbol as the source, and this file with --params"
    )


def target_files(path: Path) -> list[Path]:
    """The symbol and the params to write, given either."""
    if found := re.fullmatch(r"(.*)(?:(-symbol\.json)|(-0000\.params))", path.name, re.IGNORECASE | re.DOTALL):
        prefix, symbol_end, params_end = found.groups()  # the end that is given keeps its case
        endings = symbol_end or "-symbol.json", params_end or "-0000.params"
        return [path.with_name(prefix + ending) for ending in endings]
    meant = re.sub(r"-\d+$", "", path.stem) + "-symbol.json"
    raise ConversionError(f"MXNet finds a model's two files by their names: write to {meant!r}, not {path.name!r}")
