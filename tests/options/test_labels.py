import json

import pytest
from support.onnx_cases import W, parse
from support.running import assert_same, run, to_spec
from support.targets import CORE_ML, Converted

from convert import ConversionError, convert_coreml, convert_onnx

LABELS = ["cat", "chien, \u2028berger", "猫"]
FEED = {"x": W(1, 4)}


def scorer(last="Softmax", batch="N"):
    return parse(f"g (float[{batch},4] x) => (float[{batch},3] y) {{ z = MatMul(x, w)  y = {last}(z) }}", w=W(4, 3))


@pytest.mark.parametrize("to", CORE_ML)
@pytest.mark.parametrize("labels", [LABELS, [7, -1, 2**40]])
def test_a_classifier(to, labels):
    result, (scores,) = Converted(scorer(), to, labels=labels), run(scorer(), FEED)
    description = result.spec.description
    assert (description.predictedFeatureName, description.predictedProbabilitiesName) == ("classLabel", "y")
    assert [f.type.WhichOneof("Type") for f in result.outputs] == [
        "stringType" if labels is LABELS else "int64Type",
        "dictionaryType",
    ]
    label, probabilities = run(result.back, FEED)
    assert label.tolist() == [labels[scores.argmax()]]
    assert_same([probabilities], [scores])
    assert "softmax" not in result.warnings


@pytest.mark.parametrize("to", CORE_ML)
def test_raw_scores(to):
    assert "--softmax adds one" in Converted(scorer("Identity"), to, labels=LABELS).warnings
    result = Converted(scorer("Identity"), to, labels=LABELS, softmax=True, label_name="kind", probabilities_name="p")
    assert [feature.name for feature in result.outputs] == ["kind", "p"]
    assert_same(run(result.back, FEED)[1:], run(scorer(), FEED))


@pytest.mark.parametrize("to", CORE_ML)
def test_other_outputs_keep_their_places(to):
    text = "g (float[N,4] x) => (float[N,4] a, float[N,3] y, float[N,4] b) { a = Abs(x) y = MatMul(x, w) b = Neg(x) }"
    result = Converted(model := parse(text, w=W(4, 3)), to, labels=LABELS, rename={"classLabel": "animal"})
    assert [feature.name for feature in result.outputs] == ["a", "animal", "y", "b"]
    got = run(result.back, FEED)
    assert_same([got[0], *got[2:]], run(model, FEED))
    with pytest.raises(ConversionError, match=r"4 labels.*'a' has 4.*--labels-for"):
        convert_onnx(model, to, labels=list("abcd"))
    assert Converted(model, to, labels=list("abcd"), labels_for="b").spec.description.predictedProbabilitiesName == "b"


def test_an_onnx_target_labels_a_whole_batch():
    model, feed = convert_coreml(to_spec(scorer()), labels=LABELS), {"x": W(5, 4)}
    assert run(model, feed)[0].tolist() == [LABELS[i] for i in run(scorer(), feed)[0].argmax(1)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\n".join(LABELS).encode()),
        ("a.txt", ("\r\n".join(LABELS) + " \r\n\r\n\r\n").encode("utf-8-sig")),
        ("a.txt", "\r".join(LABELS).encode("utf-16")),
        ("a.txt", json.dumps(LABELS).encode()),
        ("a.JSON", json.dumps(LABELS, ensure_ascii=False).encode("utf-8-sig")),
        ("a.json", json.dumps({"2": LABELS[2], "0": LABELS[0], "1": LABELS[1]}).encode()),
        ("config.json", json.dumps({"hidden_size": 4, "id2label": dict(enumerate(LABELS))}).encode()),
    ],
)
def test_label_files(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    assert list(to_spec(scorer(), labels=path).neuralNetworkClassifier.stringClassLabels.vector) == LABELS


@pytest.mark.parametrize("labels", [["[PAD]", "[1]", "{x}"], ["0", "1", "02"]])
def test_lines_stay_text(tmp_path, labels):
    (path := tmp_path / "a.txt").write_text("\n".join(labels))
    assert list(to_spec(scorer(), labels=str(path)).neuralNetworkClassifier.stringClassLabels.vector) == labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\nc\nd\n", "4 labels, and output 'y' has 3 scores"),
        (b"a\n\nb\nc", "line 2 is blank"),
        (b"", "no list"),
        (b"caf\xe9\nb\nc", "save them as UTF-8"),
        (b'{"0": "a", "1": "b", "3": "c"}', "id 2 has no label"),
        (b'{"hidden_size": 4}', "id2label"),
        (b'["a", 1, null]', "all text or all integers"),
        (b'["a", "b"', "labels.txt.*Expecting"),
    ],
)
def test_bad_label_files(tmp_path, content, message):
    (path := tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(ConversionError, match=message):
        convert_onnx(scorer(), labels=path)


@pytest.mark.parametrize(
    ("batch", "options", "message"),
    [
        (2, {"labels": LABELS}, "batch of 2"),
        (1, {"labels": LABELS, "label_name": "x"}, "'x' is taken"),
        (1, {"softmax": True}, "give its labels"),
        (1, {"labels": "missing.txt"}, "'missing.txt' cannot be read"),
    ],
)
def test_bad_options(batch, options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(scorer(batch=batch), **options)


def test_a_repeated_label_is_warned_of():
    assert "'crane' is given more than once" in Converted(scorer(), "mlmodel", labels=["crane", "b", "crane"]).warnings
