import pytest
from files.fuzzing import PARSERS, outcomes


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_files_convert_or_are_refused(parser, tmp_path):
    assert {outcome for _, outcome in outcomes(parser, tmp_path, range(300))} == {"converted", "refused"}
