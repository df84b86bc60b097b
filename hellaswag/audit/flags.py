"""Whether a probe's answers have anything to do with the labels."""

import math
from statistics import NormalDist
from typing import Literal

import numpy as np

from hellaswag.datasets import Dataset, picks
from hellaswag.stats import Estimate

FALSE_ALARMS = 0.01  # the share of audits that may raise any flag on labels that are noise
PREDICTABLE = 0.75  # AFLite's threshold, as WinoGrande used it
Direction = Literal["above", "below", ""]


def critical_z(tests: int) -> float:
    """Two-sided, with Bonferroni's correction."""
    return -NormalDist().inv_cdf(FALSE_ALARMS / 2 / max(1, tests))


def association(
    dataset: Dataset, table: np.ndarray, groups: np.ndarray, folds: np.ndarray
) -> tuple[float, float]:
    """The accuracy that these answers would have on unrelated labels, and the z of their lead."""
    credits = dataset.credits(table)
    excess = credits - 1 / dataset.sizes
    if dataset.classes:
        # Within each fold: one that lacks a class was predicted from folds that are rich in it.
        answers, truth = picks(table), np.eye(len(dataset.classes))[dataset.labels]
        for fold in np.unique(folds):
            for shares in (answers, truth):
                shares[folds == fold] -= shares[folds == fold].mean(0)
        excess = (answers * truth).sum(1)
    # Where folds train on each other, every chance likeness of two examples counts twice.
    doubled = 2 if len(np.unique(folds)) > 1 else 1
    return float(credits.mean() - excess.mean()), _z(excess, groups, doubled)


def _z(excess: np.ndarray, groups: np.ndarray, inflation: float) -> float:
    """A t test by source, never surer than if every example stood alone, given as a z."""
    from scipy.special import ndtri, stdtr

    sizes = np.bincount(groups)
    freedom = max(1.0, sizes.sum() ** 2 / np.square(sizes).sum() - 1)
    by_source = np.square(np.bincount(groups, excess - excess.mean())).sum() * (1 + 1 / freedom)
    variance = inflation * max(by_source, np.square(excess).sum())
    t = excess.sum() / math.sqrt(variance) if variance > 1e-12 else 0.0
    return math.copysign(ndtri(max(stdtr(freedom, -abs(t)), 1e-300)), t)


def direction(
    accuracy: Estimate, baseline: float, chance: float, z: float, tests: int
) -> Direction:
    """A flag needs both an association, and an interval that clears the baseline."""
    if z >= critical_z(tests) and accuracy.low > baseline:
        return "above"
    if z <= -critical_z(tests) and accuracy.high < min(chance, baseline):
        return "below"
    return ""
