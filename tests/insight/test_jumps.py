"""Near ties, jumps and models that amplify one rounding pass when they are right, and only then."""

import numpy as np
import pytest
from support.onnx_cases import parse
from support.running import FIXTURES, run
from support.verifying import normal, save, verdict, with_ml

from convert import convert_file, verify_model

CONSTANTS = {"k": [50], "half": 0.5, "third": 0.3, "more": 0.35, "table": normal(512, 8), "zero": [0]}
# The end of a network, and a wrong one.
ENDINGS = {
    "floor": ("y = Floor(a)", "y = Round(a)"),
    "round": ("b = Round(a) y = Mul(b, third)", "b = Ceil(a) y = Mul(b, third)"),
    "sign": ("y = Sign(a)", "b = Sub(a, third) y = Sign(b)"),
    "mod": ("y = Mod<fmod=1>(a, third)", "y = Mod<fmod=1>(a, more)"),
    "cast": ("y = Cast<to=6>(a)", "b = Floor(a) y = Cast<to=6>(b)"),
    "threshold": ("b = Sigmoid(a) y = Greater(b, third)", "b = Sigmoid(a) y = Greater(b, more)"),
    "argmax": ("y = ArgMax<axis=1>(a)", "y = ArgMin<axis=1>(a)"),
    "rows": ("v, i = TopK(a, k) y = Gather(table, i)", "v, i = TopK<largest=0>(a, k) y = Gather(table, i)"),
}


def network(ending, scale=1):
    text = f"g (float[64,32] x) => (y) {{ [dense] a = MatMul(x, w) {ending} }}"
    return parse(text, w=normal(32, 512) * scale, **{name: x for name, x in CONSTANTS.items() if name in ending})


@pytest.mark.parametrize("name", ENDINGS)
def test_a_jump_after_float16(name, tmp_path):
    right, wrong = ENDINGS[name]
    assert verdict(network(right), network(right), tmp_path, "mlpackage")
    assert verdict(network(right), network(wrong), tmp_path, "mlpackage").status == "different"


@pytest.mark.parametrize("name", ["floor", "threshold"])
def test_a_fault_before_a_jump(name, tmp_path):
    found = verdict(network(ENDINGS[name][0]), network(ENDINGS[name][0], 1.1), tmp_path, "mlpackage")
    assert (found.status, found.divergence.node) == ("different", "dense")


@pytest.mark.parametrize("inner", ["a", "other"], ids=["with the same names", "with other names"])
def test_a_jump_after_float32(inner, tmp_path):
    text = "g (float[512,512] x) => (y) {{ p = {} {name} = Mul(p, k) y = Floor({name}) }}"
    source = parse(text.format("Div(x, d)", name="a"), d=3.0, k=1000.0)
    target = parse(text.format("Mul(x, d)", name=inner).replace("p", f"p_{inner}"), d=1 / 3, k=1000.0)
    found = verdict(source, target, tmp_path)
    assert (found.status, found.outputs[0].max_abs_error) == ("passed", 1)


def test_boxes_with_nearly_equal_scores(tmp_path):
    def model(overlap):
        text = """g (float[1,16] x) => (y) {
            a = MatMul(x, w) b = Sigmoid(a) scores = Unsqueeze(b, zero)
            kept = NonMaxSuppression(boxes, scores, most, overlap) rows = Gather<axis=1>(kept, last)
            y = Gather<axis=1>(boxes, rows)
        }"""
        corners = normal(1, 400, 2) * 8
        boxes = np.concatenate([corners, corners + 3], 2).round()
        return parse(text, w=normal(16, 400) / 16, boxes=boxes, most=[60], overlap=[overlap], zero=[0], last=2)

    assert verdict(model(0.4), model(0.4), tmp_path, "mlpackage")
    assert verdict(model(0.4), model(0.1), tmp_path, "mlpackage").status == "different"


def test_an_index_that_float16_cannot_hold_is_no_near_tie(tmp_path):
    text = "g ({}[256] x) => (y) {{ f = Cast<to=1>(x) a = Mul(f, k) b = Add(a, far) {} y = Cast<to=6>(c) }}"
    numbers = {"k": 100.0, "far": 20000.0, "step": 16.0}  # the step between float16 numbers of that size
    source = save(text.format("float", "c = Identity(b)"), tmp_path / "a.onnx", **numbers)
    rounding = "d = Div(b, step) e = Round(d) c = Mul(e, step)"
    target = save(text.format("float16", rounding), tmp_path / "b.onnx", **numbers)
    assert not verify_model(source, target)


