"""Whole-process time and memory.

A child's peak starts at its parent's size, so nothing that the benchmarks' own process imports may be large.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workspace import Command, remove

_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


class Failed(Exception):
    """A command ended otherwise than it should. The message is what it printed."""


@dataclass(frozen=True)
class Job:
    command: Command
    target: Path | None = None  # removed before each run, so that no run pays for the one before
    status: int = 0


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(job: Job) -> Cost:
    if job.target:
        remove(job.target)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(job.command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        printed = log.read()
    if process.returncode != job.status:
        raise Failed(f"{' '.join(map(str, job.command))} ended with status {process.returncode}:\n{printed[-2000:]}")
    return Cost(seconds, usage.ru_maxrss * _PEAK_UNIT / 2**20, printed)


def in_turns(jobs: Sequence[Job], runs: int) -> list[Cost]:
    """For each job, the median time and the highest peak. Taking turns spreads the machine's moods over all."""
    rounds = [[run(job) for job in jobs] for _ in range(runs)]
    return [
        Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs), costs[-1].printed)
        for costs in zip(*rounds, strict=True)
    ]
