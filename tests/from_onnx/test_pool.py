from itertools import product

import numpy as np
from support.onnx_cases import X, case, parse, table
from support.running import assert_same, run, to_onnx, to_spec

IMAGE, VOLUME = X("N", 2, "H", "W"), X("N", 2, "D", "H", "W")
WINDOWS = [
    {"kernel_shape": [3, 2], "strides": [2, 2]},
    {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [0, 2, 1, 0]},
    {"kernel_shape": [2, 1], "strides": [4, 3]},
    {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]},
]
SAME = [
    {"kernel_shape": [2, 3], "strides": s, "auto_pad": p}
    for s, p in product(([1, 1], [2, 2]), ("SAME_UPPER", "SAME_LOWER"))
]
WINDOW_3D = {"kernel_shape": [2, 3, 3], "strides": [2, 2, 3], "pads": [0, 1, 1, 1, 1, 0]}

test_max_pool = table(
    *(
        case("MaxPool", IMAGE, opset=22, ceil_mode=up, layer="pooling", **window)
        for window, up in product(WINDOWS, (0, 1))
    ),
    *(case("MaxPool", IMAGE, layer="pooling", **window) for window in SAME),
    *(case("MaxPool", VOLUME, opset=22, ceil_mode=up, layer="pooling3d", **WINDOW_3D) for up in (0, 1)),
    case("MaxPool", VOLUME, kernel_shape=[2, 2, 3], strides=[2, 1, 2], auto_pad="SAME_LOWER"),
    case("MaxPool", X("N", 2, "W"), kernel_shape=[3], strides=[2], pads=[1, 0], layer="pooling"),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], dilations=[3, 2], strides=[2, 1], pads=[1, 1, 0, 1], ceil_mode=1),
    case("MaxPool", X("N", 2, "H", "W", dtype=np.int8, low=-100, high=-1), kernel_shape=[2, 2], pads=[1, 1, 1, 1]),
    *(case("MaxPool", IMAGE, outputs=2, storage_order=order, **WINDOWS[2]) for order in (0, 1)),
    case("MaxPool", X("N", 2, "H", "W", dtype=np.uint8, low=0, high=3), outputs=2, **WINDOWS[1]),
)

test_average_pool = table(
    *(
        case("AveragePool", IMAGE, opset=22, ceil_mode=up, count_include_pad=count, layer="pooling", **window)
        for window, up, count in product(WINDOWS, (0, 1), (0, 1))
    ),
    *(case("AveragePool", IMAGE, count_include_pad=count, **window) for window, count in product(SAME, (0, 1))),
    *(
        case("AveragePool", VOLUME, opset=22, ceil_mode=up, count_include_pad=c, **WINDOW_3D)
        for up, c in product((0, 1), (0, 1))
    ),
    case("AveragePool", IMAGE, opset=19, kernel_shape=[2, 2], dilations=[2, 3], pads=[1, 1, 1, 1]),
)

test_other_pools = table(
    *(case("LpPool", IMAGE, p=p, **window) for p, window in product((1, 2, 3), WINDOWS[:3])),
    case("GlobalAveragePool", IMAGE, layer="pooling"),
    case("GlobalMaxPool", IMAGE, layer="pooling"),
    case("GlobalAveragePool", VOLUME),
    case("GlobalMaxPool", X("N", 2, "W")),
    case("GlobalLpPool", IMAGE, p=3),
    *(
        case(
            "RoiAlign",
            X(2, 2, "H", "W"),
            [[0.5, 1, 6, 7.5], [-2.0, 3, 4, 14], [2, 2, 2.2, 2.1]],
            [1, 0, 1],
            opset=opset,
            mode=mode,
            output_height=2,
            output_width=3,
            sampling_ratio=2,
            spatial_scale=0.8,
        )
        for opset, mode in product((10, 16), ("avg", "max"))
    ),
)


def test_a_dilated_window_counts_its_overhang():
    """As in ONNX's own tests; onnxruntime divides the last window by 2."""
    model = parse(
        "g (float[1,1,6] x) => (y) { y = AveragePool<kernel_shape=[3], strides=[2], dilations=[2], ceil_mode=1,"
        " count_include_pad=1>(x) }",
        opset=19,
    )
    assert_same(run(to_onnx(to_spec(model)), {"x": [[[1, 2, 3, 4, 5, 6]]]}), [[[[(1 + 3 + 5) / 3, (3 + 5) / 3]]]])
