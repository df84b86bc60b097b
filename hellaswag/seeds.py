"""Randomness that depends only on what it is for, never on what ran before."""

import hashlib
import json

import numpy as np


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed that is the same on every machine and in every process."""
    digest = hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def derive_rng(*parts: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*parts))
