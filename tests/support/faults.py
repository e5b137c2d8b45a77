"""The faults of translators that a block meets. A conversion reports one only if an output needs its node."""

from contextlib import contextmanager
from unittest import mock

from convert.walker import Walker
from registry import Fault


@contextmanager
def faults_recorded():
    faults, refuse = [], Walker._refuse

    def recording(walker, node, inputs, problem):
        if isinstance(problem, Fault):
            faults.append(f"{node.op}: {problem}")
        return refuse(walker, node, inputs, problem)

    with mock.patch.object(Walker, "_refuse", recording):
        yield faults
