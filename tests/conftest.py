"""A fault of a translator fails the test that meets it, even where the conversion goes on or is meant to be refused."""

import pytest
from support.faults import faults_recorded


@pytest.fixture(autouse=True)
def no_translator_fault(request):
    with faults_recorded() as faults:
        yield
    assert request.node.get_closest_marker("meets_a_fault") or not faults
