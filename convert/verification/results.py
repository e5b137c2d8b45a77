"""What a verification finds."""

from collections.abc import Mapping
from dataclasses import dataclass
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
    """The first tensor that is too large for float16. Keeping the nodes of `keep_float32` in float32 mends all such."""

    tensor: str
    node: str
    largest: float
    keep_float32: tuple[str, ...]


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

    def __bool__(self) -> bool:
        return self.status == "passed"
