"""What the summary says of a calibration."""

from collections.abc import Collection, Iterator, Sequence

from convert.text import counted

_WIDTH = 110
_FEWEST_IN_A_PATTERN = 4


def describe(kept: Collection[str], names: Sequence[str], sample_count: int) -> list[str]:
    """`names` are those of all the nodes that would compute in float16, in running order."""
    start = f"calibration on {counted(sample_count, 'sample')}"
    if not kept:
        return [f"{start} keeps no more nodes in float32"]
    lines = [f"{start} keeps {len(kept):,} of {counted(len(names), 'float16 node')} in float32:"]
    for word in map(repr, _patterns(kept, names)):
        if len(lines[-1]) + len(word) < _WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(f"  {word}")
    return lines


def _patterns(kept: Collection[str], names: Sequence[str]) -> list[str]:
    """A module that is kept whole is shown as one pattern."""
    mixed = {module for name in names if name not in kept for module in _modules(name)}
    members: dict[str, list[str]] = {}
    for name in (name for name in names if name in kept):
        members.setdefault(next((f"{x}*" for x in _modules(name) if x not in mixed), name), []).append(name)
    groups = ([pattern] if len(some) >= _FEWEST_IN_A_PATTERN else some for pattern, some in members.items())
    return [word for group in groups for word in group]


def _modules(name: str) -> Iterator[str]:
    return (name[: end + 1] for end, sign in enumerate(name) if sign == "/" and end)
