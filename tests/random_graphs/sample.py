"""What a generator hands to the judges."""

from dataclasses import dataclass, field


@dataclass
class Sample:
    model: object  # a ModelProto, or an MXNet symbol's JSON and its weights
    feeds: list  # a dict of inputs for each size
    expected: list  # a list of outputs for each size
    operators: list
    by_specification: bool = False  # onnxruntime is wrong on one of its nodes
    options: dict = field(default_factory=dict)  # what the source does not say itself
    skipped: str = ""  # why the reference has no answer
