"""The chance that an annotator is not doing the task.

Accounts of their answers compete: honest work at some unknown accuracy, picks at random, always
one position, and always the longest ending. Haste and flat ratings count as further evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

from scipy import special

FLAG_AT = 0.9
FEWEST_ANSWERS = 8  # nobody is flagged on less
_PRIOR = {"honest": 0.75, "random": 0.15, "position": 0.05, "longest": 0.05}
_HABIT = 0.9  # how often someone with a habit follows it
_LOWEST_ON_CHECKS = 0.6
_LOWEST_ON_ITEMS = 0.3  # filtered items can be hard for honest people too
_BELOW_CROWD = 0.2
_FASTEST_READING = 15  # words a second
_HASTE_AT_MOST = math.log(20)  # in odds, since some people do skim well
_POSITIONS = 6


@dataclass(frozen=True)
class Tally:
    """Sums over one annotator's answers."""

    answers: int = 0
    hurried: int = 0
    flat: int = 0  # one rating for every ending, or a flag in place of ratings
    items: int = 0
    items_right: int = 0
    checks: int = 0
    checks_right: int = 0
    longest: int = 0
    positions: Sequence[int] = (0,) * _POSITIONS
    log_choices: float = 0.0  # of the endings on offer
    log_misses: float = 0.0  # of the wrong endings on offer, where one was picked

    def __add__(self, other: Self) -> Self:
        sums = {f.name: getattr(self, f.name) + getattr(other, f.name) for f in _NUMBERS}
        positions = [a + b for a, b in zip(self.positions, other.positions, strict=True)]
        return type(self)(positions=positions, **sums)


_NUMBERS = [field for field in fields(Tally) if field.name != "positions"]


def observe(
    context: str,
    endings: Sequence[str],
    true: int,
    best: int | None,
    ratings: Sequence[str],
    seconds: float,
    *,
    check: bool,
) -> Tally:
    """One answer, in the order shown. `best` is None for a flag, which may be right on an item."""
    words = sum(len(text.split()) for text in (context, *endings))
    marked, right = check or best is not None, best == true
    return Tally(
        answers=1,
        hurried=int(seconds < words / _FASTEST_READING),
        flat=int(best is None or len(set(ratings)) == 1),
        items=int(marked and not check),
        items_right=int(right and not check),
        checks=int(check),
        checks_right=int(right and check),
        longest=int(best is not None and len(endings[best]) == max(map(len, endings))),
        positions=[int(position == best) for position in range(_POSITIONS)],
        log_choices=math.log(len(endings)) * marked,
        log_misses=math.log(len(endings) - 1) * (marked and not right),
    )


def carelessness(tally: Tally, crowd_accuracy: float | None = None) -> float:
    """`crowd_accuracy` is how often the median annotator picks a real item's true ending."""
    lowest = max(_LOWEST_ON_ITEMS, (crowd_accuracy or 0.0) - _BELOW_CROWD)
    picks = tally.items + tally.checks

    def habit(followed: int) -> float:
        slip = (1 - _HABIT) / (_POSITIONS - 1)
        return followed * math.log(_HABIT) + (picks - followed) * math.log(slip)

    honest = (
        _at_least(lowest, tally.items_right, tally.items)
        + _at_least(_LOWEST_ON_CHECKS, tally.checks_right, tally.checks)
        - tally.log_misses
    )
    careless = {
        "random": -tally.log_choices,
        "position": habit(max(tally.positions)) - math.log(_POSITIONS),
        "longest": habit(tally.longest),
    }
    logs = [value + math.log(_PRIOR[name]) for name, value in careless.items()]
    odds = max(logs) + math.log(sum(math.exp(value - max(logs)) for value in logs))
    odds += min(_HASTE_AT_MOST, _telling(tally.hurried, tally.answers))
    odds += _telling(tally.flat, tally.answers)
    return float(special.expit(odds - honest - math.log(_PRIOR["honest"])))


def is_flagged(answers: int, chance: float) -> bool:
    return answers >= FEWEST_ANSWERS and chance >= FLAG_AT


def _at_least(lowest: float, right: int, total: int) -> float:
    """The log chance of one sequence of answers, at an accuracy anywhere from `lowest` to 1."""
    a, b = right + 1, total - right + 1
    above = max(float(special.betaincc(a, b, lowest)), 1e-300)
    return float(special.betaln(a, b)) + math.log(above / (1 - lowest))


def _telling(count: int, total: int) -> float:
    """Log odds from a sign that is rare in honest work, and that half of careless people hide."""
    rare = special.betaln(count + 1, total - count + 9) - special.betaln(1, 9)
    ratio = float(special.betaln(count + 1, total - count + 1) - rare)
    return float(special.softplus(ratio)) - math.log(2)
