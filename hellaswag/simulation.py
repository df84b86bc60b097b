"""Simulated annotators. They read the answer key, not the text, so they only test the machinery."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from hellaswag.seeds import derive_rng
from hellaswag.verdicts import Rating


class Profile(StrEnum):
    CAREFUL = "careful"
    CARELESS = "careless"
    RANDOM = "random"
    ALWAYS_FIRST = "always-first"


# The order in which a simulated crowd is recruited, over and over.
CROWD = (
    *[Profile.CAREFUL] * 4,
    Profile.CARELESS,
    Profile.RANDOM,
    *[Profile.CAREFUL] * 4,
    Profile.CARELESS,
    Profile.ALWAYS_FIRST,
)
_SLIPS = {Profile.CAREFUL: 0.05, Profile.CARELESS: 0.3, Profile.RANDOM: 1.0}
_SCALE = (Rating.GIBBERISH, Rating.UNLIKELY, Rating.LIKELY)
_WRONG_ENDINGS = (0.15, 0.70, 0.15)  # the shares that everyone perceives at each point of _SCALE


def simulate_answer(
    profile: Profile,
    endings: Sequence[str],
    true: int,
    rng: np.random.Generator,
    *,
    vetted: bool = False,
) -> tuple[list[Rating], int, int]:
    """Ratings, best and second best, for endings in the order shown.

    `vetted` marks a check or a released item, whose wrong endings are all merely unlikely.
    """
    if profile == Profile.ALWAYS_FIRST:
        return [_SCALE[1 + (place == 0)] for place in range(len(endings))], 0, 1
    levels = np.array([1 if vetted else derive_rng(e).choice(3, p=_WRONG_ENDINGS) for e in endings])
    levels[true] = 2
    slips = rng.random(len(endings)) < _SLIPS[profile]
    levels[slips] = rng.integers(3, size=slips.sum())
    appeal = levels + rng.random(len(endings)) * 0.6
    appeal[true] += 0.0 if slips[true] else 0.3
    best, second = (int(position) for position in np.argsort(-appeal)[:2])
    levels[best] = max(levels[best], 1)
    return [_SCALE[level] for level in levels], best, second
