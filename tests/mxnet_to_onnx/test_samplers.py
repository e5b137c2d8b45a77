"""Samplers cannot give MXNet's numbers, so their distributions are compared with what MXNet draws."""

import numpy as np
import pytest
from support import real_mxnet
from support.real_mxnet_cases import Row
from support.running import run

from convert import ConversionWarning, convert_mxnet

COUNT = 20_000
# Two samples of this size from one distribution have cumulative distributions closer than this, but once in 10**8.
LARGEST_GAP = 0.031

PARAMETERS = {
    "uniform": {"low": [-1, 2], "high": [3, 2.5]},
    "normal": {"loc": [5, 0], "scale": [2, 0.1]},
    "exponential": {"lam": [0.5, 4]},
    "gamma": {"alpha": [0.3, 1, 2.5, 400], "beta": [2, 1, 0.5, 3]},
    "poisson": {"lam": [0.4, 0, 9.9, 10, 37, 30000]},
    "negative_binomial": {"k": [3, 40], "p": [0.4, 0.7]},
    "generalized_negative_binomial": {"mu": [4, 6, 50], "alpha": [0.5, 0, 2]},
}


def _assert_drawn_alike(folder, expression, **inputs):
    symbol = Row(expression, **inputs).save(folder)
    with pytest.warns(ConversionWarning, match="draws random numbers"):
        model = convert_mxnet(symbol, input_shapes={name: x.shape for name, x in inputs.items()})
    for ours, theirs in zip(run(model, inputs), real_mxnet.run_files(symbol, inputs), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        for a, b in zip(np.sort(ours.reshape(-1, COUNT)), np.sort(theirs.reshape(-1, COUNT)), strict=True):
            points = np.concatenate([a, b])
            assert abs(a.searchsorted(points, "right") - b.searchsorted(points, "right")).max() < LARGEST_GAP * COUNT


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters_that_are_tensors(name, tmp_path):
    inputs = {key: np.float32(values) for key, values in PARAMETERS[name].items()}
    _assert_drawn_alike(tmp_path, f"S.sample_{name}({', '.join(inputs)}, shape=(200, 100))", **inputs)


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters_that_are_attributes(name, tmp_path):
    given = ", ".join(f"{key}={values[0]}" for key, values in PARAMETERS[name].items())
    expression = f"[S.random_{name}({given}, shape={COUNT}, dtype='float64'), S.random.{name}_like(data=x, {given})]"
    _assert_drawn_alike(tmp_path, expression, x=np.zeros((2, COUNT), np.float32))


def test_integers(tmp_path):
    expression = f"S.random.randint(-3, 4, shape={COUNT}) + S.cast(x, 'int32')"
    _assert_drawn_alike(tmp_path, expression, x=np.zeros(COUNT, np.float32))
