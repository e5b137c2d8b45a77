"""Targets hold the twins of the forms that devices get wrong. Apple's loader says which ops they are."""

import numpy as np
import pytest
from coremltools.converters.mil._deployment_compatibility import iOS14Features
from coremltools.converters.mil.mil import Builder as mb
from support import mil_cases
from support.onnx_cases import W, X, parse
from support.programs import Package, assert_program_converts
from support.running import assert_same, layer_kinds, run, to_onnx, to_spec

from convert import ConversionWarning


def network(model, *feeds, **options):
    spec = to_spec(model, **options)
    for feed in feeds:
        assert_same(run(to_onnx(spec), feed), run(model, feed))
    return spec


def layers(spec, kind):
    return [getattr(layer, kind) for layer in spec.neuralNetwork.layers if layer.WhichOneof("layer") == kind]


def average_pool(shape, kernel, stride, pad):
    window = f"kernel_shape=[{kernel},{kernel}], strides=[{stride},{stride}], pads=[{pad},{pad},{pad},{pad}]"
    return parse(
        f"g (float[{shape}] x) => (y) {{ y = AveragePool<{window}, ceil_mode=1, count_include_pad=1>(x) }}", 19
    )


def averaged(x, kernel, stride, pad):
    """From ONNX's specification: padding counts, the overhang does not, and no window starts in the last padding."""
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    rows, columns = (
        [start for start in range(0, size + 2 * pad - kernel + stride, stride) if start < size + pad]
        for size in x.shape[2:]
    )
    means = [[padded[..., i : i + kernel, j : j + kernel].mean((2, 3)) for j in columns] for i in rows]
    return np.transpose(means, (2, 3, 0, 1))


@pytest.mark.parametrize("shape", ["1,2,6,7", "1,2,H,W"])
@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1), (2, 2, 1), (4, 3, 2), (3, 3, 1)], ids=str)
def test_an_average_never_counts_an_overhang(shape, window):
    model, x = average_pool(shape, *window), W(1, 2, 6, 7)
    package, spec = Package(model, precision="float32"), to_spec(model)
    for written in (package.path, spec):
        assert_same(run(to_onnx(written), {"x": x}), [averaged(x, *window)])
    assert all(op.exclude_padding_from_average.val for op in package.ops("avg_pool") if op.ceil_mode.val)
    if shape != "1,2,6,7" or window != (2, 2, 1):  # there only a window that is dropped overhangs
        assert all(pool.avgPoolExcludePadding for pool in layers(spec, "pooling") if pool.HasField("includeLastPixel"))


@pytest.mark.parametrize(("shape", "window"), [("1,2,7,7", (3, 2, 1)), ("1,2,H,W", (2, 2, 0)), ("1,2,H,W", (3, 1, 1))])
def test_an_average_stays_one_op_where_it_can(shape, window):
    assert Package(average_pool(shape, *window), precision="float32").kinds() == ["avg_pool"]


def test_a_programs_average_is_read_as_a_device_computes_it():
    """The result is the one published in coremltools' pull request 2844."""

    def build(x):
        return mb.avg_pool(x=x, kernel_sizes=[2, 2], strides=[3, 3], pad_type="valid", ceil_mode=True)

    with pytest.warns(ConversionWarning, match="by the whole kernel, as devices do"):
        model = to_onnx(mil_cases.package(build, {"x": X(1, 1, 7, 7)}))
    (y,) = run(model, {"x": np.arange(49).reshape(1, 1, 7, 7)})
    assert y[0, 0].tolist() == [[4, 7, 4.75], [25, 28, 15.25], [21.25, 22.75, 12]]


