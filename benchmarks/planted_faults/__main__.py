"""Plant faults in ONNX networks, convert them, and verify each against the sound network. Prints a Markdown table."""

import argparse
import math
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.planted_faults.networks import Network
from benchmarks.planted_faults.trials import PRECISIONS, Outcome, Trials
from convert import ConversionWarning

_LEAST_NAMED_SHARE = 0.95  # in float32


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.planted_faults", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--faults", type=int, default=500, help="for each precision (%(default)s)")
    parser.add_argument("--precision", action="append", choices=PRECISIONS, help="only this one; may be repeated")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def _measure(networks: list[Network], precision: str, count: int, seed: int) -> tuple[list[Outcome], int]:
    """Also returns how many of the sound conversions did not pass."""
    outcomes, alarms, random = list[Outcome](), 0, np.random.default_rng(seed)
    for done, network in enumerate(networks):
        share = math.ceil((count - len(outcomes)) / (len(networks) - done))  # a small network may lack its share
        with tempfile.TemporaryDirectory() as folder:
            trials = Trials(network, precision, Path(folder))
            if trials.sound_status != "passed":
                alarms += 1
            print(f"{precision}, {network.name}: the sound conversion is {trials.sound_status}", file=sys.stderr)
            for outcome in (*trials.in_interface(), *trials.in_graph(max(share, 1), random)):
                is_misnamed = precision == "float32" and outcome.node and outcome.node not in outcome.named
                if outcome.status != "different" or is_misnamed:
                    print(f"  {outcome}", file=sys.stderr)
                outcomes.append(outcome)
    return outcomes, alarms


def main() -> int:
    arguments, status = _arguments(), 0
    warnings.simplefilter("ignore", ConversionWarning)
    networks = [Network(path) for path in arguments.models]
    print("| Precision | Faults | Different | Unverified | Passed | Node named | Named first | Sound, not passed |")
    print("|---" * 8 + "|", flush=True)
    for precision in arguments.precision or PRECISIONS:
        outcomes, alarms = _measure(networks, precision, arguments.faults, arguments.seed)
        counts, in_nodes = Counter(x.status for x in outcomes), [x for x in outcomes if x.node]
        named = sum(x.node in x.named for x in in_nodes) / len(in_nodes)
        first = sum(x.node in x.named[:1] for x in in_nodes) / len(in_nodes)
        statuses = " | ".join(str(counts[name]) for name in ("different", "unverified", "passed"))
        print(f"| {precision} | {len(outcomes)} | {statuses} | {named:.1%} | {first:.1%} | {alarms} |", flush=True)
        print(f"{precision}: {dict(Counter(x.kind for x in outcomes))}", file=sys.stderr)
        if counts["passed"] or alarms or (precision == "float32" and named < _LEAST_NAMED_SHARE):
            status = 1
    return status


sys.exit(main())
