from itertools import product

import numpy as np
from support.nn_cases import case, table
from support.onnx_cases import X, given

POSITIVE, ANY = X("N", 3, 2, 4, low=0.5, high=1.5), X("N", 6, "W")
REDUCTIONS = {
    "Sum": np.sum,
    "Mean": np.mean,
    "Prod": np.prod,
    "Max": np.max,
    "Min": np.min,
    "L1": lambda x, **how: abs(x).sum(**how),
    "L2": lambda x, **how: (x**2).sum(**how) ** 0.5,
    "SumSquare": lambda x, **how: (x**2).sum(**how),
    "LogSum": lambda x, **how: np.log(x.sum(**how)),
    "LogSumExp": lambda x, **how: np.log(np.exp(x).sum(**how)),
}
OLD_MODES = {name.upper(): REDUCTIONS[name] for name in ("Sum", "Prod", "Max", "Min", "L1", "L2", "SumSquare")}
OLD_MODES |= {"AVG": np.mean, "LOGSUM": lambda x, **how: np.log(x + 0.25).sum(**how)}
OLD_AXES = {"CHW": (1, 2, 3), "HW": (2, 3), "C": 1, "H": 2, "W": 3}

test_reductions = table(
    *(
        case(f"reduce{name}", [POSITIVE], lambda x, f=f: f(x, axis=(0, 3), keepdims=True), axes=[0, -1], keepDims=True)
        for name, f in REDUCTIONS.items()
    ),
    *(case(f"reduce{name}", [POSITIVE], f, axes=[1], reduceAll=True) for name, f in REDUCTIONS.items()),
    *(
        case(
            "reduce",
            [POSITIVE],
            lambda x, m=mode, a=axis: OLD_MODES[m](x, axis=OLD_AXES[a], keepdims=True),
            mode=mode,
            axis=axis,
            epsilon=0.25,
        )
        for mode, axis in [*product(OLD_MODES, ["HW"]), *product(["SUM"], OLD_AXES)]
    ),
    case("reduce", [POSITIVE], lambda x: x.argmax(1, keepdims=True), mode="ARGMAX", axis="C"),
)

test_order = table(
    case("argMax", [ANY], lambda x: x.argmax(-1, keepdims=True), axis=-1),
    case("argMin", [ANY], lambda x: x.argmin(1), axis=1, removeDim=True),
    case("argMax", [X("W")], np.argmax, removeDim=True),
    case("argSort", [ANY], lambda x: np.argsort(-x, 2), axis=2, descending=True),
    case("topK", [ANY], lambda x: [-np.sort(-x, 1)[:, :2], np.argsort(-x, 1)[:, :2]], outputs=2, axis=1, K=2),
    case(
        "topK",
        [ANY, given([3])],
        lambda x, _: [np.sort(x, 1)[:, :3], np.argsort(x, 1)[:, :3]],
        outputs=2,
        axis=1,
        useBottomK=True,
    ),
    case("cumSum", [given([4, 6, 7])], lambda _: [13, 7, 0], excludeFinalSum=True, reverse=True),
    case("cumSum", [ANY, given([-1])], lambda x, _: x.cumsum(-1)),
)
