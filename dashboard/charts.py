"""Charts of an estimate by round: their geometry, which a template draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from filtering.models import Round
from hellaswag.stats import CHANCE, Estimate

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 760, 250, 44, 700, 10, 212


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float
    high: float
    filled: bool
    title: str


@dataclass(frozen=True)
class Chart:
    title: str
    points: list[Point]
    levels: list[tuple[float, str]]  # grid lines
    ticks: list[tuple[float, int]]
    chance: float | None
    width: int = WIDTH
    height: int = HEIGHT
    left: int = LEFT
    right: int = RIGHT
    bottom: int = BOTTOM


def accuracy_chart(rounds: Sequence[Round]) -> Chart:
    points = [
        (r.number, accuracy, "transformer" in r.scores, f"{accuracy.items} items, by {name}")
        for r in rounds
        for name, accuracy in [r.headline]
    ]
    return _chart("Accuracy by round", points, CHANCE)


def agreement_chart(rounds: Sequence[Mapping[str, Any]], simulated: bool) -> Chart:
    points = [
        (r["round"], Estimate(r["value"], r["low"], r["high"], 0), True, f"{r['items']} showings")
        for r in rounds
    ]
    return _chart(f"{'Simulated v' if simulated else 'V'}alidation agreement by round", points)


def _chart(
    title: str, rounds: Sequence[tuple[int, Estimate, bool, str]], chance: float | None = None
) -> Chart:
    ceiling = max(5, math.ceil(10 * max(estimate.high for _, estimate, *_ in rounds)))
    last = rounds[-1][0]

    def x(number: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (number - 0.5) / last, 1)

    def y(share: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * share * 10 / ceiling, 1)

    every = next(step for step in (1, 2, 5, 10, 50, 500) if last / step <= 16)
    return Chart(
        title,
        [
            Point(x(n), y(e.value), y(e.low), y(e.high), filled, f"Round {n}: {e} on {basis}")
            for n, e, filled, basis in rounds
        ],
        [(y(tenth / 10), f"{tenth * 10}%") for tenth in range(0, ceiling + 1, 1 + (ceiling > 7))],
        [(x(number), number) for number in range(every, last + 1, every)],
        chance and y(chance),
    )
