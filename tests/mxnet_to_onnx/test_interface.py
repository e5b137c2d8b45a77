import numpy as np
import onnx
import pytest
from support import real_mxnet
from support.real_mxnet_cases import Row, assert_agrees, symbol_of
from support.running import FIXTURES, assert_same, run, to_onnx, validate

from convert import ConversionError, ConversionWarning, convert_file, convert_mxnet

W = np.ones((2, 3), np.float32)
DENSE = symbol_of("data", "fc_weight", ("FullyConnected", "fc", ["data", "fc_weight"], {"num_hidden": 2, "no_bias": 1}))
CONVOLUTION = "S.Convolution({}, w, kernel=(3, 3), num_filter=2, no_bias=True)"


def inputs_of(model):
    return {i.name: [d.dim_value or d.dim_param for d in i.type.tensor_type.shape.dim] for i in model.graph.input}


@pytest.mark.parametrize(
    ("row", "sizes"),
    [
        (Row(CONVOLUTION.format("(x - 127.5) / 128"), x="N,3,H,W", w=(2, 3, 3, 3)), ["x_0", 3, "x_2", "x_3"]),
        (
            Row(
                CONVOLUTION.format("S.transpose(S.broadcast_sub(x, m), (0, 3, 1, 2))"),
                x="N,H,W,3",
                m=(3,),
                w=(2, 3, 3, 3),
            ),
            ["x_0", "x_1", "x_2", 3],
        ),
        (Row("S.FullyConnected(S.flatten(x), w, num_hidden=2, no_bias=True)", x="N,5", w=(2, 5)), ["x_0", 5]),
        (Row("S.relu(S.var('x', shape=(0, 4)))", x="N,4"), ["x_0", 4]),
    ],
    ids=["convolution", "channels last", "dense", "declared"],
)
def test_a_shape_follows_from_the_graph(tmp_path, row, sizes):
    symbol, feeds = row.save(tmp_path), row.feeds({"N": 2, "H": 5, "W": 6})
    model = convert_mxnet(symbol)
    assert inputs_of(model) == {"x": sizes}
    assert_agrees(model, feeds, real_mxnet.run_files(symbol, feeds))


def test_a_shape_that_does_not_follow_is_asked_for():
    symbol = symbol_of("a", "b", ("elemwise_add", "sum", ["a", "b"], {}))
    with pytest.raises(ConversionError, match=r"add --input-shape a=D0,D1,\.\.\. --input-shape b=D0,D1"):
        convert_mxnet(symbol, {})
    assert inputs_of(convert_mxnet(symbol, input_shapes={"a": ("N", 2), "b": ("N", 2)})) == {
        "a": ["N", 2],
        "b": ["N", 2],
    }


def test_inputs_keep_the_order_of_the_file():
    symbol = symbol_of("a", "b", ("elemwise_sub", "difference", ["b", "a"], {}))
    assert list(inputs_of(convert_mxnet(symbol, input_shapes={"b": (1,), "a": (1,)}))) == ["a", "b"]


def test_an_input_has_the_type_of_its_weights_unless_told():
    for options, kind in (
        ({}, onnx.TensorProto.FLOAT16),
        ({"input_dtypes": {"data": "float32"}}, onnx.TensorProto.FLOAT),
    ):
        model = convert_mxnet(DENSE, {"fc_weight": W.astype(np.float16)}, **options)
        assert model.graph.input[0].type.tensor_type.elem_type == kind
        assert run(model, {"data": W})[0].tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize(
    "head",
    [
        "SoftmaxOutput(x, S.reshape(label, (0, -1)), multi_output=True)",
        "SoftmaxOutput(x, label)",
        "SoftmaxOutput(x, label, preserve_shape=True)",
        "LogisticRegressionOutput(x, label)",
        "LinearRegressionOutput(x, label * 2)",
        "MAERegressionOutput(x, label)",
    ],
)
def test_a_training_head_loses_its_label(tmp_path, head):
    symbol = real_mxnet.save_symbol(f"S.{head}", tmp_path / "net", ["x", "label"])
    x = np.linspace(-2, 2, 12, dtype=np.float32).reshape(1, 3, 4)
    label = x if "Regression" in head else x[:, 0] if "multi" in head else x[..., 0]
    with pytest.warns(ConversionWarning, match="'label' is a label"):
        model = convert_mxnet(symbol, input_shapes={"x": ("N", 3, 4), "label": label.shape})
    assert inputs_of(model) == {"x": ["N", 3, 4]}
    assert_agrees(model, {"x": x}, real_mxnet.run_files(symbol, {"x": x, "label": label}))


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (None, "no params are given, and the symbol has no value for 'fc_weight'"),
        ({"fc1_weight": W}, "params lacks the weight 'fc_weight' \\(it has 'fc1_weight'\\).*--input-shape fc_weight="),
        ({"features.0.weight": W}, "saved by Gluon's save_parameters.*'features.0.weight'.*export"),
        ({"fc_weight": W.T}, "num_hidden needs size 2 on axis 0 of 'fc_weight', which is \\[3, 2\\]"),
        ({"fc_weight": "text"}, "'fc_weight' has the type <U4"),
        (3, "params must be a path or a dict"),
    ],
)
def test_a_weight_that_is_missing_or_wrong_is_an_error(params, cause):
    with pytest.raises(ConversionError, match=cause):
        convert_mxnet(DENSE, params, input_shapes={"data": (1, 3)})


