"""Where MXNet's operators differ from ONNX's without saying so."""

import numpy as np
import pytest
from onnx import TensorProto
from support.checkpoints import Checkpoint
from support.onnx_cases import case, given
from support.running import run

BIG = np.array([2**53 + 1, -(2**53) - 3, 2**24 + 1, -7], np.int64)
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, -2.5, 0.5, 1.5], np.float32)
TIES = np.tile(np.array([[1, 3, 3, 2]], np.float32), (2, 30))
TABLE = np.arange(24, dtype=np.float32).reshape(6, 4)
ENDS = np.array([-128, -1, 0, 100, 127], np.int8)


@pytest.mark.parametrize(
    "row",
    [
        *(case(op, given(BIG), np.int64(other)) for op in ("Add", "Div", "Mod", "Equal") for other in (-3, 2**53 + 1)),
        *(case(op, given(BIG)) for op in ("Abs", "Neg", "Sign", "ArgMax", "BitwiseNot")),
        case("Clip", given(BIG), np.int64(-(2**24) - 1), np.int64(2**24 + 3)),
        case("CumSum", given(BIG), 0, exclusive=1),
        case("Pad", given(BIG), [1, 2], np.int64(2**62 + 1)),
        case("Pow", given([3, -5, 4097], np.int64), [17, 11, 2]),
        case("MatMul", given([[4097, 3]], np.int32), np.array([[4099], [1]], np.int32)),
        case("BitwiseXor", given(BIG), BIG[::-1].copy()),
        case("BitShift", given([2**31 + 5, 77], np.uint32), np.uint32([1, 31]), direction="LEFT"),
        case("BitShift", given([2**62 + 5, 2**40], np.uint64), np.uint64([1, 37]), direction="RIGHT"),
        *(case(op, given(ENDS), ENDS[::-1].copy()) for op in ("Add", "Sub", "Mul")),
        *(case("Cast", given(BIG), to=to) for to in (TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT32)),
        case("Cast", given(SPECIAL), to=TensorProto.BOOL),
        case("Cast", given([1.0004883, 2049, 2051, 65520, 1e-7]), to=TensorProto.FLOAT16),
        *(case(op, given(SPECIAL)) for op in ("Round", "Sign", "IsNaN", "IsInf")),
        *(case(op, given(SPECIAL), np.float32(other)) for op in ("Max", "Min", "Less") for other in (1, np.inf)),
        case("Mod", given([5.5, -5.5, 5.5, 1]), given([-2.0, 2, 0, np.inf]), fmod=1),
        case("Where", given([True] * 3 + [False] * 4), np.float32(1), given(SPECIAL)),
        case("ReduceSum", given([[1, np.inf, 1], [-np.inf, 1, 2]]), [1]),
        case("ReduceLogSumExp", given([[1000.0, -np.inf], [-np.inf, -np.inf]]), [1]),
        *(case("TopK", given(TIES), [k], largest=largest, outputs=2) for k in (6, 70) for largest in (0, 1)),
        case("ArgMax", given(TIES), axis=1),
        case("Gather", TABLE, given([[-1, -6, 2]])),
        case("Gather", given(TABLE), given([-1, 0]), axis=1),
        *(case("Unique", given(TIES[:, :9].T), sorted=s, axis=0, outputs=4) for s in (0, 1)),
        case("Mul", given(np.array([0.1, 1e300])), np.array(1 / 3)),
    ],
)
def test_the_result_is_exactly_onnxruntimes(row):
    model, inputs, *_ = row
    feeds = {name: x.fixed for name, x in inputs.items()}
    for got, expected in zip(Checkpoint(model).run(feeds), run(model, feeds), strict=True):
        np.testing.assert_array_equal(got, expected)
