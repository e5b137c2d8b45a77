"""Sampling grids, as the comments on SamplingMode and UpsampleLayerParams define them."""

import numpy as np
from support.nn_cases import case, table
from support.onnx_cases import X, given

IMAGE = X("N", 2, "H", "W")
METHODS = {
    "STRICT_ALIGN_ENDPOINTS_MODE": lambda size, n: np.linspace(0, size - 1, n),
    "ALIGN_ENDPOINTS_MODE": lambda size, n: np.linspace(0, size - 1, n) if n > 1 else np.array([(size - 1) / 2]),
    "UPSAMPLE_MODE": lambda size, n: np.minimum(size - 1, np.linspace(0, size - size / n, n)),
    "ROI_ALIGN_MODE": lambda size, n: np.minimum(size - 1, (np.arange(n) + 0.5) * max(1, size - 1) / n),
}
GRIDS = {
    "DEFAULT": METHODS["UPSAMPLE_MODE"],
    "ALIGN_CORNERS_TRUE": METHODS["STRICT_ALIGN_ENDPOINTS_MODE"],
    "ALIGN_CORNERS_FALSE": lambda size, n: (np.arange(n) + 0.5) * size / n - 0.5,
}


def sample(x, rows, columns):
    for axis, points in ((-2, rows), (-1, columns)):
        x = np.apply_along_axis(lambda line, points=points: np.interp(points, range(len(line)), line), axis, x)
    return x


def resized(x, grid, height, width):
    return sample(x, grid(x.shape[-2], int(height)), grid(x.shape[-1], int(width)))


test_resizing = table(
    case("upsample", [IMAGE], lambda x: x.repeat(2, -2).repeat(3, -1), scalingFactor=[2, 3]),
    *(
        case(
            "upsample",
            [IMAGE],
            lambda x, g=grid: resized(x, g, x.shape[2] * 2, x.shape[3] * 3),
            scalingFactor=[2, 3],
            mode="BILINEAR",
            linearUpsampleMode=name,
        )
        for name, grid in GRIDS.items()
    ),
    *(
        case(
            "upsample",
            [IMAGE],
            lambda x, n=name: resized(x, GRIDS[n], x.shape[2] * 0.75, x.shape[3] * 1.5),
            fractionalScalingFactor=[0.75, 1.5],
            mode="BILINEAR",
            linearUpsampleMode=name,
        )
        for name in list(GRIDS)[1:]
    ),
    *(
        case(
            "resizeBilinear",
            [IMAGE],
            lambda x, g=grid, s=size: resized(x, g, *s),
            targetSize=size,
            mode={"samplingMethod": name},
        )
        for name, grid in METHODS.items()
        for size in ([5, 14], [1, 3])
    ),
)

IMAGES = X(1, 2, 3, 9, "W")
BOX = {  # rows 1 to 5 and columns 2 to 7
    "CORNERS_HEIGHT_FIRST": [1, 2, 5, 7],
    "CORNERS_WIDTH_FIRST": [2, 1, 7, 5],
    "CENTER_SIZE_HEIGHT_FIRST": [3, 4.5, 4, 5],
    "CENTER_SIZE_WIDTH_FIRST": [4.5, 3, 5, 4],
}


def boxes(*rows):
    return given(np.array(rows, np.float32)[:, None, :, None, None])


def cut(x, grid=GRIDS["ALIGN_CORNERS_TRUE"]):
    return sample(x, 1 + grid(5, 3), 2 + grid(6, 4))


test_crop_resize = table(
    *(
        case(
            "cropResize",
            [IMAGES, boxes(box, box)],
            lambda x, _: cut(x).repeat(2, 0),
            targetSize=[3, 4],
            spatialScale=1,
            boxIndicesMode={"boxMode": name},
        )
        for name, box in BOX.items()
    ),
    *(
        case(
            "cropResize",
            [IMAGES, boxes([1, 2, 4, 10, 14])],
            lambda x, _, g=grid: cut(x[:, 1:], g),
            targetSize=[3, 4],
            spatialScale=0.5,
            mode={"samplingMethod": name},
        )
        for name, grid in METHODS.items()
    ),
    case(
        "cropResize",
        [X(1, 1, 3, 9, 11), boxes([1 / 8, 0.2, 5 / 8, 0.7])],
        lambda x, _: cut(x),
        targetSize=[3, 4],
        spatialScale=1,
        normalizedCoordinates=True,
    ),
)
