"""Core ML's classical models in NumPy, one sample at a time, written from Apple's specification and libsvm's paper."""

import itertools
import math
import operator

import numpy as np
from coremltools.proto import Model_pb2

from support.running import run, to_onnx

DOUBLE, INT, STRING = {"doubleType": {}}, {"int64Type": {}}, {"stringType": {}}
BY_INT, BY_STRING = {"dictionaryType": {"int64KeyType": {}}}, {"dictionaryType": {"stringKeyType": {}}}
_TESTS = (operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne)


def array(*shape):
    return {"multiArrayType": {"shape": shape, "dataType": "DOUBLE"}}


def model(kind, inputs, outputs, **fields):
    """`inputs` and `outputs` map names to types. A classifier's outputs are named label and chances."""
    description = {
        side: [{"name": name, "type": form} for name, form in features.items()]
        for side, features in (("input", inputs), ("output", outputs))
    }
    if kind.endswith(("Classifier", "Regressor")):
        description["predictedFeatureName"] = "label" if "label" in outputs else next(iter(outputs))
        description["predictedProbabilitiesName"] = "chances" if "chances" in outputs else ""
    spec = Model_pb2.Model(specificationVersion=4, description=description, **{kind: fields})
    getattr(spec, kind).SetInParent()
    return spec


def stages_of(spec):
    kind = spec.WhichOneof("Type")
    if not kind.startswith("pipeline"):
        return [spec]
    pipeline = spec.pipeline if kind == "pipeline" else getattr(spec, kind).pipeline
    return [stage for inner in pipeline.models for stage in stages_of(inner)]


def kinds_of(spec):
    return [stage.WhichOneof("Type") for stage in stages_of(spec)]


def predict(spec, features):
    """The outputs by name: numbers, strings, arrays and dictionaries. A network is judged by reading it back."""
    features = dict(features)
    for stage in stages_of(spec):
        kind, described = stage.WhichOneof("Type"), stage.description
        given = {feature.name: features[feature.name] for feature in described.input}
        if kind.startswith("neuralNetwork"):
            features |= _network(stage, given)
            continue
        result = _MODELS[kind](getattr(stage, kind), given)
        if kind.endswith("Classifier"):
            features |= dict(
                zip((described.predictedFeatureName, described.predictedProbabilitiesName), result, strict=True)
            )
        else:
            (output,) = described.output
            form = {"doubleType": float, "int64Type": int}.get(output.type.WhichOneof("Type"))
            features[output.name] = form(np.asarray(result).item()) if form else result
    return {feature.name: features[feature.name] for feature in spec.description.output}


def _network(spec, given):
    shapes = {feature.name: feature.type.multiArrayType.shape for feature in spec.description.input}
    results = run(to_onnx(spec), {name: np.reshape(x, shapes[name]) for name, x in given.items()})
    outputs = dict(zip((feature.name for feature in spec.description.output), results, strict=True))
    if label := spec.description.predictedFeatureName:
        chances, labels = spec.description.predictedProbabilitiesName, _labels(spec.neuralNetworkClassifier)
        outputs |= {label: outputs[label].item(), chances: dict(zip(labels, outputs[chances][0], strict=True))}
    return outputs


def _vector(given):
    return np.concatenate([np.ravel(x) for x in given.values()]).astype(float)


def _only(given):
    (x,) = given.values()
    return x


def _labels(fields):
    return list(fields.stringClassLabels.vector or fields.int64ClassLabels.vector)


def _likeliest(labels, chances):
    return labels[np.argmax(chances)], dict(zip(labels, chances, strict=True))


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _softmax(x):
    return np.exp(x) / np.exp(x).sum()


def _normal(x):
    return np.array([(1 + math.erf(item / math.sqrt(2))) / 2 for item in x])


def _linear(fields, given):
    return np.array([row.value for row in fields.weights]) @ _vector(given) + fields.offset


