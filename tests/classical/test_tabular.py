"""Pipelines in the forms that scikit-learn's exporter writes, held to onnxruntime."""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from support.classical import predict
from support.onnx_cases import W

from convert import ConversionError, convert_coreml, convert_onnx

OPSETS = '<ir_version: 8, opset_import: ["": 18, "ai.onnx.ml": 3, "com.microsoft": 1]>'
COLUMNS = "g (string[N,1] sex, string[N,1] port) => (float[N,K] y)"
JOINED = """
    both = Concat<axis=1>(sex, port)
    first = ai.onnx.ml.ArrayFeatureExtractor(both, zero)
    second = ai.onnx.ml.ArrayFeatureExtractor(both, one)
"""
IMPUTED = """
    fill = ai.onnx.ml.LabelEncoder<keys_int64s=[0], values_strings=["missing"]>(zero)
    empty = ai.onnx.ml.LabelEncoder<keys_strings=[""], values_int64s=[1], default_int64=0>(second)
    is_empty = Cast<to=9>(empty)
    filled = Where(is_empty, fill, second)
    again = Concat<axis=1>(first, filled)
"""
ENCODERS = {
    "one-hot": """
        a = Gather<axis=1>(again, zero)
        b = Gather<axis=1>(again, one)
        hot_a = ai.onnx.ml.OneHotEncoder<cats_strings=["f", "m"]>(a)
        hot_b = ai.onnx.ml.OneHotEncoder<cats_strings=["C", "Q", "missing"]>(b)
        hot = Concat<axis=-1>(hot_a, hot_b)
        y = Flatten(hot)
    """,
    "one-hot at once": """
        hot = ai.onnx.ml.OneHotEncoder<cats_strings=["m", "Q", "missing"]>(again)
        y = Flatten(hot)
    """,
    "target": """
        y = ai.onnx.ml.LabelEncoder<keys_strings=["f", "Q", "missing"], values_floats=[1.5, 2.5, 4.0],
            default_float=8.0>(again)
    """,
    "ordinal": """
        ids = ai.onnx.ml.LabelEncoder<keys_strings=["m", "C", "missing"], values_int64s=[0, 1, 2]>(again)
        y = Cast<to=1>(ids)
    """,
}


def parse(text, **constants):
    model = onnx.parser.parse_model(OPSETS + text)
    constants = {"zero": [0], "one": [1], **constants}
    used = {name: np.array(x) for name, x in constants.items() if re.search(rf"\b{name}\b", text)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in used.items())
    return model


