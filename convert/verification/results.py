"""What a verification finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["passed", "different", "unverified"]


@dataclass(frozen=True)
class Comparison:
    """One tensor of the target against the source's, over all the inputs that were tried.

    `max_rel_error` is `max_abs_error` as a share of the source's largest magnitude, and `snr_db` is infinite for equal
    tensors. `top1_agreement` is the share of rows with the same best class. A measure that does not apply is None.
    """

    name: str
    passed: bool
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    snr_db: float | None = None
    top1_agreement: float | None = None
    problem: str | None = None  # why it did not pass


@dataclass(frozen=True)
class NodeComparison:
    """The result of a source node. `merged` names the nodes just before it whose results the target lacks."""

    node: str
    operator: str
    tensor: Comparison
    merged: tuple[str, ...] = ()


@dataclass(frozen=True)
class Overflow:
    """The first tensor that is too large for float16.

    `keep_float32` names the nodes that hold such tensors. For a target that differs, it is empty unless keeping them
    in float32 was tried and mends it.
    """

    tensor: str
    node: str
    largest: float
    keep_float32: tuple[str, ...]


@dataclass(frozen=True)
class FirstNan:
    """The node that first makes the NaN in an output."""

    side: Literal["source", "target"]
    node: str
    operator: str


@dataclass(frozen=True)
class Mending:
    """Options with which the source was converted again, and passed."""

    keep_float32: tuple[str, ...] = ()
    precision: str | None = None


@dataclass(frozen=True)
class WorstSample:
    """`error` is the mean share by which the values of its worst output are off."""

    name: str
    output: str
    error: float
    is_within: bool


@dataclass(frozen=True)
class Agreement:
    """Over a test set. `within` counts the samples whose every value is within the tolerance before any widening."""

    samples: int
    within: int
    worst: tuple[WorstSample, ...]


@dataclass(frozen=True)
class Verification:
    """What `verify_model` found. It is true only if `status` is "passed".

    "unverified" means that no difference was found, by a check that proves too little; `notes` says why.
    `trace` compares the tensors inside the two models, and is made on a difference and for a report.
    """

    status: Status
    source_engine: str
    target_engine: str
    tolerance: str
    input_shapes: tuple[Mapping[str, tuple[int, ...]], ...] = ()  # of each sample
    outputs: tuple[Comparison, ...] = ()
    divergence: NodeComparison | None = None
    overflow: Overflow | None = None
    trace: tuple[NodeComparison, ...] = ()
    notes: tuple[str, ...] = ()
    first_nan: FirstNan | None = None
    mending: Mending | None = None
    agreement: Agreement | None = None  # where the data holds several samples
    functions: Mapping[str, Status] = field(default_factory=dict)  # of a package that has several

    def __bool__(self) -> bool:
        return self.status == "passed"
