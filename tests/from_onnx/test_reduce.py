from itertools import product

import numpy as np
from support.onnx_cases import X, case, given, table

POSITIVE = X("N", 3, 4, low=0.5, high=1.5)
KINDS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
TIES = given([[1.0, 3, 3, 0, 0], [2, 2, 2, 2, 2]])

test_reductions = table(
    *(
        case(f"Reduce{kind}", POSITIVE, axes, keepdims=keep)
        for kind, (axes, keep) in product(KINDS, (([0, -1], 0), ([1], 1), (None, 0)))
    ),
    *(case(f"Reduce{kind}", POSITIVE, opset=11, axes=[1]) for kind in KINDS),
    *(case(f"Reduce{kind}", X(2, 3), noop_with_empty_axes=1, judge="reference") for kind in ("Sum", "L1", "SumSquare")),
    case("ReduceMean", given([[1, 2], [-1, -2]], np.int32), [1]),
    case("ReduceMax", given([[True, False], [False, False]]), [1], opset=20),
    case("ReduceLogSumExp", given([1000.0, 1000.0])),
)

test_order = table(
    *(
        case(op, TIES, axis=1, keepdims=keep, select_last_index=last)
        for op, keep, last in product(("ArgMax", "ArgMin"), (0, 1), (0, 1))
    ),
    case("ArgMax", X("W"), keepdims=0),
    *(
        case("TopK", X("N", 6), k, outputs=2, largest=largest, layer="topK")
        for k, largest in (([2], 1), (given([3]), 0))
    ),
    case("TopK", X(6, "N"), opset=9, k=2, axis=0, outputs=2),
)

test_running_totals = table(
    *(
        case("CumSum", X("N", "W"), axis, exclusive=e, reverse=r)
        for axis, e, r in product((-1, given(0)), (0, 1), (0, 1))
    ),
    *(
        case("CumProd", X("N", 5), 1, opset=26, exclusive=e, reverse=r, judge="reference")
        for e, r in product((0, 1), (0, 1))
    ),
    case("LogCumSumExp", X("N", "S", low=-200, high=200), opset=29, axis=1, judge="reference"),
)
