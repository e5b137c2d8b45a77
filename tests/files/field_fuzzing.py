"""Valid models with damaged fields. Each must convert or raise ConversionError, and meet no fault of a translator.

cd tests && python -m files.field_fuzzing 0 9999 [FOLDER ...]
"""

import argparse
import gc
import multiprocessing
import random
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from files.valid_models import NAMES, damaged_copy, drawn_models, models_in
from support.faults import faults_recorded

from convert import ConversionError, convert_file, inspect_model

ACCEPTED = {"converted", "refused"}
_MEMORY, _SECONDS = 2 << 30, 20  # of one trial; the time is the processor's
_INSPECTED_ONE_IN = 8


def by_format(paths):
    groups = defaultdict(list)
    for path in paths:
        groups[path.suffix].append(path)
    return [groups[suffix] for suffix in sorted(groups)]


def trial(groups, seed, folder):
    """Damages a model, and converts or inspects it. Each format is as likely as any other."""
    rng = random.Random(seed)
    source = damaged_copy(rng.choice(rng.choice(groups)), folder, rng)
    if rng.randrange(_INSPECTED_ONE_IN):
        (folder / "target").mkdir()
        convert_file(source, folder / "target" / rng.choice(NAMES))
    else:
        inspect_model(source)


def outcome(groups, seed):
    """Returns "converted", "refused", or what went wrong."""
    with warnings.catch_warnings(), faults_recorded() as faults, tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        try:
            trial(groups, seed, Path(folder))
            result = "converted"
        except ConversionError as error:
            result = str(error) if "a fault of model-convert" in str(error) else "refused"
        except Exception as error:  # noqa: BLE001 (it is the outcome)
            result = _described(error)
    return faults[0] if faults else result


def _described(error):
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if "site-packages" not in frame.filename), frames[-1])
    return f"at {frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}"


class _TooSlow(BaseException):
    """Not an Exception, so that nothing takes it for a fault and goes on."""


def _work(groups, seeds, results):
    import resource

    def give_up(*_):
        raise _TooSlow

    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    signal.signal(signal.SIGPROF, give_up)
    gc.set_threshold(50_000)
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, _SECONDS)
        signal.alarm(30 * _SECONDS)  # ends a call into C that never returns
        try:
            results.send(outcome(groups, seed))
        except _TooSlow as error:
            results.send(_described(error))


def outcomes(groups, seeds):
    """From a process of their own, which is started anew if a trial ends it."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(seeds):
        received, sent = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(groups, seeds[done:], sent), daemon=True)
        worker.start()
        sent.close()
        try:
            while done < len(seeds):
                yield seeds[done], received.recv()
                done += 1
        except EOFError:
            worker.join()
            yield seeds[done], f"the process died with status {worker.exitcode}"
            done += 1


def main():
    parser = argparse.ArgumentParser(prog="python -m files.field_fuzzing", description="Damage models' fields.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed; if it is the first, the damaged model is kept")
    parser.add_argument("folders", nargs="*", help="with valid models; the default is to draw 300 graphs")
    arguments, counts = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as drawn, warnings.catch_warnings(action="ignore"):
        found = [path for folder in arguments.folders for path in models_in(folder)]
        groups = by_format(found if arguments.folders else drawn_models(Path(drawn), 300))
        if arguments.first == arguments.last:
            print(kept := tempfile.mkdtemp())
            trial(groups, arguments.first, Path(kept))
            return 0
        for seed, result in outcomes(groups, range(arguments.first, arguments.last + 1)):
            counts[result if result in ACCEPTED else "failed"] += 1
            if result not in ACCEPTED:
                print(seed, " ".join(result.split())[:300], flush=True)
    print(dict(counts))
    return counts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
