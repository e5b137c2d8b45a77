"""Each way forward is followed, as it is printed."""

import re
import shlex

import onnx
import pytest
from click.testing import CliRunner
from support.onnx_cases import W, parse
from support.sized import decoder

from convert import ConversionError, convert_onnx
from convert.commands.conversion import conversion

SWITCH = (
    "y = If<then_branch = t () => (a) { a = Relu(x) }, else_branch = e () => (b) { b = ReduceSum<keepdims=0>(x) }>(c)"
)
SELECTED = "m = Greater(x, zero) c = Compress(x, m) y = Squeeze(c)"


def with_odd_squeeze(model):
    model.graph.node.add(op_type="Squeeze", input=[model.graph.output[0].name], output=["y"])
    model.graph.output[0].name = "y"
    return model


@pytest.mark.parametrize("target", ["out.mlmodel", "out.mlpackage"])
@pytest.mark.parametrize(
    ("model", "flag"),
    [
        (parse("g (float[N,1] x) => (y) { y = Squeeze(x) }"), "--input-shape"),
        (parse('g (float[N,1] "it\'s; a=b") => (y) { y = Squeeze("it\'s; a=b") }'), "--input-shape"),
        (parse("g (float[1,1,S] x) => (y) { c = Conv(x, w) y = Squeeze(c) }", w=W(2, 1, 100)), "--input-shape"),
        (with_odd_squeeze(decoder(layers=8)), "--dim"),
        (parse(f"g (float[2,3] x, bool c) => (y) {{ {SWITCH} }}"), "--constant"),
        (parse("g (float[4,4] x, int64[1] a) => (y) { y = ReduceSum<keepdims=0>(x, a) }"), "--constant"),
        (parse("g (float[N,3] x) => (y) { r = Relu(x) y = local.Odd(r) }"), "--outputs"),
        (parse(f"g (float[N] x) => (y) {{ {SELECTED} }}", zero=0.0), "--outputs"),
    ],
)
def test_following_it_converts_the_model(model, flag, target, tmp_path):
    onnx.save(model, source := tmp_path / "in.onnx")
    paths = [str(source), str(tmp_path / target)]
    refused = CliRunner().invoke(conversion, paths)
    (advice,) = set(re.findall(r"as with (.*)", refused.stderr))
    assert (refused.exit_code, advice.split()[0]) == (1, flag)
    assert CliRunner().invoke(conversion, [*paths, *shlex.split(advice)]).exit_code == 0


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage", "mxnet", "onnx"])
@pytest.mark.parametrize("size", ["N", 4])
def test_pinning_is_not_advised_for_a_size_that_depends_on_data(size, to):
    with pytest.raises(ConversionError) as caught:
        convert_onnx(parse(f"g (float[{size}] x) => (y) {{ {SELECTED} }}", zero=0.0), to)
    assert "--input-shape" not in str(caught.value)


def test_no_cut_is_advised_where_nothing_would_be_left():
    with pytest.raises(ConversionError, match=r"\(--plugin\)$"):
        convert_onnx(parse("g (float[3] x) => (y) { y = local.Odd(x) }"))


def test_many_refused_nodes_are_counted_and_long_names_cut():
    nodes = " ".join(f"x{i + 1} = local.Odd(x{i})" for i in range(500))
    model = parse(f"g (float[3] x0) => (x500) {{ {nodes} }}")
    with pytest.raises(ConversionError, match="'x5' and 495 more") as caught:
        convert_onnx(model)
    assert len(caught.value.refusals) == 500
    model.graph.node[0].name = "n" * 5000
    with pytest.raises(ConversionError) as caught:
        convert_onnx(model)
    assert max(map(len, str(caught.value).splitlines())) < 1000
