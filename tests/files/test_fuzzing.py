import pytest
from files.fuzzing import PARSERS, outcomes


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_files_convert_or_are_refused(parser, tmp_path):
    assert {outcome for _, outcome in outcomes(parser, tmp_path, range(300))} == {"converted", "refused"}


@pytest.mark.parametrize(
    ("parser", "seeds"),
    [("symbol", [920, 1698, 2697, 2982, 12193, 14532]), ("attributes", [3836, 5805, 6116]), ("onnx_outline", [1106])],
)
def test_rare_damage_is_refused_with_a_cause(parser, seeds, tmp_path):
    """Places of inputs that a subgraph lacks, attributes that do not agree, and a name that is not text."""
    assert {outcome for _, outcome in outcomes(parser, tmp_path, seeds)} == {"refused"}
