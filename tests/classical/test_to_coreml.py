"""ONNX-ML as Core ML. onnxruntime runs the source, and NumPy written from Apple's specification runs the result."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from support.classical import assert_same_feature, kinds_of, predict
from support.running import run, to_spec

from convert import ConversionError, convert_coreml, convert_file, convert_onnx

RNG = np.random.default_rng(1)
ROWS = RNG.normal(size=(8, 3)).astype(np.float32)
GAPS = np.array([[np.nan, 1, -1], [2, np.nan, 0], [0, 0, 0], [-1, -3, np.nan], [1, 2, 1]], np.float32)
WORDS, NUMBERS = np.array([["b"], ["é"], ["?"]], object), np.array([[7], [-2], [0]])
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def numbers(count):
    return RNG.normal(size=count).tolist()


def node(op, inputs="x", outputs="y", **attributes):
    domain = "" if onnx.defs.has(op) else "ai.onnx.ml"
    return helper.make_node(op, inputs.split(), outputs.split(), domain=domain, **attributes)


def graph(x, *nodes, outputs=None, version=3, batch="N", **constants):
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    inputs = [helper.make_tensor_value_info("x", kind, [batch, *x.shape[1:]])]
    results = [onnx.ValueInfoProto(name=name) for name in (outputs.split() if outputs else nodes[-1].output)]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(
        helper.make_graph(nodes, "g", inputs, results, weights), opset_imports=opsets, ir_version=9
    )


def case(kinds, x, *nodes, **settings):
    """`kinds` are the stages that matter; those that only change a feature's form are left out."""
    return pytest.param(graph(x, *nodes, **settings), x, kinds.split(), id="-".join(n.op_type for n in nodes))


def trees(prefix, targets, weights, modes=MODES[:3], thresholds=(0.1, -0.3, 0.4), missing=0):
    """Two trees of four leaves. `weights()` gives a leaf's."""
    leaves = [(t, n, i, w) for t in (0, 1) for n in range(3, 7) for i, w in zip(targets, weights(), strict=True)]
    names = (f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights"))
    return dict(zip(names, map(list, zip(*leaves, strict=True)), strict=True)) | {
        "nodes_treeids": [0] * 7 + [1] * 7,
        "nodes_nodeids": [*range(7)] * 2,
        "nodes_featureids": [0, 1, 2, 0, 0, 0, 0, 2, 0, 1, 0, 0, 0, 0],
        "nodes_modes": [*modes, *["LEAF"] * 4] * 2,
        "nodes_values": [*map(float, thresholds), 0.0, 0.0, 0.0, 0.0] * 2,
        "nodes_truenodeids": [1, 3, 5, 0, 0, 0, 0] * 2,
        "nodes_falsenodeids": [2, 4, 6, 0, 0, 0, 0] * 2,
        "nodes_missing_value_tracks_true": [missing] * 14,
    }


def tree_regressor(count=1, **attributes):
    shape = {name: attributes.pop(name) for name in ("modes", "thresholds", "missing") if name in attributes}
    forest = trees("target", range(count), lambda: numbers(count), **shape)
    return node("TreeEnsembleRegressor", n_targets=count, **forest, **attributes)


def tree_classifier(count, weights, source="x", **attributes):
    forest = trees("class", range(1 if count == 2 else count), weights)
    return node(
        "TreeEnsembleClassifier", source, "label p", classlabels_int64s=[9, 2, 5][:count], **forest, **attributes
    )


def shares():
    return (RNG.dirichlet([1, 1, 1]) / 2).tolist()


def ensemble(**attributes):
    """One tree starts with a test for membership, and the other is a single leaf."""
    tensors = {"nodes_splits": [0, 0.5, 0], "leaf_weights": [1, -2, 4, 8], "membership_values": [2, -1, 1, np.nan]}
    tables = {name: numpy_helper.from_array(np.array(values, np.float32)) for name, values in tensors.items()}
    tables |= {"nodes_modes": numpy_helper.from_array(np.array([6, 0, 0], np.uint8)), "nodes_featureids": [0, 1, 0]}
    tables |= {"nodes_truenodeids": [1, 1, 3], "nodes_trueleafs": [0, 1, 1], "nodes_falsenodeids": [0, 2, 3]}
    tables |= {"nodes_falseleafs": [1, 1, 1], "leaf_targetids": [0, 1, 0, 0], "tree_roots": [0, 2], "n_targets": 2}
    return node("TreeEnsemble", nodes_missing_value_tracks_true=[0, 1, 0], **tables, **attributes)


def linear_classifier(count, transform, rows=None, source="x"):
    weights, offsets = RNG.normal(size=(rows or count, 3)), RNG.normal(size=rows or count)
    if count == 2 and not rows:
        weights[0], offsets[0] = -weights[1], -offsets[1]
    fields = {"coefficients": weights.ravel().tolist(), "intercepts": offsets.tolist(), "post_transform": transform}
    return node("LinearClassifier", source, "label p", classlabels_strings=["z", "é", "m"][:count], **fields)


def svm_classifier(count, kernel, with_chances):
    sizes, pairs = [2, 3, 1][:count], count * (count - 1) // 2
    fields = {"prob_a": [-3.0] * pairs, "prob_b": numbers(pairs)} if with_chances else {}
    fields |= {"support_vectors": numbers(3 * sum(sizes)), "coefficients": numbers((count - 1) * sum(sizes))}
    fields |= {
        "rho": numbers(pairs),
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 2.0],
        "vectors_per_class": sizes,
    }
    return node("SVMClassifier", "x", "label p", classlabels_ints=[9, 2, 5][:count], **fields)


