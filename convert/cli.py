"""The `convert` command: a conversion, unless its first argument names another command."""

import gc
from typing import Any

import click

from convert import process
from convert.commands.conversion import conversion
from convert.commands.inspect import inspect
from convert.commands.ops import ops
from convert.commands.output import output_checked
from convert.commands.run import run
from convert.commands.verify import verify

_COMMANDS = {"inspect": inspect, "ops": ops, "run": run, "verify": verify}


class _Dispatcher(click.Command):
    """A model's name has an extension, so it is never taken for a command."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        with output_checked():  # --help and --version print here
            if args and args[0] in _COMMANDS:
                return _COMMANDS[args[0]].make_context(f"{info_name} {args[0]}", args[1:], parent, **extra)
            return conversion.make_context(info_name, args, parent, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return ctx.command.invoke(ctx)


main = _Dispatcher("convert")


def run_as_process(name: str | None = None) -> None:
    """`main`, without the collection of garbage that is wasted on a process which is about to end."""
    process.is_the_command = True
    gc.set_threshold(1_000_000)  # a graph is many small objects that all stay alive
    try:
        main(prog_name=name)
    finally:
        gc.freeze()