def test_every_refusal_names_the_users_node():
    symbol = symbol_of(
        "x",
        ("Custom", "mine", ["x"], {"op_type": "nms"}),
        ("Dropout", "noisy", ["mine"], {"mode": "always"}),
        ("relu", "odd", ["noisy"], {"slope": 2}),
        ("Activation", "new", ["odd"], {"act_type": "swish"}),
        ("_zeros", "state", [], {"shape": (0, 2)}),
        ("dot", "open", ["new", "state"], {}),
    )
    with pytest.raises(ConversionError) as caught:
        convert_mxnet(symbol, {}, input_shapes={"x": (2, 2)})
    assert [(refusal.operator, refusal.node) for refusal in caught.value.refusals] == [
        *(("custom::nms", "mine"), ("Dropout", "noisy"), ("relu", "odd"), ("Activation", "new"))
    ]
    symbol["nodes"][-1]["inputs"][0] = [0, 0, 0]
    with pytest.raises(ConversionError, match=r"leaves for MXNet to infer\s+at: 'open'"):
        convert_mxnet(symbol, {}, input_shapes={"x": (2, 2)})


@pytest.mark.parametrize(
    ("op", "count", "attributes"),
    [
        ("_npi_diff", 1, {"n": 10**11}),
        ("SliceChannel", 1, {"num_outputs": 10**11}),
        ("Correlation", 2, {"max_displacement": 10**6}),
        ("im2col", 1, {"kernel": (10**6, 10**6)}),
        ("_linspace", 0, {"start": 0, "stop": 1, "num": 10**11}),
    ],
)
def test_a_huge_count_is_refused(op, count, attributes):
    with pytest.raises(ConversionError, match="and the limit is"):
        convert_mxnet(
            symbol_of("x", (op, "y", ["x"] * count, attributes)), {}, input_shapes={"x": tuple("NCHW")} if count else {}
        )


def test_a_rank_that_depends_on_a_dynamic_size_is_refused():
    symbol = symbol_of("x", "i", ("gather_nd", "y", ["x", "i"], {}))
    with pytest.raises(ConversionError, match="axis 0 of 'i' needs a fixed size"):
        convert_mxnet(symbol, input_shapes={"x": (2, 2), "i": ("N", 3)})


def test_a_long_chain_of_nodes_with_one_name():
    nodes = [{"op": "null", "name": "x", "inputs": []}]
    nodes += [
        {"op": "_plus_scalar", "name": "fwd", "attrs": {"scalar": "1"}, "inputs": [[i, 0, 0]]} for i in range(3000)
    ]
    model = convert_mxnet({"nodes": nodes, "heads": [[3000, 0, 0], [5, 0, 0]]}, {}, input_shapes={"x": (1,)})
    assert [y.item() for y in run(model, {"x": [0]})] == [3000, 5]


def test_layers_that_mkldnn_has_fused(tmp_path):
    row = Row(
        f"S.elemwise_add(x, S.Activation({CONVOLUTION.format('x')[:-1]}, pad=(1, 1)), 'relu'))",
        x="1,2,4,4",
        w=(2, 2, 3, 3),
    )
    symbol, feeds = row.save(tmp_path), row.feeds({})
    expected = real_mxnet.run_files(symbol, feeds)
    real_mxnet.run_code(f"mx.sym.load({str(symbol)!r}).get_backend_symbol('MKLDNN').save({str(symbol)!r})")
    assert "_sg_mkldnn_conv" in symbol.read_text()
    assert_agrees(convert_mxnet(symbol, input_shapes={"x": (1, 2, 4, 4)}), feeds, expected)


@pytest.mark.parametrize("suffix", [".onnx", ".mlmodel", ".mlpackage"])
def test_the_trained_checkpoint(tmp_path, suffix):
    samples, target = np.load(FIXTURES / "shapes.npz"), tmp_path / f"out{suffix}"
    convert_file(
        FIXTURES / "shapes-symbol.json", target, **({"precision": "float32"} if suffix == ".mlpackage" else {})
    )
    if suffix == ".mlmodel":
        validate(target)
    model = onnx.load(target) if suffix == ".onnx" else to_onnx(target)
    assert_same(run(model, {"image": samples["images"]}), [samples["probabilities"]])
