"""Accuracies and their 95% intervals. Items of one source count as related, not independent."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

CHANCE = 0.25
Z_95 = 1.959964


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    items: int

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low * 100:.1f} to {self.high * 100:.1f})"


def four_way(scores: Sequence[float] | np.ndarray) -> float:
    """The chance of a right answer among the true ending (first) and three of the wrong ones.

    With more than three wrong endings this is the exact mean over every choice of three. A tie for
    first place is shared, so a model that scores everything alike gets 25%.
    """
    true, *wrong = scores
    if not wrong:
        raise ValueError("Accuracy needs a wrong ending.")
    below = sum(1 for score in wrong if score < true)
    tied = sum(1 for score in wrong if score == true)
    shown = min(3, len(wrong))
    wins = sum(
        math.comb(tied, ties) * math.comb(below, shown - ties) / (ties + 1)
        for ties in range(shown + 1)
    )
    return wins / math.comb(len(wrong), shown)


def pairwise(scores: np.ndarray) -> float:
    """The share of wrong endings that the true ending (first) beats. A tie counts half."""
    return float(np.mean(np.sign(scores[0] - scores[1:]) + 1) / 2)


def accuracy(credits: Sequence[float], sources: Sequence[str]) -> Estimate:
    """The mean with a Wilson interval, widened by as much as items of one source agree."""
    mean = float(np.mean(credits))
    variance = _clustered_variance(credits, sources)
    # With no spread to go by, assume the worst: each source is one observation.
    size = mean * (1 - mean) / variance if variance > 1e-12 else len(set(sources))
    return replace(proportion(mean, min(size, len(credits))), items=len(credits))


def proportion(mean: float, size: float) -> Estimate:
    """With the Wilson interval of that many independent observations."""
    centre = (mean + Z_95**2 / (2 * size)) / (1 + Z_95**2 / size)
    half = (
        Z_95 * math.sqrt(mean * (1 - mean) / size + Z_95**2 / (4 * size**2)) / (1 + Z_95**2 / size)
    )
    return Estimate(mean, max(0.0, centre - half), min(1.0, centre + half), round(size))


def paired_difference(
    new: Sequence[float], old: Sequence[float], sources: Sequence[str]
) -> Estimate:
    """New minus old on the same items.

    The interval adds one disagreement in each direction (Bonett and Price's adjustment), so a few
    items on which two models agree do not pass for certainty.
    """
    differences = [after - before for after, before in zip(new, old, strict=True)]
    adjusted = [*differences, 1.0, -1.0]
    centre = float(np.mean(adjusted))
    half = Z_95 * math.sqrt(_clustered_variance(adjusted, [*sources, "\0up", "\0down"]))
    mean = float(np.mean(differences))
    low, high = min(mean, centre - half), max(mean, centre + half)
    return Estimate(mean, max(-1.0, low), min(1.0, high), len(differences))


def _clustered_variance(values: Sequence[float], sources: Sequence[str]) -> float:
    """The variance of the mean, from each source's summed deviations."""
    mean = float(np.mean(values))
    deviations: defaultdict[str, float] = defaultdict(float)
    for value, source in zip(values, sources, strict=True):
        deviations[source] += value - mean
    return sum(total**2 for total in deviations.values()) / len(values) ** 2
