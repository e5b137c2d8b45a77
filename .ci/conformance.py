"""Score the suites that docs/conformance.md lists, and fail if one falls below its figure there.

python .ci/conformance.py ../shared/conformance/score.py
"""

import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIGURES = Path(__file__).parents[1] / "docs" / "conformance.md"
ROW = re.compile(r"^\| `(?P<arguments>[^`]+)` \| (?P<passed>\d+) of \d+ ", re.MULTILINE)


def holds(scorer: str, arguments: str, floor: int) -> bool:
    done = subprocess.run(
        [sys.executable, scorer, *shlex.split(arguments)], capture_output=True, text=True, check=False
    )
    closing = re.search(r"^.* -> .*; (\d+) passed.*$", done.stdout, re.MULTILINE)
    faults = set(re.findall(r"^(?:crashed|invalid|wrong) +([^:]+):", done.stdout, re.MULTILINE))
    if closing and int(closing[1]) >= floor and not faults:
        print(f"{closing[0]}  [{arguments}]")
        return True
    print(f"{done.stdout}{done.stderr}FAILED: {arguments} needs {floor} passed, and none crashed, invalid or wrong")
    return False


def main() -> int:
    rows = ROW.findall(FIGURES.read_text(encoding="utf-8"))
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda row: holds(sys.argv[1], row[0], int(row[1])), rows))
    return int(not rows or not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