def _glm_classifier(fields, given):
    scores, labels = _linear(fields, given), _labels(fields)
    if len(labels) == 2:
        (chance,) = (_sigmoid, _normal)[fields.postEvaluationTransform](scores)
        return _likeliest(labels, [1 - chance, chance])
    if fields.classEncoding == fields.ReferenceClass:
        return _likeliest(labels, _softmax(np.r_[0, scores]))
    return _likeliest(labels, _sigmoid(scores) / _sigmoid(scores).sum())


def _trees(fields, given):
    x, ensemble = _vector(given), fields.treeEnsemble
    nodes = {(node.treeId, node.nodeId): node for node in ensemble.nodes}
    branches = [node for node in ensemble.nodes if node.nodeBehavior != node.LeafNode]
    children = {(node.treeId, child) for node in branches for child in (node.trueChildNodeId, node.falseChildNodeId)}
    total = np.zeros(ensemble.numPredictionDimensions) + (ensemble.basePredictionValue or 0)
    for node in (nodes[key] for key in nodes if key not in children):
        while node.nodeBehavior != node.LeafNode:
            value = x[node.branchFeatureIndex]
            holds = _TESTS[node.nodeBehavior](value, node.branchFeatureValue)
            holds = node.missingValueTracksTrueChild if np.isnan(value) else holds
            node = nodes[node.treeId, node.trueChildNodeId if holds else node.falseChildNodeId]
        for entry in node.evaluationInfo:
            total[entry.evaluationIndex] += entry.evaluationValue
    return (np.array, _softmax, _sigmoid, lambda y: _softmax(np.r_[0, y]))[fields.postEvaluationTransform](total)


def _tree_classifier(fields, given):
    chances = _trees(fields, given)
    if len(chances) == 1:
        chances = np.r_[1 - chances, chances]
    elif fields.postEvaluationTransform == 0:
        chances = chances / chances.sum()
    return _likeliest(_labels(fields) or range(len(chances)), chances)


def _kernels(fields, given):
    x, kind = _vector(given), fields.kernel.WhichOneof("kernel")
    sparse = [{node.index - 1: node.value for node in row.nodes} for row in fields.sparseSupportVectors.vectors]
    vectors = np.array(
        [row.values for row in fields.denseSupportVectors.vectors]
        or [[row.get(i, 0) for i in range(len(x))] for row in sparse]
    )
    k = getattr(fields.kernel, kind)
    return {
        "linearKernel": lambda: vectors @ x,
        "rbfKernel": lambda: np.exp(-k.gamma * ((vectors - x) ** 2).sum(1)),
        "polyKernel": lambda: (k.gamma * vectors @ x + k.c) ** k.degree,
        "sigmoidKernel": lambda: np.tanh(k.gamma * vectors @ x + k.c),
    }[kind]()


def _svc(fields, given):
    labels, kernels = _labels(fields), _kernels(fields, given)
    owners = np.repeat(range(len(labels)), fields.numberOfSupportVectorsPerClass)
    terms = np.array([row.alpha for row in fields.coefficients]) * kernels
    votes, wins = np.zeros(len(labels)), np.zeros((len(labels), len(labels)))
    for pair, (i, j) in enumerate(itertools.combinations(range(len(labels)), 2)):
        margin = terms[j - 1, owners == i].sum() + terms[i, owners == j].sum() - fields.rho[pair]
        votes[i if margin > 0 else j] += 1
        if fields.probA:
            wins[i, j] = _sigmoid(-margin * fields.probA[pair] - fields.probB[pair])
            wins[j, i] = 1 - wins[i, j]
    if not fields.probA:
        return labels[votes.argmax()], None
    return _likeliest(labels, [wins[0, 1], wins[1, 0]] if len(labels) == 2 else _coupled(wins))


