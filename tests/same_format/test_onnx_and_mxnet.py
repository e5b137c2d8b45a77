import shutil

import numpy as np
import onnx
import pytest
from support import real_mxnet
from support.onnx_cases import W, parse
from support.running import FIXTURES, assert_same, run

from convert import ConversionError, ConversionWarning, convert_file, convert_onnx

SAMPLES = np.load(FIXTURES / "shapes.npz")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "fixtures")


def test_shapes_cuts_and_renames(folder):
    options = {"input_shapes": {"image": (8, 1, 12, 12)}, "outputs": "logits", "rename": {"image": "x"}, "opset": 11}
    done = convert_file(folder / "shapes.onnx", folder / "out.onnx", verify=True, **options)
    assert done.verification.status == "passed"
    assert [(x.name, x.shape) for x in (*done.inputs, *done.outputs)] == [("x", (8, 1, 12, 12)), ("logits", (8, 4))]
    (odds,) = np.exp(run(model := onnx.load(folder / "out.onnx"), {"x": SAMPLES["images"]}))
    assert (model.opset_import[0].version, model.doc_string) == (11, onnx.load(folder / "shapes.onnx").doc_string)
    assert_same([odds / odds.sum(1, keepdims=True)], [SAMPLES["probabilities"]])


@pytest.mark.parametrize("opset", [7, 9, 11, 12, 13, 17, 18, 21, 23])
@pytest.mark.parametrize(
    "nodes",
    [
        "y = Softmax<axis=1>(x)",
        "y = LogSoftmax(x)",
        "y = LogSoftmax<axis=0>(x)",
        "y = HardSwish(x)",
        "y = RMSNormalization(x, w)",
        "y = LayerNormalization(x, w)",
        "a, y = Split<axis=-1, num_outputs=2>(x)",
        "y = AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1>(x)",
        "y = ReduceMax(x, one)",
    ],
)
def test_each_opset_means_the_same(nodes, opset):
    source = parse(f"g (float[2,3,4] x) => (float[A,B,C] y) {{ {nodes} }}", 23, w=W(4), one=[1])
    written = convert_onnx(source, "onnx", opset=opset).whole()
    onnx.checker.check_model(written, full_check=True)
    assert_same(run(written, {"x": W(2, 3, 4)}), run(source, {"x": W(2, 3, 4)}))


def test_a_later_opset_and_the_names_of_sizes_are_kept():
    source = parse("g (float[batch,4] x) => (float[rows,4] y) { a = Gelu(x) y = Concat<axis=0>(a, x) }", 20)
    written = convert_onnx(source, "onnx").whole()
    assert (written.opset_import[0].version, written.graph.node[0].op_type) == (20, "Gelu")
    assert written.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "rows"


def test_the_opset_rises_only_where_none_is_given():
    source = parse("g (float[2] x) => (int32[2] y) { y = BitCast<to=6>(x) }", 26)
    with pytest.warns(ConversionWarning, match="written at opset 26"):
        assert convert_onnx(source, "onnx").whole().opset_import[0].version == 26
    with pytest.raises(ConversionError, match="make it 26 or more"):
        convert_onnx(source, "onnx", opset=20)


def test_mxnet_to_mxnet(folder):
    convert_file(folder / "shapes-symbol.json", target := folder / "out-symbol.json")
    assert_same(real_mxnet.run_files(target, {"image": SAMPLES["images"]}), [SAMPLES["probabilities"]])


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("shapes.onnx", "shapes.onnx"),
        ("shapes.mlmodel", "shapes.mlmodel"),
        ("shapes-symbol.json", "shapes-0000.params"),
        ("shapes-0000.params", "shapes-symbol.json"),
        ("shapes.json", "shapes-symbol.json"),
        ("released/56ebe28/image.mlpackage", "released/56ebe28/image.mlpackage"),
        ("released/56ebe28/image.mlpackage", "released/56ebe28/image.mlpackage/Data/com.apple.CoreML/model.mlmodel"),
        ("external.onnx", "out.onnx"),
    ],
)
def test_no_file_of_the_source_is_written_over(source, target, folder):
    shutil.copy(folder / "shapes-symbol.json", folder / "shapes.json")
    external = {"save_as_external_data": True, "location": "out.onnx.data", "size_threshold": 0}
    onnx.save(onnx.load(folder / "shapes.onnx"), folder / "external.onnx", **external)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(ConversionError, match="would destroy"):
        convert_file(folder / source, folder / target)
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
