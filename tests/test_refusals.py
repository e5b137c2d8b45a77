import numpy as np
import pytest
from support.nn_cases import layer, network
from support.onnx_cases import W, parse

from convert import ConversionError, convert_coreml, convert_onnx


def refusal(convert, model, **options):
    with pytest.raises(ConversionError) as caught:
        convert(model, **options)
    return str(caught.value)


def test_every_unsupported_node_is_listed_once_by_operator():
    model = parse(
        """g (float[1,2,4,4] x, bool training) => (z, u) {
            [first] a = local.Mystery(x)
            [fine] b = Conv(a, w)
            [second] c = local.Mystery(b)
            [unneeded] dead = local.Other(x)
            [drop] d = Dropout(c, ratio, training)
            [sample] z = RoiAlign(x, boxes, images)
            [distinct] u = Unique(d)
        }""",
        w=W(2, 2, 1, 1),
        ratio=0.5,
        boxes=W(1, 4),
        images=[0],
    )
    lines = [line.strip() for line in refusal(convert_onnx, model).splitlines()]
    assert lines[0] == "5 nodes cannot be converted:"
    assert lines[1::4] == ["local::Mystery", "Dropout", "RoiAlign", "Unique"]
    assert lines[3::4] == ["at: 'first', 'second'", "at: 'drop'", "at: 'sample'", "at: 'distinct'"]
    assert "input 'training_mode'" in lines[6]
    assert "attribute sampling_ratio=0" in lines[10]
    assert all(line.startswith("way forward: ") for line in lines[4::4])


def test_nodes_inside_branches_and_functions_are_named():
    model = parse(
        """g (float[3] x, bool c) => (y) {
            y = If<then_branch = t () => (a) { [inner] a = Unique(x) },
                   else_branch = e () => (b) { [call] b = local.F(x) }>(c)
        }
        <domain: "local", opset_import: ["": 18]> F (v) => (r) { [body] r = Unique(v) }"""
    )
    assert "at: 'inner', 'call/body'" in refusal(convert_onnx, model)


def test_every_unsupported_layer_is_listed():
    spec = network(
        {"x": [2, 3]},
        "y",
        layer("custom", "x", "a", className="Swish"),
        layer("softmaxND", "a", "b"),
        layer("custom", "b", "c", className="Swish"),
        layer("unary", "c", "y", type=42),
    )
    message = refusal(convert_coreml, spec)
    assert message.startswith("3 nodes")
    assert all(part in message for part in ("custom layer 'Swish'", "at: 'a', 'c'", "type=42"))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[2] x) => (y) { y = Relu<novel=1>(x) }", "attribute 'novel' is not part of Relu"),
        ("(float[2] x) => (y) { y = Softmax<axis=[0]>(x) }", "attribute 'axis' has the wrong type"),
        ("(float[2] x, int64 i) => (y) { y = Slice(x, i, i) }", "must have rank 1"),
        ("(float[2] x, float[2] x) => (y) { y = Relu(x) }", "two inputs have the same"),
        ("(float[2,2] x) => (y) { y = ArgMax<keepdims=2>(x) }", "keepdims=2"),
        ("(float[2] x) => (y) { y = Add(x, missing) }", "reads 'missing', which nothing before it produces"),
        ("(float[2] x) => (y) { y = Add(x, z) z = Relu(y) }", "cycle"),
        ("(float[2] x, float[3] z) => (y) { y = Add(x, z) }", r"Add\(float32\[2\], float32\[3\]\) is not valid"),
        ("(float[1,1,1,1,1,2] x) => (y) { y = Relu(x) }", "input 'x' has rank 6"),
        ("(float[2,2,2,2,2] x, int64[2,2] i) => (y) { y = Gather(x, i) }", "rank 6"),
        ("(float[0,2] x) => (y) { y = Relu(x) }", "empty tensor; if 0 stands for any size.*--input-shape x="),
        ("(float[] x) => (y) { y = Relu(x) }", "input 'x' has no shape.*--input-shape x="),
        ("(string[2] x) => (y) { y = Identity(x) }", "input 'x' has the type string"),
        ("(seq(float) x) => (y) { y = SequenceLength(x) }", "input 'x' is not a tensor"),
        ("(float[2] x) => (y) { y = SequenceConstruct(x) }", "output 'y'"),
        ("(float[2] x) => (y) { y = Cast<to=17>(x) }", "to=float8_e4m3fn"),
        ("(double[2] x) => (y) { y = Constant<value=double {1e300}>() }", "beyond the range"),
        ("(int64[2] x) => (y) { c = Constant<value_int=16777217>() y = Add(x, c) }", "integer 16777217"),
        ("(int32[2] x) => (y) { y = BitwiseAnd(x, x) }", "bits of int32"),
        ("(float[N,1] x) => (y) { y = Squeeze(x) }", "--input-shape"),
        (
            "(float[2,3] x, float[3] p) => (y) { t, m, v, s, y = BatchNormalization<training_mode=1>(x, p, p, p, p) }",
            "output 3 is used",
        ),
    ],
)
def test_the_cause_is_named(graph, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(parse(f"g {graph}", opset=19))


def test_an_opset_from_the_future():
    assert "opset 99 is newer" in refusal(convert_onnx, parse("g (float[2] x) => (y) { y = Relu(x) }", opset=99))


def test_a_function_that_calls_itself():
    model = parse(
        """g (float[2] x) => (y) { y = local.F(x) }
        <domain: "local", opset_import: ["local": 1]> F (v) => (r) { r = local.F(v) }"""
    )
    assert "nested more than" in refusal(convert_onnx, model)


def test_weights_past_two_gibibytes():
    """Each of the nine layers would hold the one weight for itself, as 256 MiB of float32."""
    layers = " ".join(f"x{i + 1} = MatMul(x{i}, w)" for i in range(9))
    model = parse(f"g (float16[1,8192] x0) => (x9) {{ {layers} }}", w=np.zeros((8192, 8192), np.float16))
    assert "ends at 2 GiB" in refusal(convert_onnx, model, precision="float32")