def run(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_columns_of_strings(encoder):
    model = parse(f"{COLUMNS} {{ {JOINED} {IMPUTED} {ENCODERS[encoder]} }}")
    spec = convert_onnx(model).spec
    for sex, port in itertools.product(["f", "m", "", "other"], ["C", "Q", "", "missing", "other"]):
        (expected,) = run(model, {"sex": np.array([[sex]]), "port": np.array([[port]])})
        np.testing.assert_allclose(np.ravel(predict(spec, {"sex": sex, "port": port})["y"]), expected[0])


def test_a_string_chosen_from_two_inputs_is_refused():
    model = parse(f"""{COLUMNS} {{
        empty = ai.onnx.ml.LabelEncoder<keys_strings=[""], values_int64s=[1], default_int64=0>(sex)
        is_empty = Cast<to=9>(empty)
        either = Where(is_empty, port, sex)
        y = ai.onnx.ml.LabelEncoder<keys_strings=["f"], values_floats=[1.0]>(either)
    }}""")
    with pytest.raises(ConversionError, match="strings"):
        convert_onnx(model)


@pytest.mark.parametrize("row", [[1, 2, 3], [1, np.nan, 3], [np.nan] * 3])
def test_an_imputer_that_works_on_the_rows_with_gaps(row):
    model = parse(
        """g (float[N,3] x) => (float[N,1] y) {
            gaps = IsNaN(x)
            counts = Cast<to=6>(gaps)
            any = ReduceMax<keepdims=0>(counts, one)
            found = NonZero(any)
            places = Transpose(found)
            rows = GatherND(x, places)
            row_gaps = IsNaN(rows)
            mended = Where(row_gaps, means, rows)
            whole = ScatterND(x, places, mended)
            kept = Compress<axis=1>(whole, columns)
            y = ai.onnx.ml.LinearRegressor<coefficients=[2.0, -1.0], intercepts=[0.5]>(kept)
        }""",
        means=W(3),
        columns=[True, True, False],
    )
    spec, feed = convert_onnx(model).spec, {"x": np.array([row], np.float32)}
    assert "whereNonZero" not in str(spec)
    np.testing.assert_allclose(np.ravel(run(convert_coreml(spec), feed)), np.ravel(run(model, feed)), rtol=1e-6)


def counts_of(column):
    return f"""
        {column}_words = com.microsoft.Tokenizer<mark=0, mincharnum=1, pad_value="#", tokenexp="[a-z]+">({column})
        {column}_flat = Flatten({column}_words)
        {column}_counts = TfIdfVectorizer<mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0,
            ngram_counts=[0], ngram_indexes=[0, 1], pool_strings=["good", "bad"]>({column}_flat)
    """


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_the_cut_that_is_advised_for_text_works(to):
    model = parse(f"""g (string[N,1] title, string[N,1] body, float[N,1] stars) => (float[N,1] y) {{
        {counts_of("title")} {counts_of("body")}
        all = Concat<axis=1>(title_counts, body_counts, stars)
        y = ai.onnx.ml.LinearRegressor<coefficients=[1.0, 2.0, 4.0, 8.0, 16.0], intercepts=[0.0]>(all)
    }}""")
    with pytest.raises(ConversionError, match="Core ML cannot tokenize text") as caught:
        convert_onnx(model, to)
    starts = re.search(r"--inputs (\S+)", str(caught.value))[1].split(",")
    back = convert_coreml(convert_onnx(model, to, inputs=starts, precision="float32").spec)
    stars = np.float32([[3]])
    expected = run(model, {"title": np.array([["good"]]), "body": np.array([["bad, bad"]]), "stars": stars})
    got = run(back, {"title_counts": np.float32([[1, 0]]), "body_counts": np.float32([[0, 2]]), "stars": stars})
    np.testing.assert_allclose(np.ravel(got), np.ravel(expected))


def labels_as(prefix, labels, integers="int64s"):
    return f"{prefix}_{'strings' if isinstance(labels[0], str) else integers}={labels}".replace("'", '"')


def classifier(form, labels):
    kind = "string" if isinstance(labels[0], str) else "int64"
    linear = f"""label, raw = ai.onnx.ml.LinearClassifier<coefficients=[1.0, -2.0, 0.5, 0.5, -1.0, 2.0],
        intercepts=[0.0, 0.25, 0.5], post_transform="LOGISTIC", {labels_as("classlabels", labels, "ints")}>(x)
        p = ai.onnx.ml.Normalizer<norm="L1">(raw)"""
    network = """z = MatMul(x, w)  p = Softmax(z)  best = ArgMax<axis=1>(p)
        column = ai.onnx.ml.ArrayFeatureExtractor(labels, best)  label = Reshape(column, flat)"""
    text = f"""g (float[N,2] x) => ({kind}[N] label, seq(map({kind}, float)) chances) {{
        {linear if form == "linear" else network}
        chances = ai.onnx.ml.ZipMap<{labels_as("classlabels", labels)}>(p)
    }}"""
    return parse(text, w=W(2, 3), labels=np.array(labels, object if kind == "string" else np.int64), flat=[-1])


def assert_classifies(package, model, labels, folder):
    description = package.spec.description
    assert (description.predictedFeatureName, description.predictedProbabilitiesName) == ("label", "chances")
    package.save(folder / "m.mlpackage")
    back = convert_coreml(folder / "m.mlpackage")
    for row in W(5, 1, 2):
        (label, chances), (expected_label, (expected,)) = run(back, {"x": row}), run(model, {"x": row})
        assert label.tolist() == expected_label.tolist()
        np.testing.assert_allclose(chances[0], [expected[name] for name in labels], rtol=1e-5)


@pytest.mark.parametrize("form", ["linear", "network"])
@pytest.mark.parametrize("labels", [["fox", "cat", "owl"], [7, 2, 5]])
@pytest.mark.parametrize("way", ["directly", "through mlmodel", "through package and onnx"])
def test_a_zip_map_becomes_a_package_s_classifier(tmp_path, form, labels, way):
    model = classifier(form, labels)
    source = model
    if way == "through mlmodel":
        source = convert_coreml(convert_onnx(model).spec)
    if way == "through package and onnx":
        convert_onnx(model, "mlpackage", precision="float32").save(tmp_path / "first.mlpackage")
        source = convert_coreml(tmp_path / "first.mlpackage")
    assert_classifies(convert_onnx(source, "mlpackage", precision="float32"), model, labels, tmp_path)


def test_a_zip_map_alone_gains_a_label():
    model = classifier("network", ["fox", "cat", "owl"])
    del model.graph.output[0]
    description = convert_onnx(model, "mlpackage").spec.description
    assert (description.predictedFeatureName, description.predictedProbabilitiesName) == ("classLabel", "chances")
