"""Flexible shapes, names, metadata and cuts."""

import numpy as np
import pytest
from support.onnx_cases import W, parse
from support.running import assert_same, run
from support.targets import CORE_ML, Converted

from convert import ConversionError, convert_coreml, convert_onnx

pytestmark = pytest.mark.parametrize("to", CORE_ML)

POSITIONS = parse(
    """g (float[B,S] x, float[B,S] mask) => (float[B,S] y) {
        length = Shape <start=1> (x)  used = Slice(table, zero, length)  placed = Add(x, used)  y = Mul(placed, mask)
    }""",
    table=W(20),
    zero=[0],
)
CHAIN = parse(
    """g (float[N,4] x, float[N,3] extra) => (float[N,3] y) {
        clean = local.Prepare(x)  hidden = MatMul(clean, w)  active = Tanh(hidden)  sum = Add(active, extra)
        y = local.Decode(sum)
    }""",
    w=W(4, 3),
)


def assert_agrees(result, *lengths):
    for length in lengths:
        feed = {"x": W(1, length), "mask": W(1, length) + 1}
        assert_same(run(result.back, feed), run(POSITIONS, feed))


def test_a_range(to):
    result = Converted(POSITIONS, to, input_shapes={"x": (1, "2:20"), "mask": (1, range(2, 21))})
    for feature in result.inputs:
        array = feature.type.multiArrayType
        assert [(r.lowerBound, r.upperBound) for r in array.shapeRange.sizeRanges] == [(1, 1), (2, 20)]
        assert list(array.shape) == [1, 20]
    assert not result.warnings
    assert_agrees(result, 2, 7, 20)


def test_a_range_that_goes_too_far(to):
    result = Converted(POSITIONS, to, input_shapes=dict.fromkeys(("x", "mask"), (1, "1:30")))
    assert "not valid with 'x' at [1, 30]" in result.warnings
    assert result.inputs[0].type.multiArrayType.shape[1] <= 20


def test_a_list(to):
    result = Converted(POSITIONS, to, input_shapes={"x": [(1, 8), (1, 4)], "mask": (1, 1)})
    array = result.inputs[0].type.multiArrayType
    assert [list(entry.shape) for entry in array.enumeratedShapes.shapes] == [[1, 8], [1, 4]]
    assert list(array.shape) == [1, 8]
    for length in 4, 8:
        feed = {"x": W(1, length), "mask": W(1, 1)}
        assert_same(run(result.back, feed), run(POSITIONS, feed))


def test_lists_for_two_inputs(to):
    shapes = dict.fromkeys(("x", "mask"), ((1, 8), (1, 4)))
    if to == "mlmodel":
        with pytest.raises(ConversionError, match=r"\.mlpackage for iOS 18"):
            convert_onnx(POSITIONS, to, input_shapes=shapes)
    else:
        result = Converted(POSITIONS, to, input_shapes=shapes)
        assert result.spec.specificationVersion == 9
        assert_agrees(result, 4, 8)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": [(1, 8), (1, 30)], "mask": (1, 1)}, r"not valid with 'x' at \[1, 30\].*placed"),
        ({"x": [(1, 8), (1, 4)]}, "pin 'mask'"),
        ({"x": [(1, 8), (4,)]}, "one rank"),
        ({"x": [(1, 8), (1, "N")]}, "only numbers"),
        ({"x": (1, "9:3")}, "must rise"),
        ({"x": (1, "0:3")}, "must rise"),
        ({"x": (1, (1, 9))}, "write a range as"),
    ],
)
def test_bad_shapes(to, shapes, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(POSITIONS, to, input_shapes=shapes)


def test_names_may_be_swapped(to):
    result = Converted(POSITIONS, to, rename={"x": "mask", "mask": "x", "y": "placed"}, input_shapes={"x": (1, "1:9")})
    assert [feature.name for feature in (*result.inputs, *result.outputs)] == ["mask", "x", "placed"]
    a, b = W(1, 5), W(1, 5) + 1
    assert_same(run(result.back, {"mask": a, "x": b}), run(POSITIONS, {"x": a, "mask": b}))


def test_metadata(to):
    texts = {"author": "Zoë", "license": "MIT", "description": "<b>\n", "model_version": "1.2"}
    found = Converted(POSITIONS, to, **texts, metadata={"k": "a=b"}).spec.description.metadata
    assert [found.author, found.license, found.shortDescription, found.versionString] == list(texts.values())
    assert found.userDefined["k"] == "a=b"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": {"masks": "m"}}, "did you mean 'mask'"),
        ({"rename": {"x": "y"}}, "would be called 'y'"),
        ({"rename": {"x": ""}}, "empty"),
        ({"author": 3}, "must be text"),
        ({"metadata": {"k": "\udc80"}}, "must be text"),
        ({"autor": "A"}, "no option 'autor'; did you mean 'author'"),
        ({"input_dtypes": {"x": "int32"}}, "has the type float32 in the model"),
        ({"outputs": ["plased"]}, "no tensor 'plased'.*did you mean 'placed'"),
        ({"inputs": ["placed"], "outputs": ["used"]}, "no output depends on 'placed'"),
    ],
)
def test_bad_options(to, options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(POSITIONS, to, **options)


def test_a_cut_leaves_out_what_will_not_convert(to):
    with pytest.raises(ConversionError, match=r"'clean' is not known; give it with --input-shape clean="):
        convert_onnx(CHAIN, to, inputs=["clean"], outputs=["sum"])
    with pytest.raises(ConversionError, match=r"(?s)1 node.*Prepare"):
        convert_onnx(CHAIN, to, outputs=["sum"])
    result = Converted(CHAIN, to, inputs=["clean"], outputs=["sum", "hidden"], input_shapes={"clean": ("N", 4)})
    assert [feature.name for feature in (*result.inputs, *result.outputs)] == ["clean", "extra", "sum", "hidden"]
    hidden = W(2, 4) @ W(4, 3)
    assert_same(run(result.back, {"clean": W(2, 4), "extra": W(2, 3)}), [np.tanh(hidden) + W(2, 3), hidden])


def test_a_cut_drops_the_inputs_that_it_does_not_need(to):
    result = Converted(POSITIONS, to, inputs=["mask", "placed"], input_shapes={"mask": (1, 6)})
    assert [feature.name for feature in result.inputs] == ["mask", "placed"]
    assert_same(run(result.back, {"placed": W(1, 6), "mask": W(1, 6)}), [W(1, 6) ** 2])


def test_a_cut_of_a_core_ml_source(to):
    model = parse("g (float[2,3] x) => (float[2,3] y) { a = Sin(x)  b = Exp(a)  y = Cos(b) }")
    source = Converted(model, to)
    part = convert_coreml(source.package.path if to == "mlpackage" else source.spec, inputs="a", outputs="b")
    assert_same(run(part, {"a": W(2, 3)}), [np.exp(W(2, 3))])


def test_a_function_does_not_lend_its_names_to_a_cut(to):
    model = parse(
        """g (float[3] x) => (float[3] y) { a = Sin(x)  y = local.F(a) }
        <domain: "local", opset_import: ["": 18]> F (p) => (q) { a = Exp(p)  q = Neg(a) }"""
    )
    assert_same(run(Converted(model, to, inputs=["a"]).back, {"a": W(3)}), [-np.exp(W(3))])
