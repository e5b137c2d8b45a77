"""Work on blocks of weights in two threads. NumPy lets go of the interpreter's lock while it computes."""

import contextvars
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 2  # more would wait for memory, and for the lock
_MOST_AHEAD = 2 * _THREADS


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`: the results come in order, and only a few are computed before they are asked for."""
    items = iter(items)
    first = list(islice(items, _THREADS + 1))
    if len(first) <= _THREADS:  # not worth starting threads
        yield from map(function, first)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        running = deque[Future[Result]]()
        for item in chain(first, items):
            running.append(pool.submit(contextvars.copy_context().run, function, item))  # keeps np.errstate
            if len(running) >= _MOST_AHEAD:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
