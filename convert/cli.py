"""The `convert` command: a conversion, unless its first argument names another command."""

import atexit
import gc
import importlib
import os
import sys
from typing import Any

import click

from convert import process
from convert.commands.conversion import conversion
from convert.commands.output import output_checked

_COMMANDS = ("inspect", "ops", "run", "verify")  # each is in the module of its name


class _Dispatcher(click.Command):
    """A model's name has an extension, so it is never taken for a command."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        with output_checked():  # --help and --version print here
            if args and args[0] in _COMMANDS:
                command = getattr(importlib.import_module(f"convert.commands.{args[0]}"), args[0])
                return command.make_context(f"{info_name} {args[0]}", args[1:], parent, **extra)
            return conversion.make_context(info_name, args, parent, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return ctx.command.invoke(ctx)


main = _Dispatcher("convert")


def run_as_process(name: str | None = None) -> None:
    """`main`, without the tidying that is wasted on a process which is about to end."""
    process.is_the_command = True
    gc.set_threshold(1_000_000)  # a graph is many small objects that all stay alive
    statuses: list[object] = []
    atexit.register(_end_at_once, statuses)  # it runs after the handlers that the work registers
    try:
        main(prog_name=name)
    except SystemExit as end:
        statuses.append(end.code)
        raise


def _end_at_once(statuses: list[object]) -> None:
    """Python would now free each object and module, which takes as long as the work on a small model's graph."""
    if process.has_run_a_plugin:  # it may have left a file open, which Python flushes as it frees it
        return
    if statuses == [0]:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(0)
    gc.freeze()
