"""A bug in a translator is reported as one, and is not blamed on the model."""

import numpy as np
import pytest
from support.onnx_cases import parse

from convert import ConversionError, convert_onnx
from registry import Translator, onnx_to_nn
from translators.analysis import evaluation, simplify

pytestmark = pytest.mark.meets_a_fault


def refusal(model, **options):
    with pytest.raises(ConversionError) as caught:
        convert_onnx(model, **options)
    assert "check that the source model runs" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return [][0]", "line 4: IndexError"),
        ("return x * (1 // 0)", "line 4: ZeroDivisionError"),
        ("return g.Gellu(x)", "line 4: SchemaError"),
        ("return g.Softmax(x, axes=1)", "line 4: TypeError: Softmax has no attribute 'axes'"),
        ("return 1", "it must return tensors"),
    ],
)
def test_a_fault_of_a_plugin(body, cause, tmp_path):
    (plugin := tmp_path / "bad.py").write_text(
        f"import registry\n@registry.decompose('local::Op')\ndef f(g, x):\n    {body}"
    )
    message = refusal(parse("g (float[2] x) => (float[2] y) { y = local.Op(x) }"), plugins=[plugin])
    assert "a fault of a plugin" in message
    assert "bad.py" in message
    assert cause in message


def test_the_next_rule_does_not_hide_a_fault_of_ours(monkeypatch):
    """ONNX's function body would otherwise take the node."""
    monkeypatch.setitem(onnx_to_nn.translators, "Softsign", Translator(simplify.permutation))
    message = refusal(parse("g (float[2] x) => (float[2] y) { y = Softsign(x) }"))
    assert "a fault of model-convert" in message
    assert "simplify.py, line" in message


def test_a_fault_of_the_evaluator(monkeypatch):
    monkeypatch.setitem(evaluation._ARITHMETIC, "Sqrt", lambda x: x[5])
    model = parse("g (float[2] x) => (float[2] y) { r = Sqrt(w) y = Add(x, r) }", w=np.ones(2, np.float32))
    assert "a fault of model-convert" in refusal(model)
