"""The geometry of the plot of error along the graph, on a logarithmic scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from convert.verification.report.rows import Row

WIDTH, HEIGHT = 1000, 280
LEFT, RIGHT, TOP, BOTTOM = 58, 985, 14, 240
_LOWEST = -9  # a power of ten, on which an exact tensor lies
_HIGHEST = 2  # on which an infinite error lies


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    row: Row


@dataclass(frozen=True)
class Plot:
    points: list[Point]
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, int]]


def plot_errors(rows: Sequence[Row]) -> Plot | None:
    powers = {row.number: power for row in rows if (power := _power(row)) is not None}
    if not powers:
        return None
    finite = [power for power in powers.values() if math.isfinite(power)]
    low = max(_LOWEST, math.floor(min([*finite, -4])) - 1)
    headroom = 1 if math.inf in powers.values() else 0
    high = min(_HIGHEST, math.ceil(max([*finite, low + 3])) + headroom)
    last = max(powers)

    def x(number: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (number - 0.5) / last, 1)

    def y(power: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (min(max(power, low), high) - low) / (high - low), 1)

    step = next(step for size in range(9) for step in (10**size, 2 * 10**size, 5 * 10**size) if last / step <= 10)
    return Plot(
        [Point(x(row.number), y(powers[row.number]), row) for row in rows if row.number in powers],
        [(y(power), f"≤ 1e{power}" if power == low else f"1e{power}") for power in range(low, high + 1)],
        [(x(number), number) for number in range(step, last + 1, step)],
    )


def _power(row: Row) -> float | None:
    if row.result is None:
        return None
    error = row.result.max_rel_error
    if error is None:
        return -math.inf if row.result.passed else math.inf
    return math.log10(error) if error else -math.inf
