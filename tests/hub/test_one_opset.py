"""A builder call means one thing for every target, in its current form or in that of opset 18."""

import onnx
import pytest
from support.checkpoints import Checkpoint
from support.onnx_cases import W, parse
from support.running import assert_same, run
from support.targets import CORE_ML, Converted

from convert import convert_onnx

FEEDS = {"x": W(1, 4, 5, 2), "grid": W(1, 3, 3, 2)}
# A call, and a node that means the same at some opset.
CALLS = {
    "g.Gelu(x)": (20, "y = Gelu(x)"),
    "g.GridSample(x, grid, mode='linear')": (18, "y = GridSample(x, grid)"),
    "g.GridSample(x, grid, mode='bilinear')": (18, "y = GridSample(x, grid)"),
    "g.GridSample(x, grid, mode='bicubic')": (20, 'y = GridSample<mode="cubic">(x, grid)'),
    "g.DFT(x)": (18, "y = DFT(x)"),
    "g.DFT(x, axis=2)": (18, "y = DFT<axis=2>(x)"),
    "g.DFT(x, None, -2)": (20, "y = DFT(x)"),
    "x * g.HammingWindow(2)": (18, "w = HammingWindow(two) y = Mul(x, w)"),
    "g.GroupNormalization(x, [2.0, 3.0], [2.0, 3.0], num_groups=2)": (
        21,
        "y = GroupNormalization<num_groups=2>(x, s, s)",
    ),
    "g.RMSNormalization(x, [1.0, 2.0])": (23, "y = RMSNormalization(x, pair)"),
}


def model(nodes, opset=18):
    text = f"g (float[1,4,5,2] x, float[1,3,3,2] grid) => (float[A,B,C,D] y) {{ {nodes} }}"
    return parse(text, opset, two=2, s=[2.0, 2.0, 3.0, 3.0], pair=[1.0, 2.0])


@pytest.mark.parametrize("to", [*CORE_ML, "mxnet", 13, 18, 20, 23])
@pytest.mark.parametrize("call", CALLS)
def test_a_call(call, to, tmp_path):
    (plugin := tmp_path / "op.py").write_text(
        f"import registry\n@registry.decompose('local::Op')\ndef f(g, x, grid): return {call}"
    )
    source = model("y = local.Op(x, grid)")
    if to == "mxnet":
        got = Checkpoint(source, plugins=[plugin]).run(FEEDS)
    elif isinstance(to, int):
        written = convert_onnx(source, "onnx", plugins=[plugin], opset=to).whole()
        onnx.checker.check_model(written, full_check=True)
        assert written.opset_import[0].version == to
        got = run(written, FEEDS)
    else:
        got = run(Converted(source, to, plugins=[plugin]).back, FEEDS)
    assert_same(got, run(model(*CALLS[call][::-1]), FEEDS))
