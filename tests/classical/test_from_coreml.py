"""Each kind of classical model as ONNX, judged by NumPy written from Apple's specification."""

import itertools

import numpy as np
import onnx
import pytest
from support.classical import BY_INT, BY_STRING, DOUBLE, INT, STRING, array, assert_same_feature, model, predict
from support.running import run, validate

from convert import ConversionError, convert_coreml

RNG = np.random.default_rng(0)
X, ROWS = {"x": array(3)}, {"x": RNG.normal(size=(24, 3)).astype(np.float32)}
WORDS, NUMBERS = {"x": np.array([["b"], ["é"], ["?"]], object)}, {"x": np.array([[7], [-2], [0]])}
GAPS = {"x": np.array([[np.nan, 1, -1], [2, np.nan, 0], [0, 0, 0], [-1, -3, -2]], np.float32)}


def numbers(*shape):
    return RNG.normal(size=shape).tolist()


def classifier(kind, count, strings=False, with_chances=True, labels=None, **fields):
    labels = labels or [9, 2, 5, 7][:count]
    vector = (
        {"stringClassLabels": {"vector": [f"ç{n}" for n in labels]}}
        if strings
        else {"int64ClassLabels": {"vector": labels}}
    )
    chances = {"chances": BY_STRING if strings else BY_INT} if with_chances else {}
    return model(kind, X, {**chances, "label": STRING if strings else INT}, **vector, **fields)


def linear(rows):
    return {"weights": [{"value": numbers(3)} for _ in range(rows)], "offset": numbers(rows)}


def forest(width, low=-1.0, high=1.0):
    """With the nodes out of order, and numbered with gaps."""
    nodes = []
    for tree, node in itertools.product((4, 1), range(7, 0, -1)):
        branch = {"branchFeatureIndex": node % 3, "branchFeatureValue": RNG.normal() / 2, "nodeBehavior": node % 4}
        branch |= {"trueChildNodeId": 20 * node, "falseChildNodeId": 20 * node + 10}
        values = [{"evaluationIndex": i, "evaluationValue": RNG.uniform(low, high)} for i in range(width)]
        leaf = {"nodeBehavior": "LeafNode", "evaluationInfo": values}
        nodes.append({"treeId": tree, "nodeId": 10 * node, **(branch if node < 4 else leaf)})
    return {"treeEnsemble": {"nodes": nodes, "numPredictionDimensions": width, "basePredictionValue": [0.1] * width}}


def stump(mode, threshold, missing_is_true=False, **changes):
    branch = {"nodeBehavior": mode, "branchFeatureValue": threshold, "missingValueTracksTrueChild": missing_is_true}
    leaves = [{"nodeId": i, "nodeBehavior": "LeafNode", "evaluationInfo": [{"evaluationValue": i}]} for i in (1, 2)]
    nodes = [{**branch, "trueChildNodeId": 1, "falseChildNodeId": 2, **changes}, *leaves]
    ensemble = {"nodes": nodes, "numPredictionDimensions": 1}
    return model("treeEnsembleRegressor", {"x": DOUBLE}, {"y": DOUBLE}, treeEnsemble=ensemble)


KERNELS = [
    {"linearKernel": {}},
    {"rbfKernel": {"gamma": 0.4}},
    {"polyKernel": {"gamma": 0.3, "c": 0.5, "degree": 3}},
    {"sigmoidKernel": {"gamma": 0.3, "c": -0.2}},
]


def vectors(count, sparse):
    if not sparse:
        return {"denseSupportVectors": {"vectors": [{"values": numbers(3)} for _ in range(count)]}}
    rows = [{"nodes": [{"index": i + 1, "value": RNG.normal()} for i in range(3) if i != n % 4]} for n in range(count)]
    return {"sparseSupportVectors": {"vectors": rows}}


def svc(kernel, count, with_chances):
    pairs, total = count * (count - 1) // 2, sum([2, 3, 1, 2][:count])
    fields = {"probA": [-1.5] * pairs, "probB": numbers(pairs)} if with_chances else {}
    fields |= {"coefficients": [{"alpha": numbers(total)} for _ in range(count - 1)], "rho": numbers(pairs)}
    fields |= {"kernel": kernel, "numberOfSupportVectorsPerClass": [2, 3, 1, 2][:count], **vectors(total, with_chances)}
    return classifier("supportVectorClassifier", count, count == 2, with_chances, **fields)


def knn(neighbors, weighting, strings):
    samples = [{"vector": row} for row in [*ROWS["x"][:2].tolist(), *numbers(10, 3)]]
    index = {"numberOfDimensions": 3, "floatSamples": samples, "linearIndex": {}, "squaredEuclideanDistance": {}}
    fields = {"nearestNeighborsIndex": index, "numberOfNeighbors": {"defaultValue": neighbors}, weighting: {}}
    return classifier("kNearestNeighborsClassifier", 3, strings, labels=[9, 2, 5] * 4, **fields)


def transformer(kind, given, result, **fields):
    return model(kind, {"x": given}, {"y": result}, **fields)


