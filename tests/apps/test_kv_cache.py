import numpy as np
import onnx
import pytest
from support.core_ml_proxy import on_a_mac
from support.decoders import HEADS, MASKS, POSITIONS, TABLE, VOCABULARY, WIDTH, decoder, source_logits, target_logits
from support.onnx_cases import W, parse
from support.programs import Package
from support.running import run
from support.targets import Converted

from convert import ConversionError, convert_file, convert_onnx, verify_model

LENGTH = 16
TOKENS = np.random.default_rng(1).integers(0, VOCABULARY, LENGTH).tolist()
CALLS = [5, 1, 1, 3, 5, 1]  # they fill the cache
ONE_TOKEN = {"input_ids": (1, 1)}


def assert_generates(model, counts=CALLS, others=None, **options):
    """The cache alone is float16."""
    result = Converted(model, "mlpackage", kv_cache=LENGTH, **options)
    got = target_logits(result.back, TOKENS, counts, **others or {})
    np.testing.assert_allclose(got, source_logits(model, TOKENS, **others or {}), atol=0.01)
    return result


@pytest.mark.parametrize("mask", MASKS)
def test_each_form_of_mask(mask):
    # With these two, a token's logits depend on what else its call holds.
    result = assert_generates(decoder(mask), [1] * LENGTH if mask in ("less its largest", "pairs") else CALLS)
    assert ("has no causal mask" in result.warnings) == (mask in ("none", "padding, for each query"))


def test_a_mask_that_lets_a_token_see_a_later_one_is_kept(tmp_path):
    model, empty = decoder("pairs", layers=1), np.zeros((1, 1, 0, WIDTH))
    feeds = {"text": [TOKENS], "seen": np.ones((1, LENGTH)), "where": [range(LENGTH)], "a0": empty, "b0": empty}
    got = target_logits(Converted(model, "mlpackage", kv_cache=LENGTH).back, TOKENS, [6, 2, 8])
    np.testing.assert_allclose(got, run(model, feeds)[-1][0], atol=0.01)
    source = saved(model, tmp_path / "m.onnx")
    assert convert_file(source, tmp_path / "m.mlpackage", kv_cache=LENGTH, verify=True).verification


