"""Each function of a package is verified."""

import coremltools as ct
from coremltools.converters.mil.mil import Builder as mb
from support.mil_cases import package
from support.verifying import normal

from convert import convert_file, verify_model


def with_functions(folder, **scales):
    folder.mkdir()
    described = ct.utils.MultiFunctionDescriptor()
    for rows, (name, scale) in enumerate(scales.items(), 1):

        def layer(x, scale=scale):
            return mb.linear(x=x, weight=normal(8, 8) * scale, name="y")

        package(lambda x: layer(x), {"x": mb.placeholder((rows, 8))}, 18).save(str(folder / f"{name}.mlpackage"))
        described.add_function(str(folder / f"{name}.mlpackage"), "main", name)
    described.default_function_name = next(iter(scales))
    ct.utils.save_multifunction(described, str(folder / "all.mlpackage"))
    return folder / "all.mlpackage"


def test_a_fault_outside_the_default_function(tmp_path):
    source = with_functions(tmp_path / "a", decode=1, prefill=1, score=1)
    found = convert_file(source, tmp_path / "out.mlpackage", verify=True).verification
    assert {y.name: y.passed for y in found.outputs} == {"decode: y": True, "prefill: y": True, "score: y": True}

    other = with_functions(tmp_path / "b", decode=1, prefill=-1)
    found = verify_model(source, other)
    assert found.status == "different"
    assert found.functions == {"decode": "unverified", "prefill": "different", "score": "different"}
    assert "function 'score': the target lacks it" in found.notes
    assert [y.passed for y in verify_model(source, other, function="decode").outputs] == [True]
