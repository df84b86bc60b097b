"""Geometry for the accuracy chart, which a template draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from filtering.models import Round
from hellaswag.stats import CHANCE

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 760, 250, 44, 700, 10, 212


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float
    high: float
    neural: bool
    title: str


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    levels: list[tuple[float, str]]  # grid lines
    ticks: list[tuple[float, int]]
    chance: float
    width: int = WIDTH
    height: int = HEIGHT
    left: int = LEFT
    right: int = RIGHT
    bottom: int = BOTTOM


def accuracy_chart(rounds: Sequence[Round]) -> Chart:
    ceiling = max(5, math.ceil(10 * max(round_.headline[1].high for round_ in rounds)))

    def x(number: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (number - 0.5) / len(rounds), 1)

    def y(share: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * share * 10 / ceiling, 1)

    points = [
        Point(
            x(round_.number),
            y(accuracy.value),
            y(accuracy.low),
            y(accuracy.high),
            "transformer" in round_.scores,
            f"Round {round_.number}: {accuracy} on {accuracy.items} items, by {name}",
        )
        for round_ in rounds
        for name, accuracy in [round_.headline]
    ]
    every = next(step for step in (1, 2, 5, 10, 50, 500) if len(rounds) / step <= 16)
    return Chart(
        points,
        [(y(tenth / 10), f"{tenth * 10}%") for tenth in range(0, ceiling + 1, 1 + (ceiling > 7))],
        [(x(number), number) for number in range(every, len(rounds) + 1, every)],
        y(CHANCE),
    )
