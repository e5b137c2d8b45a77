from collections.abc import Sequence

from registry import UnknownShape, onnx_to_nn
from translators.builders.coreml.common_limits import ENDLESS_TRIP_COUNT
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Body, Value


def _assign_all(g: NeuralNetworkBuilder, variables: Sequence[Value], results: Sequence[Value]) -> None:
    """Assigns each result to its variable. One that is itself a variable is copied before any is overwritten."""
    changes = [(variable, g.blob(result)) for variable, result in zip(variables, results, strict=True)]
    if any(variable.rank != blob.rank for variable, blob in changes) and not any(x.guessed for x in results):
        raise UnknownShape("the rank of a result depends on the path taken, and a Core ML blob has one rank")
    changes = [
        (variable, g.affine(blob) if blob in variables else blob) for variable, blob in changes if blob is not variable
    ]
    for variable, blob in changes:
        g.assign(variable, blob)


@onnx_to_nn("If")
def if_(g: NeuralNetworkBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    outputs: list[Value] = []

    def arm(body: Body) -> None:
        results = body()
        if not outputs:  # the first arm makes the variables that both write
            outputs.extend(g.variable(g.blob(result).rank) for result in results)
        _assign_all(g, outputs, results)

    arms = {"ifBranch": g.network(lambda: arm(then_branch)), "elseBranch": g.network(lambda: arm(else_branch))}
    g.write("branch", [condition], [], arms)
    return outputs


@onnx_to_nn("Loop")
def loop(
    g: NeuralNetworkBuilder, trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Body
) -> list[Value]:
    inputs = []
    most_iterations = 0  # to the layer, this means no limit
    first_condition: Value | float = 1.0 if condition is None else condition
    if trips is not None and trips.const is None:
        inputs = [trips]
    elif trips is not None and trips.const is not None:
        count = int(trips.const.item())
        if count <= 0:
            first_condition = 0.0
        elif count < ENDLESS_TRIP_COUNT:
            most_iterations = count

    starts = [g.blob(x) for x in (0.0, first_condition, *initial)]
    variables = [g.variable(x.rank) for x in starts]
    _assign_all(g, variables, starts)
    iteration, going, *carried = variables
    conditions = [starts[1]]

    def step() -> None:
        go_on, *results = body(iteration, going, *carried)
        conditions.append(go_on)
        _assign_all(g, variables, [g.add(iteration, alpha=1.0), g.reshapeLike(go_on, going, rank=going.rank), *results])

    parameters = {"bodyNetwork": g.network(step), "maxLoopIterations": most_iterations}
    is_counted = bool(inputs) or most_iterations > 0
    always_true = all(x.const is not None and x.const.all() for x in conditions)
    if not (is_counted and always_true):
        test = g.subgraph(lambda: [g.notEqual(going, alpha=0.0)])
        parameters |= {"conditionNetwork": test, "conditionVar": test.outputs[0]}
    g.write("loop", inputs, [], parameters)
    return carried
