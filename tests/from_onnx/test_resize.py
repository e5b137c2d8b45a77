from itertools import product

from support.onnx_cases import X, case, given, table

IMAGE = X("N", 2, "H", "W")
GRIDS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
SCALES = ([1, 1, 2.0, 3], [1, 1, 0.5, 1.5], [1, 1, 0.7, 1.3])


def resize(scales=None, sizes=None, x=IMAGE, grid="half_pixel", **attributes):
    return case("Resize", x, None, scales, sizes, opset=19, coordinate_transformation_mode=grid, **attributes)


test_native = table(
    resize([1, 1, 2.0, 3], grid="asymmetric", nearest_mode="floor", layer="upsample"),
    resize([1, 1, 2.0, 3], layer="upsample"),
    *(resize([1, 1, 2.0, 4], mode="linear", grid=grid, layer="upsample") for grid in GRIDS),
    resize(sizes=[13, 5], axes=[2, 3], mode="linear", layer="upsample"),
    resize(sizes=[13, 5], axes=[2, 3], mode="linear", grid="align_corners", layer="resizeBilinear"),
    resize(sizes=[13, 5], axes=[2, 3], mode="linear", grid="asymmetric", layer="resizeBilinear"),
    resize([1, 1, 3.0], x=X("N", 2, "W"), mode="linear", layer="upsample"),
)

test_by_scale = table(
    *(resize(scales, grid=grid, nearest_mode=rounding) for scales, grid, rounding in product(SCALES, GRIDS, ROUNDINGS)),
    *(resize(scales, grid=grid, mode=mode) for scales, grid, mode in product(SCALES, GRIDS, ("linear", "cubic"))),
    resize(SCALES[2], mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    resize(SCALES[2], mode="linear", grid="half_pixel_symmetric"),
    *(resize([1, 1, 0.4, 0.6], mode=mode, antialias=1, judge="reference") for mode in ("linear", "cubic")),
    resize([1, 1, 2.0, 0.5, 2], x=X("N", 2, "D", "H", "W"), mode="linear"),
    resize([1, 2.0, 2, 1], x=X("N", "H", "W", 3)),
    resize(given([1, 1, 1.5, 2.0]), mode="linear"),
)

test_by_size = table(
    *(resize(sizes=[1, 7], axes=[2, 3], grid=grid, mode="linear") for grid in GRIDS),
    resize(sizes=given([7, 13]), axes=[2, 3], mode="linear"),
    *(resize(sizes=[7, 13], axes=[2, 3], keep_aspect_ratio_policy=policy) for policy in ("not_larger", "not_smaller")),
    case(
        "Resize",
        X(1, 2, "H", "W"),
        [0, 0, 0.2, 0.1, 1, 1, 1.3, 0.8],
        None,
        [1, 2, 5, 4],
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
    ),
)

test_old_versions = table(
    *(
        case("Upsample", IMAGE, opset=7, scales=scales, mode=mode)
        for scales, mode in product(SCALES[:1], ("nearest", "linear"))
    ),
    case("Upsample", IMAGE, [1, 1, 1.5, 2.0], opset=9),
    *(case("Resize", IMAGE, scales, opset=10, mode=mode) for scales, mode in product(SCALES, ("nearest", "linear"))),
    case(
        "Resize",
        IMAGE,
        [],
        SCALES[0],
        opset=11,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
    ),
)
