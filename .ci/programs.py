"""What the scorer does not measure of written ML Programs: the float16 default, and their length beside Apple's.

python .ci/programs.py ../shared/conformance
"""

import importlib
import json
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from coremltools.models.utils import load_spec
from onnx import TensorProto, helper, numpy_helper

from convert import convert_file

sys.path += [str(Path(__file__).parents[1] / "tests"), sys.argv[1]]
check_mlpackage = importlib.import_module("mil_check").check_mlpackage
with_float16_rounding = importlib.import_module("support.programs").with_float16_rounding
run = importlib.import_module("support.running").run

MOST_ERROR, MOST_OPS = 2, 1.15
APPLES_OPTIONS = {"ios15-fp32": {"min_ios": 15, "precision": "float32"}, "ios18-fp16": {"min_ios": 18}}


def rounded_original(path: Path) -> onnx.ModelProto:
    """The source with its weights and the results of its nodes rounded to float16, saturating."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    model.ir_version = max(model.ir_version, 4)  # before that, initializers had to be inputs
    graph, largest = model.graph, float(np.finfo(np.float16).max)
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and np.prod(tensor.dims) > 4:
            halves = numpy_helper.to_array(tensor).clip(-largest, largest).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halves.astype(np.float32), tensor.name))
    graph.initializer.extend(numpy_helper.from_array(np.float32(n), str(n)) for n in (-largest, largest))
    is_old = next(entry.version for entry in model.opset_import if not entry.domain) < 11
    bounds, old_bounds = ([], {"min": -largest, "max": largest}) if is_old else ([str(-largest), str(largest)], {})
    floats = {x.name for x in (*graph.value_info, *graph.output) if x.type.tensor_type.elem_type == TensorProto.FLOAT}
    nodes = list(graph.node)
    del graph.node[:]
    for node in nodes:
        names = floats.intersection(node.output) if node.op_type != "Constant" else ()
        node.output[:] = [f"{name}.exact" if name in names else name for name in node.output]
        graph.node.append(node)
        for name in names:
            graph.node.extend(
                [
                    helper.make_node("Clip", [f"{name}.exact", *bounds], [f"{name}.within"], **old_bounds),
                    helper.make_node("Cast", [f"{name}.within"], [f"{name}.half"], to=TensorProto.FLOAT16),
                    helper.make_node("Cast", [f"{name}.half"], [name], to=TensorProto.FLOAT),
                ]
            )
    return model


def error(got: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The largest difference, as a share of its output's largest value."""
    pairs = zip(got, expected, strict=True)
    return np.max([np.abs(y.reshape(e.shape) - e.astype(float)).max() / (np.abs(e).max() or 1) for y, e in pairs])


def count_ops(package: Path) -> int:
    """The log of a softmax gives -inf for unlikely classes, so its two ops count as the four of the stable form."""

    def count(block) -> int:
        ops = [op for op in block.operations if not op.type.startswith("const")]
        softmaxes = {op.outputs[0].name for op in ops if op.type == "softmax"}
        unstable = sum(op.type == "log" and op.inputs["x"].arguments[0].name in softmaxes for op in ops)
        return len(ops) + 2 * unstable + sum(count(inner) for op in ops for inner in op.blocks)

    function = load_spec(str(next(package.rglob("*.mlmodel")))).mlProgram.functions["main"]
    return count(function.block_specializations[function.opset])


def holds(folder: Path, apples: Path, target: Path) -> bool:
    case, data = json.loads((folder / "case.json").read_text()), np.load(folder / "data.npz")
    source, feeds = folder / case["model"], {name: data[f"in{i}"] for i, name in enumerate(case["inputs"])}
    shapes, original = {name: x.shape for name, x in feeds.items()}, onnx.load(source)
    convert_file(source, target, input_shapes=shapes)
    problems, ours, expected = check_mlpackage(target), with_float16_rounding(target), run(original, feeds)
    found = error(
        run(ours, {x.name: value for x, value in zip(ours.graph.input, feeds.values(), strict=True)}), expected
    )
    rounding = max(error(run(rounded_original(source), feeds), expected), float(np.finfo(np.float16).eps))
    ratios = []
    is_quantized = any("QuantizeLinear" in node.op_type for node in original.graph.node)  # and Apple's twin is not
    for suffix, options in APPLES_OPTIONS.items():
        if (twin := apples / f"{folder.name.split('-')[0]}-{suffix}").exists() and not is_quantized:
            convert_file(source, target, input_shapes=shapes, **options)
            ratios.append(round(count_ops(target) / count_ops(twin), 2))
    print(f"{folder.name:28} error {found:.1e}, {found / rounding:.1f} times the rounding; ops {ratios}", *problems)
    return not problems and found <= MOST_ERROR * rounding and max(ratios, default=0) <= MOST_OPS


def main() -> int:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for suite in ("onnx-nets", "coreml-nets"):
            with tarfile.open(Path(sys.argv[1], "suites", f"{suite}.tar.xz")) as archive:
                archive.extractall(scratch / suite, filter="data")
        folders = sorted((scratch / "onnx-nets").iterdir())
        verdicts = [holds(folder, scratch / "coreml-nets", scratch / "out.mlpackage") for folder in folders]
    return int(not verdicts or not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
