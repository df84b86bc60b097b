"""How far annotators agree. Each function takes counts, as units by categories."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_RESAMPLES = 1000


@dataclass(frozen=True)
class Agreement:
    """A coefficient is None where only one category was ever used."""

    units: int  # those with two votes or more; the others count for nothing
    pairwise: float
    alpha: float | None
    alpha_low: float | None
    alpha_high: float | None
    kappa: float | None


def measure(counts: np.ndarray, groups: np.ndarray | None = None) -> Agreement | None:
    """Krippendorff's alpha (nominal) with a 95% bootstrap interval, Fleiss's kappa, and the share
    of matching pairs within a unit. The bootstrap draws whole `groups` of related units.
    """
    pairable = counts.sum(1) > 1
    if not pairable.any():
        return None
    groups = np.arange(pairable.sum()) if groups is None else groups[pairable]
    counts = counts[pairable].astype(float)
    sizes = counts.sum(1)
    matching = (counts * (counts - 1)).sum(1) / (sizes - 1)
    pairwise = float(np.mean(matching / sizes))
    chance = float(np.square(counts.sum(0) / sizes.sum()).sum())
    if chance == 1:
        return Agreement(len(counts), pairwise, None, None, None, None)
    _, groups = np.unique(groups, return_inverse=True)
    sums = np.stack([np.bincount(groups, column) for column in (matching, *counts.T)], 1)
    rng = np.random.default_rng(0)
    draws = [
        np.bincount(rng.integers(len(sums), size=len(sums)), minlength=len(sums)) @ sums
        for _ in range(_RESAMPLES)
    ]
    low, high = np.nanquantile(_alphas(np.stack(draws)), [0.025, 0.975]).tolist()
    alpha = float(_alphas(sums.sum(0)[None])[0])
    return Agreement(len(counts), pairwise, alpha, low, high, (pairwise - chance) / (1 - chance))


def describe_agreement(figures: Mapping[str, Any]) -> str:
    """The fields of an `Agreement`, in the words and digits used wherever it is shown."""
    pairwise = f"pairwise {figures['pairwise']:.1%}, over {figures['units']:,} endings"
    if figures["alpha"] is None:
        return f"{pairwise}, all given one rating"
    alpha = "{alpha:.2f} ({alpha_low:.2f} to {alpha_high:.2f})".format_map(figures)
    return f"Krippendorff's alpha {alpha}, Fleiss's kappa {figures['kappa']:.2f}, {pairwise}"


def _alphas(sums: np.ndarray) -> np.ndarray:
    """Each row holds the matching coincidences, then each category's votes."""
    matching, votes = sums[:, 0], sums[:, 1:].sum(1)
    expected = (votes**2 - np.square(sums[:, 1:]).sum(1)) / (votes - 1)
    return np.asarray(1 - (votes - matching) / np.where(expected > 0, expected, np.nan))
