"""The review of a Core ML file, or of a target that is not yet written."""

from convert.formats.coreml.contents import models_in
from convert.formats.coreml.device.neural_engine import estimate
from convert.formats.coreml.device.reading import stages_of
from convert.formats.coreml.device.risks import find_risks
from convert.formats.coreml.device.stage import Stage
from convert.formats.coreml.mil.writer import ProgramModel
from convert.formats.coreml.source import CoreMLSource
from convert.hub.device_review import DeviceReview, NeuralEngineEstimate
from convert.hub.model import Exported
from convert.hub.outline import size_on_disk


def review_file(source: CoreMLSource, function: str | None) -> DeviceReview:
    """The risks are those of every function, unless one is named. The estimate is that of the one that would run."""
    stages = list(stages_of(source, function))
    risks = dict.fromkeys(risk for stage in stages for risk in find_risks(stage))
    kinds = [model.WhichOneof("Type") or "" for model in models_in(source.spec)]
    has_others = sum(not kind.startswith("pipeline") for kind in kinds) > len(stages)
    running = stages[:1] if source.is_program else stages
    return DeviceReview(tuple(risks), estimate(running, size_on_disk(*source.files), has_others))


def estimate_target(exported: Exported) -> NeuralEngineEstimate | None:
    """Returns None unless the target is an ML Program, whose builder knows shapes. Ops are named as in the source."""
    if exported.imported is None or not isinstance(exported.model, ProgramModel):
        return None
    return estimate([Stage(exported.graph, True, exported.imported.inputs)], exported.model.byte_size())