def quantized(faulty=None):
    steps, weights = [], {"s": 0.06, "z": np.int8(0)}
    for i in range(16):
        kernel = normal(16, 16, 3, 3, seed=i)
        weights[f"k{i}"] = (kernel - kernel.mean((1, 2, 3), keepdims=True)) * (0.147 if i == faulty else 0.14)
        steps.append(
            f"q{i} = QuantizeLinear(r{i}, s, z) d{i} = DequantizeLinear(q{i}, s, z) "
            f"[conv{i}] c{i} = Conv<pads=[1,1,1,1]>(d{i}, k{i}) r{i + 1} = Relu(c{i})"
        )
    return parse(f"g (float[1,16,16,16] r0) => (r16) {{ {' '.join(steps)} }}", **weights)


def test_8_bit_activations_are_compared_stage_by_stage(tmp_path):
    found = verdict(quantized(), quantized(), tmp_path, "mlpackage")
    assert (found.status, found.outputs[0].snr_db < 35) == ("passed", True)
    found = verdict(quantized(), quantized(faulty=12), tmp_path, "mlpackage")
    assert (found.status, found.divergence.node) == ("different", "conv12")


def test_nothing_can_be_told_of_a_chaotic_source(tmp_path):
    def model(step, factor):
        steps = " ".join(f"a{i} = {step}(x{i}, k) x{i + 1} = Sin(a{i})" for i in range(30))
        return parse(f"g (float[1024] x0) => (x30) {{ {steps} }}", k=factor)

    found = verdict(model("Mul", 7.0), model("Div", 1 / 7), tmp_path)
    assert (found.status, "could not be told from rounding" in found.notes[-1]) == ("unverified", True)


def test_two_class_trees_are_compared_as_specified(tmp_path):
    found = convert_file(FIXTURES / "tree.onnx", tmp_path / "out.mlmodel", verify=True).verification
    assert (found.status, "as ONNX specifies" in found.notes[0]) == ("passed", True)

    def tree(labels):
        return with_ml(f"""g (float[N,1] x) => (string[N] label, float[N,2] odds) {{
            label, odds = ai.onnx.ml.TreeEnsembleClassifier<
                nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_modes=["BRANCH_LEQ","LEAF","LEAF"],
                nodes_featureids=[0,0,0], nodes_values=[1.5,0.0,0.0], nodes_truenodeids=[1,0,0],
                nodes_falsenodeids=[2,0,0], class_treeids=[0,0,0,0], class_nodeids=[1,1,2,2], class_ids=[0,1,0,1],
                class_weights=[0.9,0.1,0.2,0.8], classlabels_strings={labels}
            >(x)
        }}""")

    assert verdict(tree('["a","b"]'), tree('["b","a"]'), tmp_path).status == "different"


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "onnx"])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("n = RandomNormalLike<scale=0.5>(x)", "n = RandomNormalLike<scale=0.6>(x)"),
        ("n = RandomUniform<shape=[32,16]>()", "n = RandomNormal<shape=[32,16]>()"),
        ("a = RandomNormalLike(x) b = RandomNormalLike(x) n = Sub(a, b)", "a = RandomNormalLike(x) n = Sub(a, a)"),
        ("p = Sigmoid(x) n = Bernoulli(p)", "q = Neg(x) p = Sigmoid(q) n = Bernoulli(p)"),
    ],
)
def test_both_sides_get_the_same_noise(right, wrong, to, tmp_path):
    right, wrong = (parse(f"g (float[32,16] x) => (y) {{ {noise} y = Add(x, n) }}") for noise in (right, wrong))
    assert [verdict(right, other, tmp_path, to).status for other in (right, wrong)] == ["passed", "different"]


def test_saved_outputs_allow_for_a_threshold(tmp_path):
    model, x = network(ENDINGS["threshold"][0]), normal(64, 32)
    assert verdict(model, model, tmp_path, "mlpackage")
    found = verify_model(tmp_path / "source.onnx", tmp_path / "out.mlpackage", data=x, expect=run(model, {"x": x})[0])
    assert (found.status, found.outputs[0].max_abs_error) == ("passed", 1)


@pytest.mark.parametrize("zero", ["", ", z"])
def test_products_of_bytes_do_not_saturate(zero, tmp_path):
    weights = np.tile(np.int8([127, -128, 120, 5]), (64, 1))
    text = f"g (uint8[8,64] x) => (int32[8,4] y) {{ y = MatMulInteger(x, w, a{zero}) }}"
    source = save(text, tmp_path / "a.onnx", w=weights, a=np.uint8(0), z=np.int8(0))
    text = "g (uint8[8,64] x) => (int32[8,4] y) { a = Cast<to=6>(x) y = MatMul(a, w) }"
    assert verify_model(source, save(text, tmp_path / "b.onnx", w=weights.astype(np.int32)))