@pytest.mark.parametrize("shape", ["1,2,5", "N,2,S"])
@pytest.mark.parametrize(
    "attributes", ["pads=[0,1]", "pads=[2,0]", "pads=[1,1], output_padding=[1]", 'auto_pad="SAME_UPPER"']
)
def test_a_deconvolution_has_equal_pads(shape, attributes):
    text = f"g (float[{shape}] x) => (y) {{ y = ConvTranspose<strides=[2], {attributes}>(x, w, b) }}"
    model, feed = parse(text, w=W(2, 3, 3), b=W(3)), {"x": W(1, 2, 5)}
    (op,) = assert_program_converts(model, feed).ops("conv_transpose")
    assert op.pad.val[0] == op.pad.val[1]
    assert (op.output_shape is None) == ("S" in shape)
    (layer,) = layers(network(model, feed), "convolution")
    assert all(edge.startEdgeSize == edge.endEdgeSize for edge in layer.valid.paddingAmounts.borderAmounts)


@pytest.mark.parametrize("base", [(), (3,), (4, 1, 1), (1, 1, 1)], ids=str)
def test_a_power_of_two(base):
    model, feed = parse("g (float[N,3] x) => (y) { y = Pow(two, x) }", two=np.full(base, 2, "f")), {"x": W(2, 3) * 4}
    assert "pow" not in assert_program_converts(model, feed).kinds()
    assert "powBroadcastable" not in layer_kinds(network(model, feed))


def test_a_base_that_only_float16_rounds_to_two():
    model = parse("g (float[3] x) => (y) { y = Pow(base, x) }", base=2.0001)
    assert "pow" not in Package(model).kinds()
    assert "pow" in assert_program_converts(model, {"x": W(3) * 8}).kinds()


@pytest.mark.parametrize("ios", [16, 17])
@pytest.mark.parametrize(
    ("shape", "indices", "batch_dims"),
    [
        ("2,3,4", [[1, -1], [-2, 0], [0, 2]], 0),
        ("A,B,C", [[[1, -1, 3]], [[-2, 0, -4]]], 0),
        ("A,3,4", [[-1], [0]], 0),
        ("2,B,4", [1, 2], 0),
        ("A,B,C", [[[2], [-1]], [[0], [1]]], 1),
    ],
)
def test_computed_points_are_gathered_by_their_offsets(shape, indices, batch_dims, ios):
    sizes = ",".join(map(str, np.shape(indices)))
    model = parse(f"g (float[{shape}] x, int64[{sizes}] i) => (y) {{ y = GatherND<batch_dims={batch_dims}>(x, i) }}")
    assert "gather_nd" not in assert_program_converts(model, {"x": W(2, 3, 4), "i": indices}, min_ios=ios).kinds()


def test_constant_points_keep_the_op_unless_a_dynamic_size_is_added_to_them():
    for shape, points, count in [("2,3", [[1, -1]], 1), ("A,B", [[1, 2]], 1), ("A,B", [[1, -1]], 0)]:
        model = parse(f"g (float[{shape}] x) => (y) {{ y = GatherND(x, i) }}", i=points)
        assert len(assert_program_converts(model, {"x": W(2, 3)}).ops("gather_nd")) == count


def test_a_boolean_index_that_selects_nothing():
    model = parse(
        "g (float[2,3] x) => (y) { m = Greater(x, zero) n = NonZero(m) i = Transpose(n) y = GatherND(x, i) }", zero=0.0
    )
    assert "gather_nd" not in assert_program_converts(model, {"x": W(2, 3)}, {"x": -abs(W(2, 3))}).kinds()


def test_boxes_are_suppressed_without_gather_nd():
    model = parse(
        "g (float[2,5,4] b, float[2,3,5] s) => (y) { y = NonMaxSuppression(b, s, most, iou) }", most=[2], iou=[0.3]
    )
    assert "gather_nd" not in assert_program_converts(model, {"b": W(2, 5, 4), "s": W(2, 3, 5)}).kinds()


@pytest.mark.parametrize("shape", ["2,3,4,2,3", "A,B,4,2,C"])
@pytest.mark.parametrize(("axis", "index"), [(0, 1), (1, -1), (-1, -2)])
@pytest.mark.parametrize("is_input", [False, True])
def test_one_index_into_five_axes(shape, axis, index, is_input):
    text = f"g (float[{shape}] x {', int64 i' * is_input}) => (y) {{ y = Gather<axis={axis}>(x, i) }}"
    model = parse(text) if is_input else parse(text, i=index)
    package = assert_program_converts(model, {"x": W(2, 3, 4, 2, 3), "i": index})
    assert all(op.x.rank < 5 for op in package.ops("gather"))


