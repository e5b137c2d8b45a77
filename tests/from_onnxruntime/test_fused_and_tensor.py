import numpy as np
import pytest
from support.onnx_cases import W, X, case, given
from support.ort_cases import assert_follows, feeds_of, int32, ort, ort_table, standard
from support.running import assert_same, run

from convert import ConversionError

IMAGE, KERNEL = X("N", 4, "H", "W"), W(4, 2, 3, 3)
BOXES = given([[0.1, 0.2, 0.8, 0.9], [-0.2, 0.0, 1.0, 1.3], [0.9, 0.7, 0.2, 0.1]])

test_fused = ort_table(
    ort("FusedConv", IMAGE, KERNEL, W(4), IMAGE, group=2, pads=[1] * 4, activation="Relu"),
    *(
        ort("FusedConv", X(1, 2, 6, 6), KERNEL, strides=[2, 1], activation=name, activation_params=values)
        for name, values in (("Clip", [-0.5, 2.0]), ("LeakyRelu", [0.3]), ("HardSigmoid", [0.1, 0.4]))
    ),
    ort("FusedGemm", X("N", 4), W(3, 4), W(3), transB=1, alpha=0.5, beta=2.0, activation="Tanh"),
    ort("FusedGemm", X(4, 2), W(4, 3), transA=1, activation="Selu", activation_alpha=1.5, activation_gamma=0.9),
    ort("FusedGemm", X(2, 4), W(4, 3), activation="ScaledTanh", activation_alpha=1.5, activation_beta=0.3),
    ort("FusedMatMul", X("N", 4, 3), X("N", 5, 4), transA=1, transB=1, alpha=0.3),
    ort("FusedMatMul", X(3, 2, 6, 4), X(5, 2, 6, 4), transBatchA=1, transBatchB=1, transB=1),
    ort("TransposeMatMul", X(4), W(3, 4), transA=1, transB=1),
    *(ort("CDist", X("N", 4), W(5, 4), metric=metric) for metric in ("sqeuclidean", "euclidean")),
)

test_tensors = ort_table(
    ort("ExpandDims", X("N", 3), int32(-2)),
    ort("GatherND", X(3, 4, 2), int32([[0, 1], [2, 3]])),
    ort("Pad", X(2, 3), [[0, 1, 2, 0]], [1.5]),
    ort("Trilu", X("N", 3, 4), [1], upper=0),
    ort("UnfoldTensor", X("N", "H", 3), dim=1, size=3, step=2),
    ort("Inverse", given([[[0.0, 2, 1], [1, 0, 3], [4, 1, 0]], [[1, 2, 3], [2, 4, 7], [1, 0, 1]]])),
    ort("GridSample", X(1, 2, 4, 5), X(1, 3, 3, 2, low=-1.2, high=1.2), padding_mode="border", align_corners=1),
    ort("CropAndResize", X(2, 3, 6, 7), BOXES, int32([1, 0, 1]), int32([3, 4]), extrapolation_value=9.0),
    ort("CropAndResize", X(2, 3, 6, 7), BOXES, int32([1, 0, 1]), int32([1, 5]), mode="nearest"),
    ort("ConvTransposeWithDynamicPads", X(1, 4, 3, 3), KERNEL, [1, 0, 1, 0], W(2), strides=[2, 2]),
    ort("NhwcMaxPool", X(1, 5, 6, 3, dtype=np.uint8, low=0, high=255), kernel_shape=[2, 3], pads=[1, 0, 0, 1]),
    ort("MatMulInteger16", X(2, 3, dtype=np.int16, low=-300, high=300), W(3, 4, dtype=np.int16, low=-99, high=99)),
)


@pytest.mark.parametrize(
    "row", [ort("Range", given([2]), given([11]), [3]), ort("Unique", given([2.0, 1, 1, 3, 2]), outputs=3)]
)
def test_sizes_that_depend_on_data(row):
    feed = feeds_of(row)[0]
    assert_same(run(standard(row[0]), feed), run(row[0], feed))


@pytest.mark.parametrize(("op", "kernel"), [("NhwcFusedConv", KERNEL), ("NhwcConv", KERNEL.transpose(0, 2, 3, 1))])
def test_channels_last(op, kernel):
    plain = case("Conv", IMAGE, KERNEL, group=2).values[0][0]
    assert_follows(
        ort(op, X("N", "H", "W", 4), kernel, group=2),
        lambda x: [run(plain, {"in0": x.transpose(0, 3, 1, 2)})[0].transpose(0, 2, 3, 1)],
    )


def test_a_layout_for_one_processor_is_refused_with_the_cause():
    (row,) = case("ReorderInput", IMAGE, domain="com.microsoft.nchwc").values
    with pytest.raises(ConversionError, match="ORT_ENABLE_EXTENDED"):
        standard(row[0])