def svm_regressor(kernel, **attributes):
    fields = {"support_vectors": numbers(12), "coefficients": numbers(4), "rho": [0.2], "n_supports": 4}
    return node("SVMRegressor", kernel_type=kernel, kernel_params=[0.3, 0.5, 3.0], **fields, **attributes)


def ridge(source="x", width=3, targets=1):
    return node(
        "LinearRegressor", source, coefficients=numbers(width * targets), intercepts=numbers(targets), targets=targets
    )


L1, ZIP = node("Normalizer", "p", "q", norm="L1"), node("ZipMap", "q", "z", classlabels_strings=["z", "é", "m"])
BEST = [
    node("ArgMax", "q", "i", axis=1),
    node("ArrayFeatureExtractor", "names i", "row"),
    node("Reshape", "row flat", "label"),
]
NAMES = {"names": np.array(["z", "é", "m"], object), "flat": [-1]}
SQUARE = RNG.normal(size=(3, 3)).astype(np.float32)
TREES, FOREST, NETWORK = "treeEnsembleRegressor", "treeEnsembleClassifier", "neuralNetwork"
SVC, SVR, GLM = "supportVectorClassifier", "supportVectorRegressor", "glmRegressor"

CASES = [
    *(
        case(TREES, GAPS, tree_regressor(modes=[mode] * 3, thresholds=(0, 1, -1), missing=missing))
        for mode, missing in itertools.product(MODES, (0, 1))
    ),
    case(TREES, ROWS, tree_regressor(2, base_values=[1.0, -1.0], aggregate_function="AVERAGE"), version=1),
    *(
        case(f"{TREES} {NETWORK}", ROWS, tree_regressor(2, base_values=[1.0, 3.0], aggregate_function=f))
        for f in ("MIN", "MAX")
    ),
    *(
        case(f"{TREES} {NETWORK}", ROWS, tree_regressor(2, post_transform=t))
        for t in ("LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO")
    ),
    *(case(TREES, GAPS, ensemble(aggregate_function=function), version=5) for function in (0, 1)),
    case(f"{TREES} {NETWORK}", GAPS, ensemble(aggregate_function=2), version=5),
    case(f"{TREES} {NETWORK}", GAPS, ensemble(post_transform=3), version=5),
    case(FOREST, ROWS, tree_classifier(3, shares)),
    case(FOREST, ROWS, tree_classifier(3, lambda: numbers(3), post_transform="SOFTMAX", base_values=numbers(3))),
    case(FOREST, ROWS, tree_classifier(2, lambda: [RNG.uniform(0, 0.5)])),
    case(FOREST, ROWS, tree_classifier(2, lambda: numbers(1), post_transform="LOGISTIC", base_values=[0.3])),
    case(f"{TREES} {NETWORK}Classifier", ROWS, tree_classifier(2, lambda: numbers(1))),
    case(f"{TREES} {NETWORK}Classifier", ROWS, tree_classifier(2, lambda: [RNG.uniform(0, 2)])),
    case(f"{TREES} {NETWORK}Classifier", ROWS, tree_classifier(3, lambda: RNG.uniform(0, 3, 3).tolist())),
    case(f"{TREES} {NETWORK}", ROWS, tree_classifier(3, lambda: numbers(3), post_transform="LOGISTIC")),
    case(GLM, ROWS, ridge()),
    case(f"{GLM} {GLM}", ROWS, ridge(targets=2)),
    case(NETWORK, ROWS, ridge(targets=20)),
    *(case("glmClassifier", ROWS, linear_classifier(count, "SOFTMAX")) for count in (2, 3)),
    *(case("glmClassifier", ROWS, linear_classifier(2, "LOGISTIC", rows)) for rows in (None, 1)),
    *(
        case("glmClassifier", ROWS, linear_classifier(3, t), L1, ZIP, outputs="label z")
        for t in ("LOGISTIC", "SOFTMAX")
    ),
    case(f"glmClassifier {GLM} {GLM} {GLM}", ROWS, linear_classifier(3, "NONE")),
    case(f"glmClassifier {GLM} scaler", ROWS, linear_classifier(2, "NONE", 1)),
    case(f"glmClassifier {GLM} {GLM} {NETWORK}", ROWS, linear_classifier(2, "LOGISTIC", 2)),
    case(
        f"glmClassifier {GLM} {GLM} {GLM} {NETWORK} normalizer",
        ROWS,
        linear_classifier(3, "LOGISTIC"),
        L1,
        outputs="label p q",
    ),
    *(case(SVR, ROWS, svm_regressor(kernel)) for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")),
    case(f"{SVR} {NETWORK}", ROWS, svm_regressor("RBF", one_class=1)),
    case(GLM, ROWS, node("SVMRegressor", coefficients=numbers(3), rho=[0.5], kernel_params=[0.0] * 3)),
    case(f"{SVC} {SVR} scaler", ROWS, svm_classifier(2, "POLY", False)),
    case(f"{SVC} {SVR} {NETWORK}", ROWS, svm_classifier(2, "LINEAR", True)),
    case(f"{SVC} {SVR} {SVR} {SVR}", ROWS, svm_classifier(3, "SIGMOID", False)),
    case(f"{SVC} {SVC}", ROWS, svm_classifier(3, "RBF", True)),
    case("scaler", ROWS, node("Scaler", offset=numbers(3), scale=numbers(3))),
    case("scaler", NUMBERS, node("Scaler", offset=[1.0], scale=[0.5])),
    *(case("normalizer", np.nan_to_num(GAPS), node("Normalizer", norm=norm)) for norm in ("MAX", "L1", "L2")),
    *(
        case("imputer", GAPS, node("Imputer", imputed_value_floats=v, replaced_value_float=r))
        for v, r in (([5.0], 0.0), (numbers(3), np.nan))
    ),
    case(NETWORK, NUMBERS, node("Imputer", imputed_value_int64s=[4], replaced_value_int64=0)),
    case(NETWORK, ROWS, node("Binarizer", threshold=0.2)),
    case("oneHotEncoder", WORDS, node("OneHotEncoder", cats_strings=["é", "a", "b"])),
    case("oneHotEncoder", NUMBERS, node("OneHotEncoder", cats_int64s=[0, 7, -2], zeros=0)),
    case(NETWORK, np.array([[1.7, -0.5], [2, 5]], np.float32), node("OneHotEncoder", cats_int64s=[0, 1, 2])),
    case("categoricalMapping", WORDS, node("CategoryMapper", cats_strings=["b", "é"], cats_int64s=[4, 1])),
    case("categoricalMapping", NUMBERS, node("CategoryMapper", cats_strings=["b", "é"], cats_int64s=[0, 7])),
    case("categoricalMapping", WORDS, node("LabelEncoder", classes_strings=["é", "b"]), version=1),
    case(
        f"categoricalMapping {NETWORK}", WORDS, node("LabelEncoder", keys_strings=["é", "b"], values_floats=[0.5, 2.0])
    ),
    case(
        "categoricalMapping categoricalMapping", WORDS, node("LabelEncoder", keys_strings=["é"], values_strings=["e"])
    ),
    case(NETWORK, GAPS, node("LabelEncoder", keys_floats=[1.0, np.nan], values_int64s=[5, 6]), version=4),
    case(GLM, ROWS, node("FeatureVectorizer", "x", "v", inputdimensions=[3]), ridge("v")),
    case(f"{NETWORK} {GLM}", ROWS, node("FeatureVectorizer", "x x", "v", inputdimensions=[2, 4]), ridge("v", 6)),
    case(
        f"scaler scaler scaler {GLM}",
        ROWS,
        node("ArrayFeatureExtractor", "x columns", "a"),
        node("Sub", "c a", "b"),
        node("Div", "b c", "d"),
        node("Mul", "x half", "e"),
        node("Concat", "d e", "v", axis=1),
        ridge("v", 5),
        columns=[2, 0],
        c=np.float32([2, -3]),
        half=np.float32(0.5),
    ),
    case(
        f"{NETWORK} {FOREST}",
        ROWS,
        node("Sub", "x c", "a"),
        node("MatMul", "a w", "b"),
        tree_classifier(3, shares, "b"),
        c=ROWS[0],
        w=SQUARE,
    ),
    case(f"{FOREST} {NETWORK}", ROWS, tree_classifier(3, shares), node("MatMul", "p w"), outputs="y label", w=SQUARE),
    case(f"{NETWORK}Classifier", ROWS, node("Softmax", "x", "q"), *BEST, ZIP, outputs="label z", **NAMES),
    case(
        f"{NETWORK}Classifier categoricalMapping",
        ROWS,
        node("Neg", "x", "q"),
        *BEST,
        node("ZipMap", "x", "z", classlabels_strings=["a", "b", "c"]),
        outputs="z label",
        **NAMES,
    ),
    case(
        f"{NETWORK} {GLM}",
        RNG.normal(size=(3, 3, 2, 2)).astype(np.float32),
        node("GlobalMaxPool", "x", "a"),
        node("Flatten", "a", "v"),
        ridge("v"),
    ),
    case(
        f"{GLM} scaler scaler", ROWS, ridge(), node("Identity", "y", "z"), node("Identity", "x", "w"), outputs="y z w"
    ),
]


def in_onnxruntime(model, x):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.enable_mem_reuse = 4, False  # its Normalizer is wrong in place
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})


