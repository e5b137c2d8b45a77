"""Progress on a terminal. The command turns it on; a Python caller and a pipe see none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(step: str) -> None:
    if listener := _listener.get():
        listener(step)


@contextmanager
def shown() -> Iterator[None]:
    """A line on stderr with the current step and the time so far, which is erased at the end."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as progress:
        task = progress.add_task("starting")
        token = _listener.set(lambda step: progress.update(task, description=step, refresh=True))
        try:
            yield
        finally:
            _listener.reset(token)
