"""Core ML pipelines as ONNX: nesting, dictionaries, networks as stages, suppression of boxes, and the options."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from support.classical import BY_INT, BY_STRING, DOUBLE, INT, STRING, array, assert_same_feature, model, predict
from support.nn_cases import layer
from support.running import run

from convert import ConversionError, convert_coreml, convert_file, convert_onnx

PREDICTION = {"label": STRING, "chances": BY_STRING}
ROWS = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)


def session(spec, **options):
    converted = convert_coreml(spec, **options)
    onnx.checker.check_model(converted, full_check=True)
    return onnxruntime.InferenceSession(converted.SerializeToString())


def scaler(source="x", result="x"):
    return model("scaler", {source: array(3)}, {result: array(3)}, shiftValue=[1, 0, -1], scaleValue=[2])


def logistic(source="x"):
    fields = {"weights": [{"value": [1, -2, 0.5]}], "offset": [0.25], "stringClassLabels": {"vector": ["no", "já"]}}
    return model("glmClassifier", {source: array(3)}, PREDICTION, **fields)


def chain(inputs, outputs, *stages, names=()):
    if "label" in outputs:
        return model("pipelineClassifier", inputs, outputs, pipeline={"models": stages, "names": names})
    return model("pipeline", inputs, outputs, models=stages, names=names)


def vectorizer(**sizes):
    columns = [{"inputColumn": name, "inputDimensions": size} for name, (_, size) in sizes.items()]
    inputs, total = {name: kind for name, (kind, _) in sizes.items()}, sum(size for _, size in sizes.values())
    return model("featureVectorizer", inputs, {"x": array(total)}, inputList=columns)


def assert_rows(got, spec, rows):
    for i, row in enumerate(rows):
        for y, expected in zip(got, predict(spec, {"x": row}).values(), strict=True):
            assert_same_feature(y[i], expected)


def test_nested_pipelines_may_write_one_name_many_times():
    inner = chain({"x": array(3)}, {"x": array(3)}, scaler("x", "t"), scaler("t", "x"))
    spec = chain({"x": array(3)}, PREDICTION, scaler(), inner, scaler(), logistic())
    got = session(spec).run(None, {"x": ROWS})
    assert [y.shape for y in got] == [(4,), (4, 2)]
    assert_rows(got, spec, ROWS)
    assert json.loads(convert_coreml(spec).metadata_props[0].value) == ["no", "já"]


def test_a_nested_pipeline_keeps_its_own_features_to_itself():
    inner = chain({"x": array(3)}, {"y": array(3)}, scaler(), scaler("x", "y"))
    (got,) = session(chain({"x": array(3)}, {"z": array(3)}, inner, scaler("x", "z"))).run(None, {"x": ROWS})
    np.testing.assert_allclose(got, (ROWS + [1, 0, -1]) * 2, rtol=1e-6)  # noqa: RUF005


def test_dictionaries_strings_and_numbers_together():
    stages = [
        model("dictVectorizer", {"words": BY_STRING}, {"words": BY_INT}, stringToIndex={"vector": ["é", "a", "b"]}),
        model(
            "oneHotEncoder",
            {"town": STRING},
            {"town": BY_INT},
            stringCategories={"vector": ["p", "q"]},
            outputSparse=True,
        ),
        vectorizer(town=(BY_INT, 2), age=(INT, 1), words=(BY_INT, 4), sparse=(BY_INT, 2)),
    ]
    spec = chain({"words": BY_STRING, "town": STRING, "age": INT, "sparse": BY_INT}, {"x": array(9)}, *stages)
    feeds = {
        "words": {"b": 2.0, "é": 3.0, "z": 9.0},
        "town": np.array([["q"]]),
        "age": np.array([[41]]),
        "sparse": {1: 5.0},
    }
    assert session(spec).run(None, feeds)[0].tolist() == [[0, 1, 41, 3, 0, 2, 0, 0, 5]]


def test_a_later_stage_reads_a_classifiers_dictionary():
    pick = model("dictVectorizer", {"chances": BY_STRING}, {"p": BY_INT}, stringToIndex={"vector": ["já", "?", "no"]})
    spec = chain({"x": array(3)}, {"x": array(3)}, logistic(), pick, vectorizer(p=(BY_INT, 3)))
    assert_rows(session(spec).run(None, {"x": ROWS}), spec, ROWS)


@pytest.mark.parametrize(("mapping", "batch"), [("EXACT_ARRAY_MAPPING", 1), ("RANK5_ARRAY_MAPPING", 4)])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_network_as_a_stage(mapping, batch, is_first):
    layers = [layer("activation", "x", "h", tanh={})]
    network = model("neuralNetwork", {"x": array(3)}, {"h": array(3)}, layers=layers, arrayInputShapeMapping=mapping)
    spec = chain({"x": array(3)}, PREDICTION, *([] if is_first else [scaler()]), network, logistic("h"))
    x = ROWS[:batch]
    assert_rows(
        session(spec).run(None, {"x": x}), logistic(), np.tanh(x if is_first else (x + np.array([1, 0, -1])) * 2)
    )


def test_a_program_as_a_stage():
    text = '<ir_version: 8, opset_import: ["": 18]> g (float[1, 3] x) => (float[1, 3] h) { h = Tanh(x) }'
    program = convert_onnx(onnx.parser.parse_model(text), "mlpackage", precision="float32").spec
    spec = chain({"x": array(1, 3)}, PREDICTION, program, logistic("h"))
    assert_rows(session(spec).run(None, {"x": ROWS[:1]}), logistic(), np.tanh(ROWS[:1]))


def feature_print():
    image = {"imageType": {"width": 299, "height": 299, "colorSpace": "BGR"}}
    head = model("visionFeaturePrint", {"image": image}, {"x": array(3)}, scene={"version": 1})
    return chain({"image": image}, PREDICTION, head, logistic(), names=["eye", "head"])


def test_a_stage_from_the_os_is_refused_by_name_and_can_be_cut_off():
    with pytest.raises(ConversionError, match=r"(?s)1 node.*visionFeaturePrint.*live in Apple's OS.*'eye'.*--inputs"):
        convert_coreml(feature_print())
    for shapes in (None, {"x": ("N", 3)}):
        got = session(feature_print(), inputs=["x"], input_shapes=shapes).run(None, {"x": ROWS})
        assert_rows(got, logistic(), ROWS)


@pytest.mark.parametrize("kind", ["textClassifier", "itemSimilarityRecommender", "wordTagger"])
def test_no_cut_is_advised_where_nothing_follows_a_stage_from_the_os(kind):
    with pytest.raises(ConversionError, match=kind) as caught:
        convert_coreml(model(kind, {"text": STRING}, {"label": STRING}))
    assert "--inputs" not in str(caught.value) and "--outputs" not in str(caught.value)


def test_a_missing_feature_is_named():
    with pytest.raises(ConversionError, match="stage 'model1' reads 'h'"):
        convert_coreml(chain({"x": array(3)}, PREDICTION, scaler(), logistic("h")))


@pytest.mark.parametrize(("shape", "rows"), [([None, 3], ROWS), ([1, 3], ROWS[:1]), ([3], ROWS[0])])
def test_initial_types(shape, rows):
    runner = session(logistic(), initial_types=[("x", SimpleNamespace(shape=shape))])
    assert runner.get_inputs()[0].shape == [size or "N" for size in shape]
    assert_rows(runner.run(None, {"x": rows}), logistic(), rows.reshape(-1, 3))


def network_classifier():
    fields = {"layers": [layer("softmax", "x", "p")], "int64ClassLabels": {"vector": [7, 3, 5]}}
    return model("neuralNetworkClassifier", {"x": array(3)}, {"chances": BY_INT, "label": INT}, **fields)


def test_zipmap():
    labels, chances = session(logistic(), zipmap=True).run(None, {"x": ROWS})
    for row, label, dictionary in zip(ROWS, labels, chances, strict=True):
        expected = predict(logistic(), {"x": row})
        assert (label, dictionary) == (expected["label"], pytest.approx(expected["chances"], abs=1e-6))
    (dictionary,), _ = session(network_classifier(), zipmap=True).run(
        None, {"x": np.log([[1, 2, 5]], dtype=np.float32)}
    )
    assert dictionary == pytest.approx({7: 0.125, 3: 0.25, 5: 0.625})
    with pytest.raises(ConversionError, match=r"zipmap .* classifier's probabilities"):
        convert_coreml(scaler("x", "y"), zipmap=True)


def test_mxnet_is_refused_what_it_cannot_hold(tmp_path):
    fields = {"kernel": {"linearKernel": {}}, "denseSupportVectors": {"vectors": [{"values": [1, 2, 3]}]}}
    spec = model("supportVectorRegressor", {"x": array(3)}, {"y": DOUBLE}, coefficients={"alpha": [1]}, **fields)
    (source := tmp_path / "svr.mlmodel").write_bytes(spec.SerializeToString())
    with pytest.raises(ConversionError, match=r"(?s)supportVectorRegressor.*no support vector machines.*\.onnx"):
        convert_file(source, tmp_path / "svr-symbol.json", input_shapes={"x": (1, 3)})


BOXES = np.array([[0, 0, 2, 2], [0.2, 0, 2, 2], [1, 0, 2, 2], [9, 9, 1, 1], [5, 5, 1, 1]], np.float32)
CONFIDENCE = np.array([[0.6, 0.1], [0.1, 0.9], [0.7, 0.2], [0.25, 0.1], [0.1, 0.2]], np.float32)


def detector(per_class=False, counts=None):
    """The second box overlaps the first by 0.82 and the third by 0.43; the first and third overlap by 0.33."""
    inputs = {"scores": array(5, 2), "boxes": array(5, 4)}
    ranges = [[{"lowerBound": low, "upperBound": high} for low, high in (counts or (0, -1), (n, n))] for n in (2, 4)]
    types = [{"multiArrayType": {"dataType": "DOUBLE", "shapeRange": {"sizeRanges": sizes}}} for sizes in ranges]
    outputs = dict(zip(("confidence", "coordinates"), types, strict=True))
    names = {"confidenceInput": "scores", "coordinatesInput": "boxes", "iouThresholdInput": "iou"}
    names |= {"confidenceThresholdInput": "least", "confidenceOutput": "confidence", "coordinatesOutput": "coordinates"}
    fields = {f"{role}FeatureName": name for role, name in names.items()}
    fields |= {"pickTop": {"perClass": per_class}, "iouThreshold": 0.5, "confidenceThreshold": 0.25}
    optional = {**DOUBLE, "isOptional": True}
    stage = model("nonMaximumSuppression", inputs, outputs, **fields)
    return chain({**inputs, "iou": optional, "least": optional}, outputs, stage)


@pytest.mark.parametrize(
    ("spec", "thresholds", "kept", "rows"),
    [
        (detector(), {}, [1, 2, 3], 3),
        (detector(per_class=True), {}, [1, 2, 0, 3], 4),
        (detector(), {"iou": [0.4]}, [1, 3], 2),
        (detector(), {"iou": [1], "least": [0]}, [1, 2, 0, 3, 4], 5),
        (detector(), {"least": [0.95]}, [], 0),
        (detector(counts=(2, 2)), {}, [1, 2], 2),
        (detector(counts=(4, 4)), {}, [1, 2, 3], 4),
        (detector(counts=(2, 9)), {"least": [0.8]}, [1], 2),
        (detector(counts=(2, 9)), {}, [1, 2, 3], 3),
    ],
    ids=lambda value: "" if hasattr(value, "description") else str(value),
)
def test_suppression(spec, thresholds, kept, rows):
    converted = convert_coreml(spec)
    onnx.checker.check_model(converted, full_check=True)
    got = run(converted, {"scores": CONFIDENCE, "boxes": BOXES, **thresholds})
    for y, x in zip(got, (CONFIDENCE, BOXES), strict=True):
        np.testing.assert_array_equal(y, np.pad(x[kept], [(0, rows - len(kept)), (0, 0)]))


def test_suppression_reads_a_networks_outputs_in_their_declared_shapes():
    spec = detector()
    stage = spec.pipeline.models[0]
    layers = [layer("reshapeStatic", "raw", "scores", targetShape=[1, 10])]
    fields = {"layers": layers, "arrayInputShapeMapping": "EXACT_ARRAY_MAPPING"}
    network = model("neuralNetwork", {"raw": array(5, 2)}, {"scores": array(5, 2)}, **fields)
    spec = chain(
        {"raw": array(5, 2), "boxes": array(5, 4)}, {f.name: f.type for f in stage.description.output}, network, stage
    )
    confidence, _ = run(convert_coreml(spec), {"raw": CONFIDENCE, "boxes": BOXES})
    np.testing.assert_array_equal(confidence, CONFIDENCE[[1, 2, 3]])