def test_batch_normalization_at_rank_5():
    text = "g (float[N,3,2,2,2] x) => (y) { y = BatchNormalization(x, s, b, b, v) }"
    model, feed = parse(text, s=W(3) + 1, b=W(3), v=W(3, low=1, high=2)), {"x": W(2, 3, 2, 2, 2)}
    assert "batch_norm" not in assert_program_converts(model, feed).kinds()
    assert "batchnorm" not in layer_kinds(network(model, feed))


def test_every_input_is_read():
    model = parse("g (float[2] x, float[3] spare, int64[2] like) => (y) { n = Shape(like) y = Reshape(x, n) }")
    feed = {"x": W(2), "spare": W(3), "like": [1, 2]}
    assert all(x.child_ops for x in assert_program_converts(model, feed).program["main"].inputs.values())
    assert {name for layer in network(model, feed).neuralNetwork.layers for name in layer.input} >= set(feed)


@pytest.mark.parametrize(("width", "is_fused"), [(256, True), (264, False)])
def test_attention_with_large_heads_is_not_fused(width, is_fused):
    body = "k = Transpose<perm=[0,2,1]>(x) s = MatMul(x, k) p = Softmax(s) y = MatMul(p, x)"
    model = parse(f"g (float[1,3,{width}] x) => (y) {{ {body} }}")
    kinds = assert_program_converts(model, {"x": W(1, 3, width) / 4}, min_ios=18).kinds()
    assert ("scaled_dot_product_attention" in kinds) == is_fused


def test_an_expansion_by_fixed_counts_is_a_constant_tiling():
    body = "n = Shape<end=1>(x) m = Shape<start=2>(x) to = Concat<axis=0>(two, n, three, m) y = Expand(x, to)"
    model, feed = parse(f"g (float[N,1,S] x) => (y) {{ {body} }}", two=[2], three=[3]), {"x": W(4, 1, 5)}
    package = assert_program_converts(model, feed)
    assert package.kinds() == ["expand_dims", "tile"]
    assert package.ops("tile")[0].reps.val.tolist() == [2, 1, 3, 1]
    assert layer_kinds(network(model, feed)) == ["expandDims", "tile"]


def test_an_expansion_to_a_computed_size_broadcasts_without_a_tile():
    model = parse("g (float[1,S] x, float[N,S] like) => (y) { to = Shape(like) y = Expand(x, to) }")
    assert "tile" not in assert_program_converts(model, {"x": W(1, 5), "like": W(3, 5)}).kinds()


@pytest.mark.parametrize(("counts", "tiles"), [("n, one, one", 0), ("n, two, one", 1), ("n, one, n", 0)])
def test_a_tiling_of_single_rows_is_a_broadcast(counts, tiles):
    body = f"n = Shape<end=1>(like) r = Concat<axis=0>({counts}) y = Tile(x, r)"
    model = parse(f"g (float[1,S,1] x, float[N] like) => (y) {{ {body} }}", one=[1], two=[2])
    ops = assert_program_converts(model, {"x": W(1, 5, 1), "like": W(3)}).ops("tile")
    assert [op.reps.val is not None for op in ops] == [True] * tiles


def test_offsets_beyond_what_a_device_holds_are_warned_of():
    model = parse("g (float[5000,5000] x, int64[3,2] i) => (y) { y = GatherND(x, i) }")
    with pytest.warns(ConversionWarning, match="node 'y' gathers by offsets above 2"):
        Package(model)


