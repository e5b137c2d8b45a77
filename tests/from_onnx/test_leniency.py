"""Forms that onnxruntime runs although ONNX's specification forbids them."""

import numpy as np
import onnx
import pytest
from support.onnx_cases import W, X, case, table
from support.ort_cases import feeds_of, standard
from support.running import assert_same, run

test_forms = table(
    case("STFT", X("N", 32), 4, W(8), 8, opset=17),
    case("CumSum", X("N", 4), [1]),
    case("Trilu", X("N", 4, 4), [1]),
    case("STFT", X("N", 32, 1), [[4]], W(8), opset=17),
    case("Expand", X(3, 1), [[2, 3, 4]]),
    case("Resize", X(1, 1, 2, 3), None, [[1.0, 1, 2, 2]]),
    case("Resize", X(1, 1, 2, 3), None, None, [[1], [1], [4], [5]]),
    case("GroupNormalization", X("N", 4, 3), W(1, 4), W(4, 1), opset=21, num_groups=2),
    case("Squeeze", X(1, 3, 1), [2, 2]),
    case("Conv", X(1, 2, 5), W(3, 2, 2), auto_pad=""),
    case("AveragePool", X(1, 2, 5), kernel_shape=[3], pads=[2, 2], auto_pad="VALID"),
)


def without_shapes(model):
    """onnxruntime's kernels take more than its check on loading does, which needs the ranks."""
    hidden = onnx.ModelProto.FromString(model.SerializeToString())
    for declared in hidden.graph.input:
        declared.type.tensor_type.ClearField("shape")
    return hidden


def with_empty(row, *names):
    for name in names:
        row.values[0][0].graph.node[0].attribute.add(name=name, type=onnx.AttributeProto.INTS)
    return row


@pytest.mark.parametrize(
    "row",
    [
        with_empty(case("Conv", X(1, 2, 5), X(3, 2, 2)), "pads", "strides"),
        with_empty(case("MaxPool", X(1, 2, 5), kernel_shape=[2]), "dilations", "pads"),
        case("Pad", X(2, 3), [[0, 1, 2, 0]]),
        case("Split", X(6), np.zeros(0, np.int64), outputs=2),
    ],
)
def test_forms_that_only_a_kernel_takes(row):
    feed = feeds_of(row)[0]
    assert_same(run(standard(row[0]), feed), run(without_shapes(row[0]), feed))
