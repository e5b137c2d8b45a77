"""Score the suites that docs/conformance.md lists, and fail if one falls below its figure there.

python .ci/conformance.py ../shared/conformance/score.py
"""

import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIGURES = Path(__file__).parents[1] / "docs" / "conformance.md"
ROW = re.compile(r"^\| `(?P<arguments>[^`]+)` \| (?P<passed>\d+) of \d+ [^|]*\|(?P<rest>.*)", re.MULTILINE)


def holds(scorer: str, row: re.Match[str]) -> bool:
    """A case that the row names may have any outcome: the page says why."""
    arguments, floor, start = row["arguments"], int(row["passed"]), time.monotonic()
    done = subprocess.run(
        [sys.executable, scorer, *shlex.split(arguments)], capture_output=True, text=True, check=False
    )
    closing = re.search(r"^.* -> .*; (\d+) passed.*$", done.stdout, re.MULTILINE)
    faults = set(re.findall(r"^(?:crashed|invalid|wrong) +([^:]+):", done.stdout, re.MULTILINE))
    faults -= set(re.findall(r"`([^`]+)`", row["rest"]))
    if closing and int(closing[1]) >= floor and not faults:
        print(f"{closing[0]}  [{arguments}; {time.monotonic() - start:.0f} s]", flush=True)
        return True
    print(f"{done.stdout}{done.stderr}FAILED: {arguments} needs {floor} passed, and none crashed, invalid or wrong")
    return False


def main() -> int:
    rows = list(ROW.finditer(FIGURES.read_text(encoding="utf-8")))
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda row: holds(sys.argv[1], row), rows))
    return int(not rows or not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