@pytest.mark.parametrize("positions", POSITIONS)
def test_each_form_of_position(positions):
    assert_generates(decoder(positions=positions, layers=1))


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(("mask", "positions"), [("window", "slice of a table"), ("zeros, then a triangle", "angles")])
def test_pinned_tokens_leave_no_size_dynamic(mask, positions, count):
    result = assert_generates(
        decoder(mask, positions), [count] * (LENGTH // count), input_shapes={"input_ids": (1, count)}
    )
    assert all(isinstance(size, int) for op in result.package.ops() for y in op.outputs for size in y.shape)


def test_one_call_may_fill_the_cache():
    assert_generates(decoder("zeros, then a triangle", layers=1), [LENGTH])


def test_the_interface():
    package = Package(decoder(layers=3), kv_cache=LENGTH)
    (tokens, position), description = package.spec.description.input, package.spec.description
    assert (tokens.name, position.name, [y.name for y in description.output]) == ("input_ids", "position", ["logits"])
    assert [(x.lowerBound, x.upperBound) for x in tokens.type.multiArrayType.shapeRange.sizeRanges] == [
        (1, 1),
        (1, LENGTH),
    ]
    assert [list(x.type.stateType.arrayType.shape) for x in description.state] == [[3, 1, LENGTH, 32]] * 2
    assert package.spec.specificationVersion == 9


def test_each_layer_is_written_in_place_and_read_back():
    package = Package(decoder(layers=3), kv_cache=LENGTH, input_shapes=ONE_TOKEN)
    kinds = [op.type for op in package.spec.mlProgram.functions["main"].block_specializations["CoreML8"].operations]
    steps = [kind for kind in kinds if kind in ("read_state", "slice_update", "write_state")]
    assert steps == ["read_state"] * 2 + ["slice_update", "write_state", "read_state"] * 6
    assert not [kind for kind in kinds if kind.startswith("scatter")]


def test_an_encoders_result_and_its_mask_stay_inputs():
    others = {"encoded": W(1, 5, HEADS * WIDTH), "heard": np.array([[1, 1, 1, 0, 0]])}
    result = assert_generates(decoder(has_encoder=True), others=others, dims={"E": 5})
    assert [x.name for x in result.inputs] == ["input_ids", "position", "encoded", "heard"]


def test_a_merged_decoder_takes_its_branch_with_a_cache(tmp_path):
    model, merged = decoder(layers=1), decoder(layers=1)
    names = [y.name for y in model.graph.output]
    cached = onnx.helper.make_graph(model.graph.node, "cached", [], model.graph.output)
    zeros = [onnx.helper.make_node("Constant", [], [name], value_floats=[0.0]) for name in names]
    first = onnx.helper.make_graph(zeros, "first", [], [onnx.ValueInfoProto(name=name) for name in names])
    for y in merged.graph.output:
        y.name += "_"
    choice = onnx.helper.make_node("If", ["switch"], [f"{x}_" for x in names], then_branch=cached, else_branch=first)
    merged.graph.ClearField("node")
    merged.graph.node.append(choice)
    merged.graph.input.append(onnx.helper.make_tensor_value_info("switch", onnx.TensorProto.BOOL, [1]))
    got = target_logits(Converted(merged, "mlpackage", kv_cache=LENGTH).back, TOKENS, CALLS)
    np.testing.assert_allclose(got, source_logits(model, TOKENS), atol=0.01)
    source = saved(merged, tmp_path / "m.onnx")
    assert convert_file(source, tmp_path / "m.mlpackage", kv_cache=LENGTH, verify=True).verification


def test_a_source_for_one_token_gives_a_package_for_one():
    model = decoder("none", layers=1)
    model.graph.input[3].type.tensor_type.shape.dim[1].dim_value = 1
    assert list(assert_generates(model, [1] * LENGTH).inputs[0].type.multiArrayType.shape) == [1, 1]
    with pytest.raises(ConversionError, match="does not fit"):
        convert_onnx(model, "mlpackage", kv_cache=LENGTH, input_shapes={"input_ids": (1, 4)})


def test_group_query_attention():
    cache, angles = "float[B,1,P,16]", np.arange(TABLE)[:, None] * np.linspace(0.1, 1, 8)
    text = f"""g (int64[B,S] text, int64[B,T] seen, {cache} a0, {cache} b0)
        => ({cache} c0, {cache} d0, float[B,S,V] y) {{
        x = Gather(words, text)  k = MatMul(x, wk)  v = MatMul(x, wv)
        counts = ReduceSum<keepdims=0>(seen, one)  last = Sub(counts, one)  lengths = Cast<to=6>(last)
        width = Shape<start=1>(seen)  number = Squeeze(width)  total = Cast<to=6>(number)
        z, c0, d0 = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1, local_window_size=3>(
            x, k, v, a0, b0, lengths, total, cos, sin)
        y = MatMul(z, head) }}"""
    weights = {"words": W(VOCABULARY, 32), "wk": W(32, 16) / 4, "wv": W(16, 32).T / 4, "head": W(32, VOCABULARY) / 4}
    model = parse(text, one=[1], cos=np.cos(angles).tolist(), sin=np.sin(angles).tolist(), **weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    empty = np.zeros((1, 1, 0, 16))
    expected = run(model, {"text": [TOKENS], "seen": np.ones((1, LENGTH)), "a0": empty, "b0": empty})[-1][0]
    got = target_logits(Converted(model, "mlpackage", kv_cache=LENGTH).back, TOKENS, CALLS)
    np.testing.assert_allclose(got, expected, atol=0.01)


@pytest.mark.parametrize(
    ("mask", "positions"),
    [
        ("none", "input"),
        ("none", "slice of a table"),
        ("slice of a table", "angles"),
        ("distance from the end", "angles"),
    ],
)
def test_a_cache_past_a_table_is_refused_with_the_length_that_fits(mask, positions):
    model = decoder(mask, positions, layers=1)
    with pytest.raises(ConversionError, match=f"position table.*pass --kv-cache {TABLE} or less"):
        convert_onnx(model, "mlpackage", kv_cache=TABLE + 1)
    assert convert_onnx(model, "mlpackage", kv_cache=TABLE).min_ios == 18


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"input_shapes": {"input_ids": (2, 1)}}, "holds one sequence"),
        ({"input_shapes": {"input_ids": (1, "1:17")}}, "cannot have 17 tokens: the cache holds 16"),
        ({"dims": {"P": 7}}, "sets the length of 'a0'"),
        ({"input_shapes": {"nothing": (1,)}}, "no input 'nothing'"),
        ({"min_ios": 17}, "needs iOS 18"),
        ({"labels": ["a"]}, "cannot be combined"),
        ({"outputs": ["result"]}, "inputs with new entries"),
        ({"outputs": ["result", "c0", "d0", "weights0"]}, "'weights0' grows with the cache"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ConversionError, match=words):
        convert_onnx(decoder(layers=1), "mlpackage", kv_cache=LENGTH, **options)