@pytest.mark.parametrize(("model", "x", "kinds"), CASES)
def test_each_operator(model, x, kinds):
    spec, expected = to_spec(model), in_onnxruntime(model, x)
    assert sorted(kind for kind in kinds_of(spec) if not kind.endswith(("Vectorizer", "Extractor"))) == sorted(kinds)
    assert [feature.name for feature in spec.description.output] == [info.name for info in model.graph.output]
    read_back = convert_coreml(spec)
    for i, row in enumerate(x):
        results = predict(spec, {"x": row.item() if row.size == 1 else row})
        for got, again, wanted in zip(results.values(), run(read_back, {"x": row[None]}), expected, strict=True):
            wanted = [wanted[i][key] for key in got] if isinstance(wanted[i], dict) else wanted[i]
            assert_same_feature(got, wanted)
            assert_same_feature(again, wanted)


@pytest.mark.parametrize("mode", MODES[:4])
def test_a_double_takes_the_branch_that_it_takes_once_rounded(mode):
    model = graph(ROWS, tree_regressor(modes=[mode] * 3, thresholds=[0.1] * 3))
    spec, step = to_spec(model), float(np.spacing(np.float32(0.1)))
    for value in (0.1, *(float(np.float32(0.1)) + step * part for part in (-1, -0.5, -0.4, 0, 0.4, 0.5, 1))):
        x = np.full(3, value)
        assert_same_feature(predict(spec, {"x": x})["y"], in_onnxruntime(model, x[None].astype(np.float32))[0])


