"""Checks that stand in for the comparison of tensors, where a target does a whole task with an interface of its own."""

from collections.abc import Callable

from convert.running.engines.runner import Runner
from convert.verification.checks import Checks
from convert.verification.generation import check_generation
from convert.verification.results import Verification
from convert.verification.scenes import check_scene

# It is given the source and the target, and returns None if they are not its kind of pair.
Task = Callable[[Runner, Runner, Checks], Verification | None]

TASKS: tuple[Task, ...] = (check_generation, check_scene)


def verify_task(source: Runner, target: Runner, checks: Checks) -> Verification | None:
    for task in TASKS:
        if (verification := task(source, target, checks)) is not None:
            return verification
    return None