def test_an_operator_that_would_read_the_filler_is_refused():
    model = decoder(layers=1)
    next(node for node in model.graph.node if node.op_type == "Softmax").op_type = "Hardmax"
    with pytest.raises(ConversionError, match="Hardmax over the cached tokens is not supported"):
        convert_onnx(model, "mlpackage", kv_cache=LENGTH)


def saved(model, path):
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("shapes", [None, ONE_TOKEN, {"input_ids": [(1, 1), (1, 4)]}])
def test_verify_generates(tmp_path, shapes):
    source = saved(decoder("window", has_encoder=True), tmp_path / "m.onnx")
    done = convert_file(
        source, tmp_path / "m.mlpackage", kv_cache=LENGTH, input_shapes=shapes, dims={"E": 5}, verify=True
    )
    assert done.verification.status == "passed"
    assert f"filled {LENGTH} of the cache's {LENGTH}" in done.verification.notes[-1]


def test_verify_holds_compressed_weights_to_what_they_do_to_the_source(tmp_path):
    source, target = saved(decoder(), tmp_path / "m.onnx"), tmp_path / "m.mlpackage"
    assert convert_file(source, target, kv_cache=LENGTH, quantize="int8", verify=True).verification.status == "passed"
    assert verify_model(saved(decoder("window"), source), target).status == "different"


def test_verify_sees_a_difference_that_only_later_tokens_show(tmp_path):
    convert_file(saved(decoder("window"), tmp_path / "other.onnx"), target := tmp_path / "m.mlpackage", kv_cache=LENGTH)
    found = verify_model(saved(decoder(), tmp_path / "m.onnx"), target, data={"text": np.array([[3]])})
    assert found.status == "different"
    assert "the logits first differ in the call at position 3" in found.notes


def test_on_a_mac_the_calls_share_one_state(tmp_path, monkeypatch):
    model = decoder(layers=1)

    def compute(input_ids, position, state):
        state["tokens"] = [*state.get("tokens", [])[: position.item()], *input_ids[0]]
        return {"logits": source_logits(model, state["tokens"])[np.newaxis, -input_ids.size :]}

    source = saved(model, tmp_path / "m.onnx")
    convert_file(source, target := tmp_path / "m.mlpackage", kv_cache=8)
    on_a_mac(monkeypatch, compute)
    found = verify_model(source, target)
    assert (found.status, found.target_engine) == ("passed", "Core ML")
    on_a_mac(monkeypatch, newest_version=8)
    found = verify_model(source, target)
    assert (found.status, found.target_engine) == ("passed", "read-back")


def test_verify_feeds_a_source_without_a_causal_mask_a_token_at_a_time(tmp_path):
    source = saved(decoder("none"), tmp_path / "m.onnx")
    found = convert_file(source, tmp_path / "m.mlpackage", kv_cache=LENGTH, verify=True).verification
    assert found.status == "passed"
    assert "fed a token at a time" in found.notes[0]