def test_a_dictionary_input():
    model = graph(ROWS, node("DictVectorizer", "x", "v", string_vocabulary=["b", "é", "a"]), ridge("v"))
    number = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(onnx.TensorProto.STRING, number))
    words = {"a": 2.0, "é": -1.0}
    assert_same_feature(predict(to_spec(model), {"x": words})["y"], in_onnxruntime(model, words)[0])


def test_a_classifier_is_declared_as_one():
    model = graph(
        ROWS, node("Scaler", "x", "s", offset=[1.0], scale=[2.0]), linear_classifier(3, "SOFTMAX", source="s")
    )
    converted = convert_onnx(model, rename={"p": "chances"}, author="Ann")
    spec, described = converted.spec, converted.spec.description
    assert (spec.WhichOneof("Type"), converted.min_ios, described.metadata.author) == ("pipelineClassifier", 11, "Ann")
    assert (described.predictedFeatureName, described.predictedProbabilitiesName) == ("label", "chances")
    assert list(described.input[0].type.multiArrayType.shape) == [3]


def test_labels_make_a_classifier_of_scores():
    model = graph(ROWS, tree_regressor(3))
    (scores,) = in_onnxruntime(model, ROWS[:1])[0]
    got = predict(to_spec(model, labels=["a", "b", "c"], softmax=True), {"x": ROWS[0]})
    assert got["classLabel"] == "abc"[scores.argmax()]
    assert_same_feature(got["y"], np.exp(scores) / np.exp(scores).sum())


