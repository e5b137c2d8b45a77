"""Where a target rounds large integers, the conversion says so."""

import pytest
from support.onnx_cases import parse

from convert import ConversionWarning, convert_onnx


@pytest.mark.parametrize(("to", "body"), [("mlmodel", "ReduceSum(x)"), ("mlpackage", "Pad(x, pads)")])
def test_integers_that_pass_through_float32(to, body):
    with pytest.warns(ConversionWarning, match=f"integers of a {body.split('(')[0]} pass through float32"):
        convert_onnx(parse(f"g (int32[2,3] x) => (y) {{ y = {body} }}", pads=[0, 1, 0, 1]), to)
