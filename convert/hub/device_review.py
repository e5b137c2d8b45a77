"""What published reports suggest about a model on Apple's devices."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceRisk:
    """An op in a form that devices were seen to get wrong. `id` names the form, and `source` links the report."""

    id: str
    operator: str
    node: str
    observed: str
    way_out: str
    confidence: str
    source: str
    is_mendable: bool  # by converting the model again


@dataclass(frozen=True)
class Departure:
    """The ops of one type that leave the Neural Engine for one reason. `share` is theirs of all the work, from 0 to 1.

    `reason` is "float32", "rank", "size", "dynamic shape" or "op".
    """

    reason: str
    operator: str
    explanation: str
    share: float
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class NeuralEngineEstimate:
    """`share` of the work, from 0 to 1, can stay on the Neural Engine. It is done by `ops_staying` of the `ops`."""

    share: float
    ops: int
    ops_staying: int
    leaving: tuple[Departure, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class DeviceReview:
    """The estimate is None for a model without a network or a program."""

    risks: tuple[DeviceRisk, ...]
    neural_engine: NeuralEngineEstimate | None
