"""Long runs: `python -m random_graphs FIRST LAST [TARGET ...]`, from the folder tests/."""

import argparse
import gc
import json
import re
import sys
import time
from collections import Counter, defaultdict

import onnx

from random_graphs.runs import FAULTS, TARGETS, try_seed


def _reason(refusal):
    """Without what differs from graph to graph."""
    lines = refusal.splitlines()
    return re.sub(r"'[^']*'|\[[^\]]*\]|\b\d+\b", "_", " ".join(line.strip() for line in lines[1:3] or lines))[:170]


def _show(outcome):
    model = outcome.sample.model
    if isinstance(model, onnx.ModelProto):
        print(onnx.printer.to_text(model))
    elif model:
        print(*json.loads(model[0])["nodes"], {name: x.shape for name, x in model[1].items()}, sep="\n")
        print(outcome.sample.options)
    print(*({name: x.tolist() if x.size < 9 else x.shape for name, x in f.items()} for f in outcome.sample.feeds))
    print(outcome.kind, outcome.detail)


def main():
    parser = argparse.ArgumentParser(prog="python -m random_graphs", description="Convert and compare random graphs.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed; if it is the first, the graph is shown")
    parser.add_argument("targets", nargs="*", metavar="target", help=f"any of {', '.join(TARGETS)}; the default is all")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"unknown target {unknown.pop()!r}")
    gc.set_threshold(50_000)  # the graphs are full of cycles, and short-lived
    counts, notes, seconds, examples = defaultdict(Counter), defaultdict(Counter), Counter(), {}
    for seed in range(arguments.first, arguments.last + 1):
        for target in arguments.targets or TARGETS:
            start = time.process_time()
            outcome = try_seed(target, seed)
            seconds[target] += time.process_time() - start
            counts[target][outcome.kind] += 1
            if arguments.first == arguments.last:
                _show(outcome)
            elif outcome.kind in FAULTS:
                line = outcome.detail.splitlines()[-1 if outcome.kind == "crashed" else 0][:200]
                print(seed, target, outcome.kind, ",".join(outcome.sample.operators), line, flush=True)
            elif outcome.detail:
                notes[target][note := f"{outcome.kind}: {_reason(outcome.detail)}"] += 1
                examples.setdefault((target, note), seed)
            if outcome.kind == "passed" and outcome.sample.by_specification:
                notes[target][note := "passed: judged by the specification"] += 1
                examples.setdefault((target, note), seed)
    for target, kinds in counts.items():
        print(f"== {target}: {', '.join(f'{n} {kind}' for kind, n in kinds.most_common())}; {seconds[target]:.0f} s")
        for note, count in notes[target].most_common():
            print(f"{count:7}  {note} (seed {examples[target, note]})")
    return any(kinds[fault] for kinds in counts.values() for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
