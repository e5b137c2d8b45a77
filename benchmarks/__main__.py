"""Run the benchmarks, and print their tables as Markdown."""

import argparse
import os
import platform
import sys
from pathlib import Path

from benchmarks.measure import Failed, Job, run
from benchmarks.parts import PARTS, PUBLISHED, Bench
from benchmarks.workspace import Workspace, say


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    cache = Path.home() / ".cache" / "model-convert-benchmarks"
    parser.add_argument("--cache", type=Path, default=cache, help="for environments and models (%(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="of each short command (%(default)s)")
    parser.add_argument("--model", action="append", choices=PUBLISHED, help="only this one; may be repeated")
    parser.add_argument("--package-check", metavar="COMMAND", help="given each package of `real`; fails to reject it")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}, only {', '.join(PARTS)}")
    if arguments.runs < 1:
        parser.error("--runs must be 1 or more")
    return arguments


def main() -> int:
    arguments = _arguments()
    workspace, status = Workspace(arguments.cache), 0
    run(Job([workspace.python("ours"), "-m", "compileall", "-q", *workspace.sources]))
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in arguments.parts or PARTS:
        print(f"\n## {PARTS[name].__doc__}\n")
        with workspace.scratch() as scratch:
            bench = Bench(workspace, scratch, arguments.runs, arguments.model or [*PUBLISHED], arguments.package_check)
            try:
                for number, row in enumerate(PARTS[name](bench)):
                    print("|", " | ".join(map(str, row)), "|" + f"\n{'|---' * len(row)}|" * (number == 0), flush=True)
            except Failed as error:
                say(str(error))
                status = 1
    return status


sys.exit(main())
