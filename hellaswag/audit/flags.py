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
    variance = float(np.square(np.bincount(groups, excess)).sum())
    # Where folds train on each other, every chance likeness of two examples counts twice.
    variance *= 2 if len(np.unique(folds)) > 1 else 1
    z = excess.sum() / math.sqrt(variance) if variance > 1e-12 else 0.0
    return float(credits.mean() - excess.mean()), float(z)


def direction(
    accuracy: Estimate, baseline: float, chance: float, z: float, tests: int
) -> Direction:
    """A flag needs both an association, and an interval that clears the baseline."""
    if z >= critical_z(tests) and accuracy.low > baseline:
        return "above"
    if z <= -critical_z(tests) and accuracy.high < min(chance, baseline):
        return "below"
    return ""
