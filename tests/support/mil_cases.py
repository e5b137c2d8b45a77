"""ML Programs that coremltools builds and writes, and rows of the op tables."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil.mil import Builder as mb
from coremltools.converters.mil.mil import Function, Program, get_new_symbol, types

from support.onnx_cases import SIZES, Input
from support.programs import require_apples_package_code
from support.running import assert_same, run, to_onnx


def program(build, inputs, ios=18):
    """`inputs` maps names to Inputs or to placeholders. `build` gets them in order."""
    symbols = {name: get_new_symbol() for name in SIZES[0]}
    placeholders = {
        name: mb.placeholder([symbols.get(dim, dim) for dim in x.shape], types.numpy_type_to_builtin_type(x.dtype))
        if isinstance(x, Input)
        else x
        for name, x in inputs.items()
    }
    built = Program()
    with Function(placeholders, ct.target[f"iOS{ios}"]) as function:
        function.set_outputs(_listed(build(*function.inputs.values())))
    built.add_function("main", function)
    return built


def package(build, fed, ios=18, **options):
    """The program as an MLModel, with its ops as they were built unless `options` asks for passes."""
    require_apples_package_code()
    options = {"pass_pipeline": ct.PassPipeline.EMPTY, "compute_precision": ct.precision.FLOAT32, **options}
    target = ct.target[f"iOS{ios}"]
    return ct.convert(program(build, fed, ios), minimum_deployment_target=target, skip_model_load=True, **options)


def folded(build, values, ios=18):
    """The outputs as Apple's op definitions compute them from constants."""
    with Function({}, ct.target[f"iOS{ios}"]):
        results = _listed(build(*(mb.const(val=value) for value in values)))
    return [y.val if y.val is not None else y.op.materialized_val_inference() for y in results]


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def case(op, expected=None, /, ios=18, **arguments):
    """`expected` computes the outputs from the Inputs. Without it, Apple's definition of the op does."""
    fed = {name: x for name, x in arguments.items() if isinstance(x, Input)}

    def build(*inputs):
        return getattr(mb, op)(**{**arguments, **dict(zip(fed, inputs, strict=True))})

    label = "-".join([f"{op}{ios}", *(f"{name}={v}" for name, v in arguments.items() if isinstance(v, str | int))])
    return pytest.param((build, fed, expected, ios), id=label[:100])


def check(build, inputs, expected=None, ios=18):
    rng, model = np.random.default_rng(0), to_onnx(package(build, inputs, ios))
    for sizes in SIZES:
        feed = {name: x.sample(sizes, rng) for name, x in inputs.items()}
        outputs = _listed(expected(*feed.values())) if expected else folded(build, feed.values(), ios)
        assert_same([np.atleast_1d(y) for y in run(model, feed)], outputs, atol=1e-4)


def table(*rows):
    """A test of each row."""

    @pytest.mark.parametrize("row", rows)
    def test(row):
        check(*row)

    return test