CASES = [
    *((model("glmRegressor", X, {"y": DOUBLE}, postEvaluationTransform=link, **linear(1)), ROWS) for link in range(3)),
    *((classifier("glmClassifier", 2, postEvaluationTransform=link, **linear(1)), ROWS) for link in range(2)),
    (classifier("glmClassifier", 4, True, classEncoding="ReferenceClass", **linear(3)), ROWS),
    (classifier("glmClassifier", 3, classEncoding="OneVsRest", **linear(3)), ROWS),
    (classifier("glmClassifier", 3, classEncoding="OneVsRest", **{**linear(3), "offset": [-40, -41, -39]}), ROWS),
    *(
        (transformer("treeEnsembleRegressor", array(3), array(2), postEvaluationTransform=t, **forest(2)), ROWS)
        for t in range(3)
    ),
    (classifier("treeEnsembleClassifier", 2, **forest(1, 0, 0.45)), ROWS),
    (classifier("treeEnsembleClassifier", 2, **forest(2, 0, 1)), ROWS),
    (classifier("treeEnsembleClassifier", 3, True, **forest(3, 0, 1)), ROWS),
    *((classifier("treeEnsembleClassifier", 2, postEvaluationTransform=t, **forest(1)), ROWS) for t in (2, 3)),
    (classifier("treeEnsembleClassifier", 2, postEvaluationTransform=2, **forest(1, 0, 0.1)), ROWS),
    *((classifier("treeEnsembleClassifier", 3, postEvaluationTransform=t, **forest(3)), ROWS) for t in (1, 2)),
    (
        model("treeEnsembleClassifier", X, {"label": INT, "chances": BY_INT}, postEvaluationTransform=1, **forest(3)),
        ROWS,
    ),
    *(
        (
            transformer(
                "supportVectorRegressor",
                array(3),
                DOUBLE,
                kernel=kernel,
                rho=0.3,
                coefficients={"alpha": numbers(5)},
                **vectors(5, i % 2),
            ),
            ROWS,
        )
        for i, kernel in enumerate(KERNELS)
    ),
    *((svc(kernel, count, chances), ROWS) for kernel in KERNELS for count in (2, 4) for chances in (False, True)),
    *((knn(count, "uniformWeighting", False), ROWS) for count in (1, 5, 40)),
    (knn(4, "inverseDistanceWeighting", True), ROWS),
    (transformer("scaler", array(3), array(3), shiftValue=numbers(3), scaleValue=[2]), ROWS),
    (transformer("scaler", array(3), array(3), scaleValue=numbers(3)), ROWS),
    (transformer("scaler", INT, INT, shiftValue=[-3], scaleValue=[4]), NUMBERS),
    *(
        (transformer("normalizer", array(3), array(3), normType=norm), {"x": np.nan_to_num(GAPS["x"])})
        for norm in range(3)
    ),
    (transformer("imputer", array(3), array(3), imputedDoubleArray={"vector": [4, 5, 6]}), GAPS),
    (transformer("imputer", array(3), array(3), imputedDoubleValue=0, replaceDoubleValue=np.nan), GAPS),
    (transformer("imputer", array(3), array(3), imputedInt64Array={"vector": [4, 5, 6]}, replaceInt64Value=0), GAPS),
    (transformer("imputer", INT, INT, imputedInt64Value=3, replaceInt64Value=0), NUMBERS),
    (transformer("imputer", STRING, STRING, imputedStringValue="a", replaceStringValue="?"), WORDS),
    (
        transformer("oneHotEncoder", STRING, array(3), stringCategories={"vector": ["é", "a", "b"]}, handleUnknown=1),
        WORDS,
    ),
    (transformer("oneHotEncoder", INT, array(3), int64Categories={"vector": [0, 7, -2]}), NUMBERS),
    (transformer("categoricalMapping", STRING, INT, stringToInt64Map={"map": {"b": 4, "é": 4}}, int64Value=0), WORDS),
    (transformer("categoricalMapping", INT, STRING, int64ToStringMap={"map": {7: "a", 0: "é"}}, strValue="?"), NUMBERS),
    (transformer("arrayFeatureExtractor", array(3), array(3), extractIndex=[2, 0, 2]), ROWS),
    (transformer("arrayFeatureExtractor", array(3), DOUBLE, extractIndex=[1]), ROWS),
    (transformer("identity", STRING, STRING), WORDS),
]


def assert_converts(spec, batch, **options):
    converted = convert_coreml(spec, **options)
    onnx.checker.check_model(converted, full_check=True)
    outputs = run(converted, batch)
    for i, sample in enumerate(zip(*batch.values(), strict=True)):
        features = {name: x.item() if x.size == 1 else x for name, x in zip(batch, sample, strict=True)}
        for got, expected in zip(outputs, predict(spec, features).values(), strict=True):
            assert_same_feature(got[i], expected)


@pytest.mark.parametrize(("spec", "batch"), CASES, ids=[spec.WhichOneof("Type") for spec, _ in CASES])
def test_each_kind(spec, batch, tmp_path):
    (path := tmp_path / "model.mlmodel").write_bytes(spec.SerializeToString())
    validate(path)
    assert_converts(spec, batch)


