"""The translators against MXNet's own list of operators."""

import inspect
import json
import re

import numpy as np
import pytest
from support import real_mxnet

from convert.formats.mxnet.attributes import read_attribute
from translators.mxnet_to_onnx.aliases import find_translator

LIST_OPERATORS = """
import ctypes, json
operators = {}
for name in mx.operator.get_all_registered_operators():
    handle = ctypes.c_void_p()
    mx.base._LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle))
    found = mx.operator.get_operator_arguments(name)
    operators.setdefault(handle.value, [[], dict(zip(found.names, found.types))])[0].append(name)
results = [json.dumps(list(operators.values()))]
"""
# Declared here, and refused unless left unset.
REFUSED = {"initial", "enable_float_output", "quantized", "min_calib_range", "max_calib_range"}
# MXNet lists other attributes for these than it reads.
MISLISTED = re.compile("_linspace|_npi_(concatenate|arange|normal|uniform)")


@pytest.fixture(scope="module")
def operators():
    listed = json.loads(real_mxnet.run_code(LIST_OPERATORS)[0].item())
    return [(names, arguments) for names, arguments in listed if any(map(find_translator, names))]


def test_all_the_names_of_an_operator_reach_one_translator(operators):
    assert len(operators) > 350
    for names, _ in operators:
        assert len({getattr(find_translator(name), "function", None) for name in names}) == 1, names


def test_every_attribute_is_declared_with_mxnets_default(operators):
    faults = []
    for (name, *aliases), arguments in operators:
        translator = find_translator(name)
        parameters = inspect.signature(translator.function).parameters
        for attribute, kind in arguments.items():
            if kind.startswith(("NDArray", "Symbol")) or attribute in translator.ignored:
                continue
            if any(map(MISLISTED.match, (name, *aliases))):
                continue
            if attribute not in parameters:
                faults += [] if attribute in REFUSED else [(name, attribute)]
            elif "default=" in kind and parameters[attribute].default is not inspect.Parameter.empty:
                text = kind.partition("default=")[2].strip("'")
                theirs, ours = read_attribute(text, parameters[attribute].annotation), parameters[attribute].default
                if theirs not in (None, []) and not is_same(theirs, ours):
                    faults.append((name, attribute, theirs, ours))
    assert faults == []


def is_same(theirs, ours):
    return (
        theirs == ours if isinstance(theirs, str | np.dtype) else ours is not None and np.allclose(theirs, ours, atol=0)
    )
