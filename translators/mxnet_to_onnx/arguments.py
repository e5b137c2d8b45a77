"""The kinds of attribute, and those that no result depends on."""

from collections.abc import Sequence

from registry import Invalid, Unsupported
from translators.ir.graph import Value

Ints = Sequence[int]
Floats = Sequence[float]
Bounds = Sequence[int | None]

MOST_UNROLLED = 4096  # of parts that each take nodes of their own

COUNT = {"num_args": "the node's inputs say the same"}
DEVICE = {"ctx": "only says which device holds the result"}
TUNING = dict.fromkeys(("cudnn_off", "cudnn_tune", "workspace", "im2col_step"), "only tunes how the result is computed")


def training(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "only training reads it")


def require_rank(x: Value, *ranks: int) -> None:
    if x.rank not in ranks:
        raise Invalid(f"it needs an input of rank {' or '.join(map(str, ranks))}, and is given {list(x.shape)}")


def require_rank_from(x: Value, least: int) -> None:
    if x.rank < least:
        raise Invalid(f"it needs an input of rank {least} or more, and is given {list(x.shape)}")


def require_count(count: int, **attributes: Sequence[object]) -> None:
    for name, items in attributes.items():
        if len(items) != count:
            raise Invalid(f"{name} has {len(items)} entries, where {count} are needed")


def require_positive(**attributes: int) -> None:
    for name, number in attributes.items():
        if number < 1:
            raise Invalid(f"{name}={number} must be 1 or more")


def require_size(x: Value, axis: int, size: int, attribute: str) -> None:
    found = x.shape[x.axis(axis)]
    if isinstance(found, int) and found != size:
        raise Invalid(
            f"{attribute} needs size {size} on axis {axis} of {x.name or 'an input'!r}, which is {list(x.shape)}"
        )


def optional_input(x: Value | None, is_wanted: bool, name: str) -> Value | None:
    """An input that an attribute switches on."""
    if is_wanted and x is None:
        raise Invalid(f"input {name!r} is missing")
    return x if is_wanted else None


def bounded(count: int, what: str, most: int = 1 << 24) -> int:
    """A number of things that the converter itself must make, and that a few bytes of a file can ask for."""
    if count < 0:
        raise Invalid(f"it would need {count} {what}")
    if count > most:
        raise Unsupported(f"it would need {count} {what}, and the limit is {most}")
    return count
