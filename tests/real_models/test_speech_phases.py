"""Kokoro takes the magnitude and the phase of a short STFT of a source of sines, which is constant where unvoiced."""

import numpy as np
import pytest
from support.onnx_cases import W, parse
from support.programs import Package, with_float16_rounding
from support.running import assert_same, run, to_onnx, to_spec

from convert import ConversionWarning

ATAN2 = """z = STFT(x, hop, window) re = Gather<axis=3>(z, first) im = Gather<axis=3>(z, second)
    ratio = Div(im, re) angle = Atan(ratio) up = Add(angle, pi) down = Sub(angle, pi)
    above = Greater(im, zero) left = Less(re, zero) turned = Where(above, up, down) y = Where(left, turned, angle)"""
TARGETS = ["float16", "float32", "network"]


def read_back(model, target):
    if target == "network":
        return to_onnx(to_spec(model))
    package = Package(model, precision=target)
    return with_float16_rounding(package.path)


def phases(length):
    numbers = {"hop": 5, "first": 0, "second": 1, "pi": np.pi, "zero": 0.0}
    window = np.hanning(length + 1)[:-1].astype("f")
    return parse(f"g (float[1,N] x) => (y) {{ {ATAN2} }}", window=window, **numbers)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("length", [16, 20])
def test_the_phase_of_a_negative_mean_is_onnxruntimes(length, target):
    model, feed = phases(length), {"x": W(1, 40) * 0.1 - 1}
    (got,), (expected,) = run(read_back(model, target), feed), run(model, feed)
    assert_same([got[..., :-1]], [expected[..., :-1]], 5e-3, 5e-3)  # in the last bin, the sign of π is noise


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("level", [0, -0.03])
def test_silence_has_a_finite_phase(level, target):
    (got,) = run(read_back(phases(20), target), {"x": np.full((1, 40), level, "f")})
    assert np.isfinite(got).all()
    np.testing.assert_allclose(got[..., 0], np.arctan2(0, level), atol=2e-3)


def test_one_warning_names_the_nodes():
    with pytest.warns(ConversionWarning) as caught:
        to_spec(phases(20))
    (warning,) = (str(entry.message) for entry in caught if "phase" in str(entry.message))
    assert "not -pi, for a negative real bin (node 'turned')" in warning
    assert "not NaN, for an empty bin (node 'angle')" in warning
