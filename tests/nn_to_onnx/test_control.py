import numpy as np
import pytest
from support.nn_cases import layer, network
from support.running import assert_same, run, to_onnx

from convert import ConversionError, ConversionWarning


def update(name, alpha=1, beta=0):
    """name = alpha * name + beta"""
    return [
        layer("activation", name, f"{name}_next", linear={"alpha": alpha, "beta": beta}),
        layer("copy", f"{name}_next", name),
    ]


def branch(condition, then, otherwise=()):
    return layer("branch", condition, "", ifBranch={"layers": then}, elseBranch={"layers": list(otherwise)})


def zero(name):
    return layer("fillStatic", "", name, targetShape=[1])


def results(spec, *inputs):
    model = to_onnx(spec)
    return [[y.tolist() for y in run(model, {"x": [x]})] for x in inputs]


def test_a_branch_overwrites_or_makes_blobs():
    arms = [[layer("add", "x", "y", alpha=1), *update("z", beta=5)], [layer("add", "x", "y", alpha=-1)]]
    spec = network({"x": [1]}, "y z", zero("z"), branch("x", *arms))
    assert results(spec, 0, 1e-7, -2) == [[[-1], [0]], [[pytest.approx(-1)], [0]], [[-1], [5]]]


@pytest.mark.parametrize(("inputs", "limit", "expected"), [("", 3, [8, 32, 0]), ("x", 9, [2, 64, 0])])
def test_a_counted_loop(inputs, limit, expected):
    loop = layer("loop", inputs, "", maxLoopIterations=limit, bodyNetwork={"layers": update("y", 2)})
    assert results(network({"x": [1]}, "y", layer("copy", "x", "y"), loop), 1, 4, 0) == [[[y]] for y in expected]


@pytest.mark.parametrize(("limit", "expected"), [(0, [16, 12, 50]), (2, [4, 12, 50])])
def test_a_while_loop_tests_before_each_iteration(limit, expected):
    test = {"conditionVar": "small", "conditionNetwork": {"layers": [layer("lessThan", "y", "small", alpha=10)]}}
    loop = layer("loop", "", "", maxLoopIterations=limit, bodyNetwork={"layers": update("y", 2)}, **test)
    spec = network({"x": [1]}, "y small", layer("copy", "x", "y"), loop)
    assert results(spec, 1, 3, 50) == [[[y], [y < 10]] for y in expected]


def test_break_and_continue_skip_the_rest_of_their_own_loop():
    inner = layer(
        "loop",
        "",
        "",
        maxLoopIterations=9,
        bodyNetwork={"layers": [*update("total", beta=100), layer("loopBreak", "", "")]},
    )
    body = [
        *update("i", beta=1),
        layer("equal", "i", "is_two", alpha=2),
        branch("is_two", [layer("loopContinue", "", "")]),
        layer("greaterThan", "i x", "done"),
        branch("done", [branch("done", [layer("loopBreak", "", "")]), *update("total", 0)]),
        inner,
        layer("add", "total i", "sum"),
        layer("copy", "sum", "total"),
    ]
    loop = layer("loop", "", "", maxLoopIterations=6, bodyNetwork={"layers": body})
    spec = network({"x": [1]}, "i total sum", zero("i"), zero("total"), loop)
    assert results(spec, 4, 99) == [[[5], [308], [308]], [[6], [519], [519]]]


def test_a_blob_may_grow_in_a_loop():
    body = [layer("concatND", "y x", "longer"), layer("copy", "longer", "y")]
    spec = network({"x": [1]}, "y", layer("copy", "x", "y"), layer("loop", "x", "", bodyNetwork={"layers": body}))
    assert results(spec, 0, 2) == [[[0]], [[2, 2, 2]]]


def test_a_blob_that_is_read_before_its_loop_writes_it_is_refused():
    loop = layer("loop", "x", "", bodyNetwork={"layers": update("y", 2)})
    with pytest.raises(ConversionError, match="reads 'y' before a loop has written it"):
        to_onnx(network({"x": [1]}, "y", loop))


def test_a_jump_outside_a_loop_is_refused():
    with pytest.raises(ConversionError, match="not inside a loop"):
        to_onnx(network({"x": [1]}, "y", layer("loopBreak", "", ""), layer("copy", "x", "y")))


@pytest.mark.parametrize(
    ("kind", "parameters", "mean", "deviation"),
    [
        ("Normal", {"mean": 3, "stdDev": 2}, 3, 2),
        ("Uniform", {"minVal": 1, "maxVal": 7}, 4, 3**0.5),
        ("Bernoulli", {"prob": 0.2}, 0.2, 0.4),
    ],
)
@pytest.mark.parametrize("form", ["Like", "Static", "Dynamic"])
def test_random_layers_have_their_distribution(kind, parameters, mean, deviation, form):
    shape, x = [200, 300], np.zeros((200, 300)) if form == "Like" else np.array([200, 300])
    random = layer(
        f"random{kind}{form}",
        "x" * (form != "Static"),
        "y",
        seed=4,
        **parameters,
        **({"outputShape": shape} if form == "Static" else {}),
    )
    with pytest.warns(ConversionWarning, match="random numbers"):
        (y,) = run(to_onnx(network({"x": x.shape}, "y", random)), {"x": x})
    assert list(y.shape) == shape
    assert_same([np.array([y.mean(), y.std()])], [[mean, deviation]], atol=0.03)


@pytest.mark.parametrize("is_logits", [False, True])
def test_categorical_distribution(is_logits):
    chances = np.array([[[0.2, 0.5, 0.3]], [[0.9, 0.05, 0.05]]])
    spec = network(
        {"x": chances.shape},
        "y",
        layer("categoricalDistribution", "x", "y", seed=1, numSamples=20000, isLogits=is_logits),
    )
    (y,) = run(to_onnx(spec), {"x": np.log(chances) if is_logits else chances})
    assert_same([(y[..., None] == range(3)).mean(2)], [chances], atol=0.02)