def test_sequences_are_reversed_with_the_batch_first():
    model = parse("g (float[4,2,3] x, int64[2] n) => (y) { y = ReverseSequence(x, n) }")
    (op,) = assert_program_converts(model, {"x": W(4, 2, 3), "n": [4, 2]}).ops("reverse_sequence")
    assert (op.batch_axis.val, op.seq_axis.val) == (0, 1)


@pytest.mark.parametrize(("before", "after"), [((3, 7), (10, 9)), ((49, 41), (5, 43)), ((3001, 3), (3002, 4))])
def test_a_resize_to_a_size_is_a_fractional_upsampling(before, after):
    text = f'g (float[1,1,{before[0]},{before[1]}] x) => (y) {{ y = Resize<mode="linear">(x, , , to) }}'
    model = parse(text, to=[1, 1, *after])
    assert_program_converts(model, {"x": W(1, 1, *before)})
    (op,) = Package(model).ops("upsample_bilinear")
    assert op.outputs[0].shape[2:] == after


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_signal_is_resized_at_rank_4(mode):
    model = parse(f'g (float[N,2,S] x) => (y) {{ y = Resize<mode="{mode}">(x, , by) }}', by=[1.0, 1.0, 2.0])
    feed = {"x": W(1, 2, 5)}
    assert [op.x.rank for op in assert_program_converts(model, feed).ops() if "upsample" in op.op_type] == [4]
    assert layer_kinds(network(model, feed)) == ["expandDims", "upsample", "squeeze"]


def test_layers_have_finite_parameters():
    model = parse("g (float[3] x) => (y, z) { y = IsInf(x) z = Add(x, low) }", low=-np.inf)
    assert "alpha: inf" not in str(network(model, {"x": [1, -np.inf, -5]})).replace("-inf", "inf")
    model = parse("g (float[5,1,3] x) => (y) { y = LSTM<hidden_size=2>(x, w, r) }", w=W(1, 8, 3), r=W(1, 8, 2))
    assert layers(network(model, {"x": W(5, 1, 3)}), "uniDirectionalLSTM")[0].params.cellClipThreshold == 65504


@pytest.mark.parametrize(("batch", "is_native"), [(1, True), (2, False), ("N", False)])
def test_the_gru_layer_is_for_a_batch_of_one(batch, is_native):
    model = parse(f"g (float[5,{batch},3] x) => (y) {{ y = GRU<hidden_size=2>(x, w, r) }}", w=W(1, 6, 3), r=W(1, 6, 2))
    assert ("gru" in layer_kinds(network(model, {"x": W(5, 1 if is_native else 2, 3)}))) == is_native


def test_three_axes_are_joined_by_the_nd_layer():
    model = parse("g (float[2,3,4] x) => (y) { y = Concat<axis=0>(x, x) }")
    assert layer_kinds(network(model, {"x": W(2, 3, 4)})) == ["concatND"]


def test_the_rnn_op_has_its_own_spelling_of_hard_sigmoid():
    text = 'g (float[5,1,3] x) => (y) { y = RNN<hidden_size=2, activations=["HardSigmoid"]>(x, w, r) }'
    (op,) = Package(parse(text, w=W(1, 2, 3), r=W(1, 2, 2))).ops("rnn")
    assert op.activation.val == "sigmoid_hard"


def test_a_slice_that_squeezes_has_strides_of_its_own():
    model = parse("g (float[A,B] x) => (y, z) { y = Squeeze(x, o) z = Slice(x, o, n, one) }", o=[0], n=[3], one=[1])
    first, second = Package(model).ops("slice_by_index")
    assert first.stride is not second.stride


@pytest.mark.parametrize(
    ("body", "version"),
    [("y = Tile(x, r)", 5), ("y = Tile(x, twice)", 4), ("y = CumSum(x, one)", 5), ("y = Reshape(x, r)", 4)],
)
def test_the_declared_version_is_enough_by_apples_python_list(body, version):
    spec = to_spec(parse(f"g (float[2,3] x, int64[2] r) => (y) {{ {body} }}", twice=[2, 2], one=1))
    assert (spec.specificationVersion, bool(iOS14Features(spec))) == (version, version == 5)
