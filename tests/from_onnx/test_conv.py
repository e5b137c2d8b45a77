from itertools import product

from support.onnx_cases import W, X, case, table

IMAGE, VOLUME = X("N", 4, "H", "W"), X("N", 4, "D", "H", "W")
PADDINGS = ("SAME_UPPER", "SAME_LOWER", "VALID")

test_conv = table(
    case("Conv", IMAGE, W(6, 4, 3, 2), W(6), pads=[0, 1, 2, 3], strides=[2, 1], layer="convolution"),
    case("Conv", IMAGE, W(6, 2, 3, 3), group=2, dilations=[2, 3], layer="convolution"),
    case("Conv", X("N", 4, "W"), W(4, 1, 3), W(4), group=4, pads=[2, 0], strides=[2], layer="convolution"),
    case(
        "Conv",
        VOLUME,
        W(2, 2, 2, 3, 1),
        W(2),
        group=2,
        pads=[0, 1, 2, 3, 0, 1],
        dilations=[2, 1, 1],
        layer="convolution3d",
    ),
    *(
        case("Conv", IMAGE, W(3, 4, 2, 3), auto_pad=pad, strides=s)
        for pad, s in product(PADDINGS, ([1, 1], [2, 3], [4, 4]))
    ),
    *(case("Conv", VOLUME, W(3, 4, 2, 3, 2), auto_pad=pad, strides=[1, 2, 3]) for pad in PADDINGS),
    case("Conv", IMAGE, W(3, 4, 2, 3), auto_pad="SAME_UPPER", dilations=[3, 2], judge="reference"),
)

test_conv_with_weights_as_inputs = table(
    case("Conv", IMAGE, X(6, 4, 3, 2), layer="convolution"),
    case("Conv", IMAGE, X(6, 2, 3, 2), group=2, layer="batchedMatmul"),
    case("Conv", IMAGE, X(6, 4, 3, 2), X(6), auto_pad="SAME_LOWER"),
    case("Conv", IMAGE, X(6, 2, 3, 2), W(6), group=2, dilations=[2, 2], strides=[1, 2], pads=[1, 0, 0, 1]),
    case("Conv", VOLUME, X(2, 4, 2, 2, 1)),
    case(
        "ConvTranspose", IMAGE, X(4, 3, 3, 2), X(6), group=2, strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 2]
    ),
    case("ConvTranspose", IMAGE, W(4, 3, 3, 2), X(3), dilations=[2, 1]),
)

test_conv_transpose = table(
    case("ConvTranspose", IMAGE, W(4, 3, 3, 2), W(6), group=2, strides=[2, 3], pads=[1, 0, 1, 0], layer="convolution"),
    case(
        "ConvTranspose",
        IMAGE,
        W(4, 3, 3, 3),
        W(3),
        strides=[2, 2],
        pads=[1, 1, 1, 1],
        output_padding=[1, 1],
        layer="convolution",
    ),
    case("ConvTranspose", IMAGE, W(4, 3, 2, 2), W(3), strides=[3, 3], output_padding=[2, 1]),
    case("ConvTranspose", IMAGE, W(4, 3, 3, 2), dilations=[2, 3], pads=[0, 1, 2, 0]),
    case("ConvTranspose", X("N", 4, "W"), W(4, 2, 4), W(2), strides=[2], pads=[1, 1]),
    case(
        "ConvTranspose",
        VOLUME,
        W(4, 3, 2, 3, 2),
        W(6),
        group=2,
        strides=[2, 1, 2],
        pads=[0, 1, 0, 1, 1, 0],
        layer="convolution3d",
    ),
    *(
        case("ConvTranspose", IMAGE, W(4, 3, 3, 4), auto_pad=pad, strides=s)
        for pad, s in product(PADDINGS, ([1, 1], [2, 3]))
    ),
    *(
        case("ConvTranspose", X("N", 4, 5, 5), W(4, 3, 3, 3), W(3), strides=[2, 2], output_shape=shape, auto_pad=pad)
        for shape, pad in product(([10, 8], [11, 12]), ("NOTSET", "SAME_UPPER"))
    ),
)

test_sampling = table(
    *(
        case(
            "GridSample",
            X("N", 2, "H", "W"),
            X("N", 3, 4, 2, low=-1.6, high=1.6),
            opset=20,
            mode=m,
            padding_mode=p,
            align_corners=a,
        )
        for m, p, a in product(("linear", "nearest", "cubic"), ("zeros", "border", "reflection"), (0, 1))
    ),
    case("GridSample", X("N", 2, "H", "W"), X("N", 3, 4, 2, low=-1, high=1), opset=16, mode="bilinear"),
    case(
        "DeformConv",
        X(2, 4, 5, 5),
        W(6, 2, 2, 2),
        X(2, 16, 3, 5),
        W(6),
        X(2, 8, 3, 5),
        opset=19,
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 0, 1],
        judge="reference",
    ),
    case("Col2Im", X("N", 12, 12), [5, 6], [2, 3], strides=[2, 1], pads=[1, 0, 0, 0]),
)
