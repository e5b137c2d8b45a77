import json

import coremltools
import numpy as np
import onnx
import PIL.Image
import pytest
from click.testing import CliRunner
from support import vision
from support.onnx_cases import W, parse
from support.running import run, to_onnx, validate
from support.vision import BOXES, HEIGHT, LABELS, SCORES, WIDTH

from convert import ConversionError, ConversionWarning, convert_file, convert_onnx, run_model, verify_model
from convert.cli import main

OPTIONS = {"detector": True, "image": "image", "labels": LABELS}
PICTURE = {"image": np.zeros((1, 3, HEIGHT, WIDTH))}
# Each head with its name, and the boxes that it keeps by default.
HEADS = [
    (vision.yolov5, "yolov5", [0, 2, 3]),
    (vision.yolov8, "yolov8", [0, 2, 3]),
    *((head, name, [0, 2, 1, 3]) for head, name in [(vision.yolo26, "yolo26"), (vision.rtdetr, "rtdetr")]),
    *((head, name, [0, 2, 1, 3]) for head, name in [(vision.rtdetr_picked, "rtdetr"), (vision.detr, "detr")]),
    (vision.detr_sigmoid, "detr-sigmoid", [0, 2, 1, 3]),
]


def converted(model, folder, to="mlmodel", **options):
    onnx.save(model, folder / "m.onnx")
    done = convert_file(folder / "m.onnx", target := folder / f"m.{to}", **{**OPTIONS, **options})
    validate(next(target.rglob("*.mlmodel")) if target.is_dir() else target)
    return done, target


def assert_finds(target, rows, scores=SCORES, **thresholds):
    confidence, coordinates = run(to_onnx(target), PICTURE) if not thresholds else _run(target, thresholds)
    np.testing.assert_allclose(coordinates, BOXES[rows], atol=2e-3)
    np.testing.assert_allclose(confidence.max(1), scores[rows].max(1), atol=2e-3)
    assert confidence.argmax(1).tolist() == scores[rows].argmax(1).tolist()


def _run(target, thresholds):
    return run_model(target, {**PICTURE, **{name: np.array([x]) for name, x in thresholds.items()}}).outputs.values()


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
@pytest.mark.parametrize(("head", "name", "rows"), HEADS)
def test_each_head(tmp_path, head, name, rows, to):
    done, target = converted(head(), tmp_path, to, verify=True)
    assert_finds(target, rows)
    assert any(line.startswith(f"Head: {name} ") for line in done.summary)
    assert done.verification.status == "passed"


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_the_pipeline_that_vision_takes(to):
    spec = convert_onnx(vision.yolov8(), to, author="Me", **OPTIONS).spec
    inputs = [(x.name, x.type.WhichOneof("Type"), x.type.isOptional) for x in spec.description.input]
    assert inputs[1:] == [("iouThreshold", "doubleType", True), ("confidenceThreshold", "doubleType", True)]
    assert inputs[0] == ("image", "imageType", False)
    assert [y.name for y in spec.description.output] == ["confidence", "coordinates"]
    assert list(spec.pipeline.models[-1].nonMaximumSuppression.stringClassLabels.vector) == LABELS
    assert spec.description.metadata.author == "Me"


def test_the_thresholds_are_inputs(tmp_path):
    _, target = converted(vision.yolov8(), tmp_path)
    assert_finds(target, [0, 2, 1], iouThreshold=0.95, confidenceThreshold=0.65)


def test_boxes_in_pixels_follow_a_flexible_image(tmp_path):
    model = vision.yolov8()
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "HW", strict=True):
        dim.dim_param = name
    with pytest.warns(ConversionWarning, match="default size of 'image', 640 by 640"):
        _, target = converted(model, tmp_path, "mlpackage")
    _, coordinates = run(to_onnx(target), {"image": np.zeros((1, 3, 2 * HEIGHT, 4 * WIDTH))})
    np.testing.assert_allclose(coordinates, BOXES[[0, 2, 3]] / [4, 2, 4, 2], atol=2e-3)


