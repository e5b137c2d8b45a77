"""The search for a small set of nodes that restores a result."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)

_MOST_TRIALS = 1000


def least_needed(groups: Sequence[Sequence[Item]], is_enough: Callable[[set[Item]], bool]) -> set[Item]:
    """Starts from all the items, which must be enough, and gives up a group at a time, halving those that it cannot.

    What it holds is enough at every step, so the limit on trials costs only some items too many.
    """
    needed = {item for group in groups for item in group}
    waiting = deque(group for group in groups if group)
    for _ in range(_MOST_TRIALS):
        if not waiting:
            break
        group = waiting.popleft()
        if is_enough(rest := needed.difference(group)):
            needed = rest
        elif middle := len(group) // 2:
            waiting += [group[:middle], group[middle:]]
    return needed