def test_arithmetic_converts_to_a_program():
    model = graph(
        GAPS,
        node("Imputer", "x", "a", imputed_value_floats=numbers(3), replaced_value_float=np.nan),
        node("Scaler", "a", "b", offset=numbers(3), scale=numbers(3)),
        node("Normalizer", "b", "c", norm="L2"),
        ridge("c", targets=2),
    )
    program = convert_onnx(model, "mlpackage", precision="float32").spec
    assert_same_feature(run(convert_coreml(program), {"x": GAPS})[0], in_onnxruntime(model, GAPS)[0])


@pytest.mark.parametrize("target", ["out.mlpackage", "out-symbol.json"])
def test_other_targets_point_to_mlmodel(target, tmp_path):
    onnx.save(graph(ROWS, tree_regressor(), batch=1), source := tmp_path / "trees.onnx")
    with pytest.raises(ConversionError, match=r"(?s)no decision trees.*write a \.mlmodel"):
        convert_file(source, tmp_path / target)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (graph(ROWS, ridge(), batch=8), {}, "one sample at a time.*\\[8, 3\\]"),
        (graph(ROWS, ridge(width=4)), {}, "reads 4 features, and is given 3"),
        (graph(ROWS, ridge()), {"quantize": "int8"}, "network's weights"),
        (graph(ROWS, ridge(), version=6), {}, "opset 6 is newer"),
        (graph(ROWS, tree_regressor(post_transform="LOGISTIC")), {}, "single target"),
        (graph(ROWS, tree_regressor(2, post_transform="PROBIT")), {}, "PROBIT"),
        (graph(ROWS, tree_regressor(modes=["BRANCH_ODD"] * 3)), {}, "BRANCH_ODD"),
        (graph(WORDS.T, node("OneHotEncoder", cats_strings=["a"])), {}, "an input for each column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(model, options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(model, **options)