@pytest.mark.parametrize(
    ("head", "count", "name"),
    [
        (vision.yolov5, 1, "yolov5"),
        (vision.rtdetr, 2, "rtdetr"),
        (vision.yolo26, 1, "yolo26"),
        (vision.yolo26, 2, "yolo26"),
    ],
)
def test_six_columns_are_told_apart_by_what_computes_them(tmp_path, head, count, name):
    done, _ = converted(head(SCORES[:, :count]), tmp_path, labels=LABELS[:count])
    assert any(line.startswith(f"Head: {name} ") for line in done.summary)


def test_an_ambiguous_head_is_asked_for(tmp_path):
    model = vision.yolov5(SCORES[:, :1])
    next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "HardSigmoid"
    with pytest.raises(ConversionError, match="say which with --head yolov5 or --head yolo26"):
        converted(model, tmp_path, labels=["cat"])
    assert "Head: yolov5" in converted(model, tmp_path, labels=["cat"], head="yolov5")[0].summary[1]


def test_a_head_that_the_graph_does_not_bear_out_is_asked_for(tmp_path):
    with pytest.raises(ConversionError, match="--head yolov8"):
        converted(vision.yolov8(axis=2), tmp_path)
    assert_finds(converted(vision.yolov8(axis=2), tmp_path, head="yolov8")[1], [0, 2, 3])


def undecoded():
    """As YOLOX is exported by default."""
    text = f"""g (float[1,3,{HEIGHT},{WIDTH}] image) => (float[1,A,8] y) {{
        offsets = Conv(image, w)  logits = Conv(image, v)  scores = Sigmoid(logits)
        both = Concat<axis=1>(offsets, scores)  flat = Reshape(both, shape)  y = Transpose<perm=[0,2,1]>(flat) }}"""
    return parse(text, w=W(4, 3, 1, 1), v=W(4, 3, 1, 1) * 2, shape=[1, 8, -1])


def with_metadata(model, **entries):
    onnx.helper.set_model_props(model, entries)
    return model


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (vision.yolov8(), {"labels": LABELS[:2]}, r"with 2 labels, the outputs \('y' \[1, 7, 10\]\) do not fit"),
        (vision.yolov5(), {"labels": [*LABELS, "fish"]}, "the graph does not compute that"),
        (vision.yolov5(SCORES[:, :1]), {}, "the graph does not compute that"),
        (vision.detr(), {"labels": [*LABELS, "no object"]}, "the graph does not compute that"),
        (undecoded(), {}, "the graph does not compute that"),
        (vision.yolov8(), {"head": "detr"}, "do not fit the head detr"),
        (vision.yolov8(), {"labels": None}, "needs --labels"),
        (vision.yolov8(), {"image": None}, "name the input 'image' with --image"),
        (vision.yolov8(), {"softmax": True}, "--softmax cannot be combined"),
        (vision.yolov8(), {"to": "mlpackage", "io_precision": "float16"}, "needs float32 outputs"),
        (vision.yolov8(), {"segmenter": True}, "cannot be combined"),
        (vision.yolov8(), {"rename": {"image": "confidence"}}, "needs the name 'confidence'"),
        (with_metadata(vision.yolov8(), task="pose"), {}, "its task as 'pose'"),
        (with_metadata(vision.yolov8(), names="__import__('os')"), {"labels": None}, "no list of class names"),
    ],
)
def test_refusals(model, options, words):
    with pytest.raises(ConversionError, match=words):
        convert_onnx(model, **{**OPTIONS, **options})


def test_a_second_input_is_refused_with_a_way_that_works(tmp_path):
    model = vision.detr()
    model.graph.input.append(onnx.helper.make_tensor_value_info("pixel_mask", onnx.TensorProto.INT64, [1, 8, 8]))
    with pytest.raises(ConversionError, match="fix input 'pixel_mask' with --constant"):
        converted(model, tmp_path)
    assert converted(model, tmp_path, constants={"pixel_mask": 1}, verify=True)[0].verification.status == "passed"


