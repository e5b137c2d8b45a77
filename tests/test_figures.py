"""The README repeats some figures. They must be those of the pages that give their method."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README, CONFORMANCE, PERFORMANCE = (
    (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/conformance.md", "docs/performance.md")
)
TARGETS = ("mlpackage", "mlmodel", "onnx", "mxnet")  # the README's columns


def cells(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


def table_under(heading):
    lines = PERFORMANCE.partition(f"{heading}\n")[2].splitlines()
    start = lines.index(next(line for line in lines if line.startswith("|")))
    return [cells(line) for line in lines[start + 2 : lines.index("", start)]]


def test_the_conformance_figures():
    scored = {}
    for suite, flags, figure in re.findall(r"^\| `([\w-]+)([^`]*)` \| (\d+ of \d+)", CONFORMANCE, re.MULTILINE):
        target = re.search(r"--to (\w+)", flags)
        if "--pin" not in flags:
            scored[suite, target[1] if target else "onnx"] = figure
    quoted = {}
    for row in map(cells, README.splitlines()):
        if suite := re.search(r"\(`([\w-]+)`\)$", row[0]):
            quoted |= {(suite[1], target): figure for target, figure in zip(TARGETS, row[1:], strict=True) if figure}
    assert len(quoted) > 20
    assert quoted == {key: scored[key] for key in quoted}


def test_the_speed_beside_the_peer():
    rows = [row for row in table_under("## Beside other converters") if row[1]]
    speedups = [float(row[4]) for row in rows]
    assert f"{min(speedups):.0f} to {max(speedups):.0f} times as fast as onnx2coreml" in " ".join(README.split())
    most_memory = max(float(row[5]) for row in rows)
    assert f"in {most_memory:.0%} of its memory or less" in " ".join(README.split())


def test_the_memory_for_a_large_model():
    limit = int(re.search(r"and back in under (\d+) MB", " ".join(README.split()))[1])
    peaks = [int(re.search(r"(\d+) MB", row[1])[1]) for row in table_under("## Scale")]
    assert limit - 100 <= max(peaks) < limit