@pytest.mark.parametrize("missing_is_true", [False, True])
@pytest.mark.parametrize("mode", range(6))
def test_every_float32_takes_the_branch_that_it_takes_in_double(mode, missing_is_true):
    for threshold in (0.5, 0.1, 0.7, -0.1, 1e300) if mode < 4 else (0.5,):
        nearest = np.float32(min(threshold, 3e38))
        x = [np.nextafter(nearest, np.float32(-9)), nearest, np.nextafter(nearest, np.float32(9)), np.nan, np.inf]
        assert_converts(stump(mode, threshold, missing_is_true), {"x": np.array(x, np.float32)[:, None]})


def test_a_forest_with_a_class_of_reference():
    assert_converts(classifier("treeEnsembleClassifier", 3, postEvaluationTransform=3, **forest(2)), ROWS)


def test_inputs_are_read_in_the_order_of_the_description_or_of_the_list():
    inputs = {"b": INT, "a": array(2)}
    batch = {"b": NUMBERS["x"], "a": ROWS["x"][:3, :2]}
    assert_converts(model("glmRegressor", inputs, {"y": DOUBLE}, **linear(1)), batch)
    columns = [{"inputColumn": "a", "inputDimensions": 2}, {"inputColumn": "b", "inputDimensions": 1}]
    assert_converts(model("featureVectorizer", inputs, {"y": array(3)}, inputList=columns), batch)


@pytest.mark.parametrize("opset", [9, 13, 21])
def test_other_opsets(opset):
    assert_converts(classifier("treeEnsembleClassifier", 3, True, **forest(3, 0, 1)), ROWS, opset=opset)


def test_neighbours_without_samples_give_the_default_label():
    fields = {"nearestNeighborsIndex": {"numberOfDimensions": 3}, "numberOfNeighbors": {"defaultValue": 3}}
    spec = model("kNearestNeighborsClassifier", X, {"label": STRING}, defaultStringLabel="none", **fields)
    with pytest.warns(UserWarning, match="no samples"):
        assert run(convert_coreml(spec), ROWS)[0].tolist() == ["none"] * 24


def test_a_sequence_is_mapped_item_by_item():
    words, numbers = {"sequenceType": {"stringType": {}}}, {"sequenceType": {"int64Type": {}}}
    spec = transformer("categoricalMapping", words, numbers, stringToInt64Map={"map": {"a": 3, "b": 1}})
    with pytest.warns(UserWarning, match="gives -1 for a category that it does not know"):
        assert run(convert_coreml(spec), {"x": ["b", "z", "a"]})[0].tolist() == [1, -1, 3]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (stump(0, 0.5, trueChildNodeId=9), "no root, or more than one"),
        (stump(0, 0.5, falseChildNodeId=0), "cycle"),
        (stump(0, 0.5, branchFeatureIndex=4), "reads 5 features, and is given 1"),
        (stump(9, 0.5), "behaviour 9"),
        (classifier("glmClassifier", 3, **linear(3)), "3 labels and 4 scores"),
        (classifier("glmClassifier", 3, postEvaluationTransform="Probit", **linear(2)), "Probit is for two classes"),
        (classifier("treeEnsembleClassifier", 3, postEvaluationTransform=3, **forest(3)), "Apple does not say"),
        (transformer("scaler", array(3), array(3), shiftValue=[1, 2]), "reads 2 features, and is given 3"),
        (transformer("imputer", BY_INT, BY_INT, imputedInt64Dictionary={"map": {1: 2}}), "missing keys"),
        (transformer("supportVectorRegressor", array(3), DOUBLE, **vectors(2, False)), "no kernel"),
        (transformer("textClassifier", STRING, STRING), "textClassifier\n.*weights live in Apple's OS"),
        (transformer("customModel", array(3), DOUBLE, className="Mine"), "code is in an app"),
        (transformer("itemSimilarityRecommender", BY_INT, BY_INT), "recommender.*\n.*\n.*no stage follows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(spec, message):
    with pytest.raises(ConversionError, match=message):
        convert_coreml(spec)


@pytest.mark.parametrize("base", [[], [0.1]])
def test_a_forest_with_an_absurd_number_of_scores_is_refused(base):
    trees = forest(1)
    trees["treeEnsemble"] |= {"numPredictionDimensions": 2**64 - 5, "basePredictionValue": base}
    spec = classifier("treeEnsembleClassifier", 2, **trees)
    spec.treeEnsembleClassifier.ClearField("ClassLabels")
    with pytest.raises(ConversionError, match=f"it has {2**64 - 5} results"):
        convert_coreml(spec)


def test_sparse_support_vectors_of_an_absurd_width_are_refused():
    spec = svc({"linearKernel": {}}, 2, with_chances=True)
    spec.description.input[0].type.multiArrayType.shape[0] = 2**60
    with pytest.raises(ConversionError, match="no memory holds 5 support vectors"):
        convert_coreml(spec)
