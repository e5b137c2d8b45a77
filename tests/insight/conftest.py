import pytest

from convert.running.engines import runner


@pytest.fixture(autouse=True)
def read_back_everywhere(request, monkeypatch):
    """Only the device tests use Core ML, so that the others mean the same on a Mac."""
    if not request.node.get_closest_marker("device"):
        monkeypatch.setattr(runner, "has_core_ml", lambda: False)