def test_class_names_come_from_the_metadata():
    model = with_metadata(vision.yolov8(), names="{0: 'a', 1: \"b's\", 2: 'c'}")
    spec = convert_onnx(model, detector=True, image="image").spec
    assert list(spec.pipeline.models[-1].nonMaximumSuppression.stringClassLabels.vector) == ["a", "b's", "c"]


@pytest.mark.parametrize(
    ("scores", "problem"),
    [(SCORES[:, ::-1], "out of tolerance"), (np.where(SCORES == 0.6, 0.3, SCORES), "out of tolerance")],
)
def test_verify_sees_other_scores(tmp_path, scores, problem):
    _, target = converted(vision.yolov8(scores), tmp_path)
    onnx.save(vision.yolov8(), tmp_path / "source.onnx")
    found = verify_model(tmp_path / "source.onnx", target)
    assert found.status == "different"
    assert problem in found.outputs[0].problem


def test_verify_takes_boxes_in_any_order_and_checks_the_labels(tmp_path):
    _, target = converted(model := vision.rtdetr(), tmp_path)
    for table in model.graph.initializer[1:]:
        table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table)[:, ::-1], table.name))
    onnx.save(model, source := tmp_path / "reversed.onnx")
    assert verify_model(source, target).status == "passed"
    assert verify_model(source, target, labels=LABELS[::-1]).status == "different"


@pytest.mark.parametrize("labels", [LABELS, np.array([7, 8, 9]), None])
def test_verify_sees_changed_labels_without_being_given_them(tmp_path, labels):
    _, target = converted(with_metadata(vision.yolov8(), names=str(LABELS)), tmp_path, labels=labels)
    assert verify_model(tmp_path / "m.onnx", target).status == "passed"
    spec = coremltools.utils.load_spec(str(target))
    spec.pipeline.models[-1].nonMaximumSuppression.stringClassLabels.vector[0] = "fox"
    target.write_bytes(spec.SerializeToString())
    assert verify_model(tmp_path / "m.onnx", target).outputs[-1].name == "labels"


@pytest.mark.parametrize("is_raw", [False, True])
def test_run_lists_the_objects_and_draws_them_at_the_pictures_size(tmp_path, is_raw):
    _, target = converted(with_metadata(vision.yolov8(), names=str(LABELS)), tmp_path)
    PIL.Image.new("RGB", (500, 400)).save(tmp_path / "in.png")
    model = [str(tmp_path / "m.onnx"), "--detector", "--image", "image"] if is_raw else [str(target)]
    arguments = ["run", *model, str(tmp_path / "in.png"), "--draw", str(tmp_path / "out.png"), "--json"]
    objects = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)["objects"]
    assert [x["label"] for x in objects] == LABELS
    np.testing.assert_allclose([x["box"] for x in objects], BOXES[[0, 2, 3]], atol=1e-4)
    is_drawn = np.asarray(PIL.Image.open(tmp_path / "out.png")).any(2)
    assert is_drawn.shape == (400, 500)
    assert np.flatnonzero(is_drawn[200])[[0, -1]].tolist() == pytest.approx([100, 200], abs=1)  # the first box's sides
    assert not is_drawn[200, 150]


def test_drawing_is_refused_where_it_would_lose_the_picture_or_show_nothing(tmp_path):
    _, target = converted(vision.yolov8(), tmp_path)
    PIL.Image.new("RGB", (8, 8)).save(picture := tmp_path / "in.png")
    with pytest.raises(ConversionError, match=r"in\.png"):
        run_model(target, picture, draw=picture)
    with pytest.raises(ConversionError, match="say which with --detector or --segmenter"):
        run_model(tmp_path / "m.onnx", picture, draw=tmp_path / "out.png")


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_a_detector_that_loses_its_suppression_stage_gets_a_warning(to, tmp_path, recwarn):
    source = tmp_path / "detector.mlmodel"
    convert_onnx(vision.yolov8(), **OPTIONS).save(source)

    convert_file(source, tmp_path / f"carried.{to}", author="A name")
    assert not [warning for warning in recwarn if "suppression stage" in str(warning.message)]

    with pytest.warns(ConversionWarning, match="no longer take it for an object detector"):
        convert_file(source, tmp_path / f"small.{to}", quantize="int8")
