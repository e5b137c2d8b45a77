"""Work on blocks of weights in two threads. NumPy lets go of the interpreter's lock while it computes."""

import contextvars
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 2  # more would wait for memory, and for the lock
_is_worker = contextvars.ContextVar("is_worker", default=False)


def in_parallel(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    is_light: Callable[[Item], bool] = lambda _: False,
    most_ahead: int = 2 * _THREADS,
) -> Iterator[Result]:
    """As `map`: the results come in order, and only a few are computed before they are asked for.

    An item that `is_light` takes less time than handing it over would, so the caller's own thread does it.
    """
    items = iter(items)
    first = list(islice(items, _THREADS + 1))
    if len(first) <= _THREADS or _is_worker.get():  # too little work, or both cores have some already
        yield from map(function, chain(first, items))
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        waiting = deque[Callable[[], Result]]()
        for item in chain(first, items):
            if is_light(item):
                waiting.append(partial(function, item))
            else:
                context = contextvars.copy_context()  # keeps np.errstate
                context.run(_is_worker.set, True)
                waiting.append(pool.submit(context.run, function, item).result)
            if len(waiting) >= most_ahead:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()
