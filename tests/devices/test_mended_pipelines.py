"""A pipeline keeps its stages, and one that holds a device risk is converted again in its place."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil.mil import Builder as mb
from coremltools.models.neural_network import NeuralNetworkBuilder
from coremltools.models.pipeline import Pipeline
from support import mil_cases
from support.onnx_cases import W, X
from support.running import assert_same, run, to_onnx, validate

from convert import ConversionWarning, convert_file, inspect_model

VECTOR = ct.models.datatypes.Array(4)


def network(kind, source, result):
    builder = NeuralNetworkBuilder([(source, VECTOR)], [(result, VECTOR)], disable_rank5_shape_mapping=True)
    builder.add_activation(result, kind, source, result)
    return builder.spec


def pipeline_of(folder, *stages):
    pipeline = Pipeline([("x", VECTOR)], [("y", VECTOR)])
    for stage in stages:
        pipeline.add_model(stage)
    pipeline.spec.specificationVersion = 4
    (path := folder / "in.mlmodel").write_bytes(pipeline.spec.SerializeToString())
    return path


def spec_of(path):
    validate(file := next(path.rglob("*.mlmodel"), path))
    return ct.utils.load_spec(str(file))


@pytest.mark.parametrize("name", ["out.mlmodel", "out.mlpackage"])
def test_a_network_among_the_stages(name, tmp_path):
    source = pipeline_of(tmp_path, network("SOFTPLUS", "x", "smooth"), last := network("TANH", "smooth", "y"))
    assert [risk.id for risk in inspect_model(source).device_risks] == ["softplus"]
    done = convert_file(source, target := tmp_path / name)
    assert done.summary == (
        "Its stages are carried over as they are, apart from 1 converted again to mend device risks",
    )
    assert inspect_model(target).device_risks == ()
    assert spec_of(target).pipeline.models[1] == last
    x = W(1, 4) * 3
    assert_same([run(to_onnx(target), {"x": x})[0].ravel()], np.tanh(np.logaddexp(0, x)))


def test_a_program_among_the_stages_gets_a_weight_file_of_its_own(tmp_path):
    first = mil_cases.package(lambda x: mb.pow(x=2.0, y=mb.add(x=x, y=W(3, 4)), name="power"), {"x": X(3, 4)})
    second = mil_cases.package(lambda x: mb.mul(x=x, y=W(3, 4), name="y"), {"power": X(3, 4)})
    ct.utils.make_pipeline(first, second).save(str(source := tmp_path / "in.mlpackage"))
    convert_file(source, target := tmp_path / "out.mlpackage")
    assert inspect_model(target).device_risks == ()
    assert (len(spec_of(target).pipeline.models), len(list(target.rglob("*.bin")))) == (2, 2)
    x = W(3, 4)[::-1]
    assert_same(run(to_onnx(target), {"x": x}), [2 ** (x + W(3, 4)) * W(3, 4)])


def test_the_pipelines_own_bounds_rise_with_its_stages(tmp_path):
    declared = ct.TensorType("x", shape=(1, ct.RangeDim(1, 20, default=8)))
    first = mil_cases.package(
        lambda x: mb.identity(x=mb.topk(x=x, k=5)[0], name="top"), {"x": X(1, "S")}, inputs=[declared]
    )
    second = mil_cases.package(lambda x: mb.relu(x=x, name="y"), {"top": X(1, 5)})
    ct.utils.make_pipeline(first, second).save(str(source := tmp_path / "in.mlpackage"))
    done = convert_file(source, target := tmp_path / "out.mlpackage")
    assert (done.inputs[0].shape, inspect_model(target).device_risks) == ((1, "5:20"), ())
    spec = spec_of(target)
    assert spec.description.input[0].type == spec.pipeline.models[0].description.input[0].type


def test_a_stage_that_cannot_be_converted_stays_with_a_warning(tmp_path):
    stage = network("SOFTPLUS", "x", "smooth")
    stage.description.output[0].name = "y"
    stage.neuralNetwork.layers.add(name="own", input=["smooth"], output=["y"], custom={"className": "Own"})
    source = pipeline_of(tmp_path, stage)
    with pytest.warns(ConversionWarning, match="(?s)node 'smooth' .* wrong: .* its stage stays as it is, since .*Own"):
        convert_file(source, target := tmp_path / "out.mlpackage")
    assert spec_of(target).pipeline.models[0] == stage