def _coupled(wins):
    """Wu, Lin and Weng's second method, with libsvm's rule for stopping."""
    count = len(wins)
    q, p = np.diag((wins**2).sum(0)) - wins * wins.T, np.full(count, 1 / count)
    while np.abs(q @ p - p @ q @ p).max() >= 0.005 / count:
        for t in range(count):
            p[t] += (p @ q @ p - q[t] @ p) / q[t, t]
            p /= p.sum()
    return p


def _neighbors(fields, given):
    samples, labels = np.array([row.vector for row in fields.nearestNeighborsIndex.floatSamples]), _labels(fields)
    distances, totals = ((samples - _vector(given)) ** 2).sum(1), dict.fromkeys(sorted(labels), 0.0)
    for i in distances.argsort()[: fields.numberOfNeighbors.defaultValue]:
        totals[labels[i]] += 1 / max(distances[i], 1e-30) if fields.HasField("inverseDistanceWeighting") else 1
    return _likeliest(list(totals), np.array(list(totals.values())) / sum(totals.values()))


def _imputer(fields, given):
    x, value, replaced = (
        _only(given),
        getattr(fields, fields.WhichOneof("ImputedValue")),
        fields.WhichOneof("ReplaceValue"),
    )
    replaced = getattr(fields, replaced) if replaced else math.nan
    if isinstance(x, str):
        return value if x == replaced else x
    return np.where(np.isnan(x) if math.isnan(replaced) else x == replaced, getattr(value, "vector", value), x)


def _normalizer(fields, given):
    x = _vector(given)
    return x / ((x.max(), np.abs(x).sum(), np.linalg.norm(x))[fields.normType] or 1)


def _one_hot(fields, given):
    hot = np.array([item == _only(given) for item in fields.stringCategories.vector or fields.int64Categories.vector])
    assert hot.any() or fields.handleUnknown == fields.IgnoreUnknown
    return dict.fromkeys(np.flatnonzero(hot), 1.0) if fields.outputSparse else hot.astype(float)


def _mapping(fields, given):
    table = dict(fields.stringToInt64Map.map or fields.int64ToStringMap.map)
    return table.get(_only(given), fields.int64Value if fields.stringToInt64Map.map else fields.strValue)


def _dict_vectorizer(fields, given):
    keys = list(fields.stringToIndex.vector or fields.int64ToIndex.vector)
    return {keys.index(key): value for key, value in _only(given).items() if key in keys}


def _feature_vectorizer(fields, given):
    parts = [(given[column.inputColumn], column.inputDimensions) for column in fields.inputList]
    dense = [[x.get(i, 0) for i in range(size)] if isinstance(x, dict) else np.reshape(x, size) for x, size in parts]
    return np.concatenate(dense).astype(float)


_MODELS = {
    "arrayFeatureExtractor": lambda fields, given: _vector(given)[list(fields.extractIndex)],
    "categoricalMapping": _mapping,
    "dictVectorizer": _dict_vectorizer,
    "featureVectorizer": _feature_vectorizer,
    "glmClassifier": _glm_classifier,
    "glmRegressor": lambda f, given: (np.array, _sigmoid, _normal)[f.postEvaluationTransform](_linear(f, given)),
    "identity": lambda _, given: _only(given),
    "imputer": _imputer,
    "kNearestNeighborsClassifier": _neighbors,
    "normalizer": _normalizer,
    "oneHotEncoder": _one_hot,
    "scaler": lambda fields, given: (_vector(given) + (fields.shiftValue or 0)) * (fields.scaleValue or 1),
    "supportVectorClassifier": _svc,
    "supportVectorRegressor": lambda fields, given: _kernels(fields, given) @ fields.coefficients.alpha - fields.rho,
    "treeEnsembleClassifier": _tree_classifier,
    "treeEnsembleRegressor": _trees,
}


def assert_same_feature(got, expected):
    """Either may be a feature, or one sample of an ONNX output."""
    got, expected = (np.ravel(list(x.values()) if isinstance(x, dict) else x) for x in (got, expected))
    if expected.dtype.kind in "OU":
        assert got.tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol=1e-4, atol=1e-5, strict=True)
