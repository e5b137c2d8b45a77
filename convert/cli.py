"""The `convert` command: a conversion, unless its first argument names another command."""

import gc
from typing import Any

import click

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
        extra["help_option_names"] = ["-h", "--help"]
        with output_checked():  # --help and --version print here
            if args and args[0] in _COMMANDS:
                return _COMMANDS[args[0]].make_context(f"{info_name} {args[0]}", args[1:], parent, **extra)
            return conversion.make_context(info_name, args, parent, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(100_000)  # a graph is many small objects that all stay alive, so collecting often is wasted
        return ctx.command.invoke(ctx)


main = _Dispatcher("convert")
