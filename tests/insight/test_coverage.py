"""Random inputs take the paths that a model has, and a note names those that they miss."""

import pytest
from support.onnx_cases import parse
from support.verifying import normal, save, verdict, with_ml

from convert import convert_file, verify_model

BRANCHES = """g (float[2048] x, {kind} c) => (y) {{
    {condition} [fork] y = If(taken) <
        then_branch = a () => (float[2048] p) {{ p = {rare}(x) }},
        else_branch = b () => (float[2048] q) {{ q = Neg(x) }}
    >
}}"""


@pytest.mark.parametrize(
    ("kind", "condition", "limit"),
    [
        ("bool", "taken = Not(c)", 0),
        ("int64", "taken = Equal(c, limit)", 8000),
        ("float", "m = ReduceMean<keepdims=0>(x) n = Add(m, c) taken = Greater(n, limit)", 15.0),
        ("float", "m = Abs(x) n = ReduceMax<keepdims=0>(m) taken = Less(n, limit)", 0.1),
    ],
)
def test_the_rare_branch_is_tried(kind, condition, limit, tmp_path):
    right, wrong = (
        parse(BRANCHES.format(kind=kind, condition=condition, rare=op), limit=limit) for op in ("Relu", "Cos")
    )
    assert verdict(right, wrong, tmp_path, "onnx").status == "different"
    assert verdict(right, right, tmp_path, "onnx").notes == ()


def test_a_branch_that_was_not_reached_is_named(tmp_path):
    model = parse(BRANCHES.format(kind="float", condition="taken = Greater(c, limit)", rare="Relu"), limit=1e9)
    assert "the then branch of 'fork'" in verdict(model, model, tmp_path, "onnx").notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "y = ai.onnx.ml.Imputer<imputed_value_floats=[{}.0], replaced_value_float=-999.0>(x)",
        "m = IsNaN(x) f = Constant<value_float={}.0>() y = Where(m, f, x)",
        """y = ai.onnx.ml.TreeEnsembleRegressor<
            nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_modes=["BRANCH_LEQ","LEAF","LEAF"],
            nodes_featureids=[1,0,0], nodes_values=[1.5,0.0,0.0], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0],
            nodes_missing_value_tracks_true=[{},0,0], target_treeids=[0,0], target_nodeids=[1,2], target_ids=[0,0],
            target_weights=[3.0,4.0], n_targets=1
        >(x)""",
    ],
    ids=["a marker", "NaN", "in a tree"],
)
def test_missing_values_are_tried(text, tmp_path):
    right, wrong = (with_ml(f"g (float[1,3] x) => (y) {{ {text.format(number)} }}") for number in (1, 0))
    assert verdict(right, wrong, tmp_path, "onnx").status == "different"


def categories(count, wrong=None):
    names = ", ".join(f'"town {number}"' for number in range(count))
    numbers = [-5 if number == wrong else number for number in range(count)]
    other = -2 if wrong == "other" else -1
    return with_ml(f"""g (string[1,1] x) => (int64[1,1] y) {{
        y = ai.onnx.ml.LabelEncoder<keys_strings=[{names}], values_int64s={numbers}, default_int64={other}>(x)
    }}""")


@pytest.mark.parametrize("wrong", [0, 57, 119, "other"])
def test_every_category_is_tried(wrong, tmp_path):
    assert verdict(categories(120), categories(120, wrong), tmp_path, "onnx").status == "different"


def test_categories_that_were_not_reached_are_counted(tmp_path):
    found = verdict(categories(3), categories(3), tmp_path, "onnx", asked={"data": {"x": [["town 1"]]}})
    assert found.notes == ("no sample has 2 of the 3 categories of 'x', such as 'town 0', 'town 2'",)


def test_the_end_of_a_clip_is_reached(tmp_path):
    right, wrong = (parse("g (float[2048] x) => (y) { y = Clip(x, a, b) }", a=0.0, b=top) for top in (6.0, 60.0))
    assert verdict(right, wrong, tmp_path).status == "different"


def test_a_decoder_gets_sizes_that_fit(tmp_path):
    text = """g (float[B,S,4] x, float[B,P,4] past, float[B,T] mask) => (y) {
        keys = Concat<axis=1>(past, x) m = Unsqueeze(mask, last) y = Mul(keys, m)
    }"""
    source = save(text, tmp_path / "in.onnx", last=[2])
    found = convert_file(source, tmp_path / "out.mlpackage", verify=True).verification
    assert found
    assert all(shapes["mask"][1] == shapes["past"][1] + shapes["x"][1] for shapes in found.input_shapes)
    assert all(len({shapes[name] for shapes in found.input_shapes}) > 1 for name in ("x", "past"))


def test_the_node_that_first_makes_a_nan(tmp_path):
    text = "g (float[4,8] x) => (y) {{ a = {}(x) [root] b = Sqrt(a) y = MatMul(b, m) }}"
    right, wrong = (parse(text.format(op), m=normal(8, 8)) for op in ("Abs", "Neg"))
    nan = verdict(right, wrong, tmp_path).first_nan
    assert (nan.side, nan.node, nan.operator) == ("target", "root", "Sqrt")
    nan = verify_model(tmp_path / "other.onnx", tmp_path / "out.mlmodel", data=normal(4, 8)).first_nan
    assert (nan.side, nan.node) == ("source", "root")


def test_advice_is_tried_before_it_is_given(tmp_path):
    text = """g (float[4,8] x) => (y) {
        a = MatMul(x, m) b = Tanh(a) c = Add(b, far) d = Sin(x) e = Add(c, d) y = Sub(e, far)
    }"""
    source = save(text, tmp_path / "in.onnx", m=normal(8, 8), far=normal(8) + 3000)
    found = convert_file(source, tmp_path / "out.mlpackage", verify=True).verification
    assert found.status == "different"
    assert convert_file(source, tmp_path / "out.mlpackage", verify=True, **vars(found.mending)).verification
