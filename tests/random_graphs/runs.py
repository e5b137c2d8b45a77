"""Seeds through targets, each to one outcome."""

import pickle
import traceback
import warnings
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from support import real_mxnet
from support.faults import faults_recorded

from convert import ConversionError
from random_graphs import judges
from random_graphs.draft import Draft
from random_graphs.motifs import MOTIFS
from random_graphs.passes import check_passes
from random_graphs.sample import Sample

_DRAW_IN_MXNET = """
import sys
sys.path[:0] = {{{tests!r}}} - set(sys.path)
from random_graphs.mxnet_draft import pickled_sample
results = [pickled_sample({seed})]
"""


@lru_cache(maxsize=1)
def _draw_onnx(seed):
    return Draft(seed).compose(MOTIFS)


@lru_cache(maxsize=1)
def _draw_mxnet(seed):
    try:
        (pickled,) = real_mxnet.run_code(_DRAW_IN_MXNET.format(tests=str(Path(__file__).parents[1]), seed=seed))
    except real_mxnet.MxnetError as error:
        if not str(error).startswith("MXNet died"):
            raise
        return Sample(None, [], [], [], skipped="MXNet dies on it")
    return pickle.loads(pickled.tobytes())


# Each target's generator and judge.
TARGETS = {
    "mlmodel": (_draw_onnx, partial(judges.to_core_ml, "mlmodel")),
    "mlpackage": (_draw_onnx, partial(judges.to_core_ml, "mlpackage")),
    "mxnet": (_draw_onnx, judges.to_mxnet),
    "passes": (_draw_onnx, check_passes),
    "mxnet-to-onnx": (_draw_mxnet, judges.from_mxnet_to_onnx),
    "mxnet-to-coreml": (_draw_mxnet, judges.from_mxnet_to_core_ml),
}
FAULTS = ("wrong", "invalid", "crashed")


@dataclass
class Outcome:
    kind: str  # passed, refused, skipped, or one of FAULTS
    detail: str
    sample: object


def try_seed(target, seed):
    with faults_recorded() as faults:
        outcome = _try_seed(target, seed)
    return Outcome("crashed", faults[0], outcome.sample) if faults else outcome


def _try_seed(target, seed):
    draw, judge = TARGETS[target]
    sample = draw(seed)
    if sample.skipped:
        return Outcome("skipped", sample.skipped, sample)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Outcome("passed", judge(sample, seed), sample)
    except ConversionError as error:
        return Outcome("refused", str(error), sample)
    except judges.Skipped as error:
        return Outcome("skipped", str(error), sample)
    except judges.Wrong as error:
        return Outcome("wrong", str(error), sample)
    except judges.Invalid as error:
        return Outcome("invalid", str(error), sample)
    except Exception:  # noqa: BLE001 (it is the outcome)
        return Outcome("crashed", traceback.format_exc(), sample)
