"""AFLite's predictability (Sakaguchi et al. 2019), on the probes' own lexical features."""

import numpy as np

from hellaswag.audit.features import Features, joined
from hellaswag.audit.linear import Learner
from hellaswag.progress import Progress
from hellaswag.seeds import derive_rng

CLASSIFIERS, MOST_TRAINED_ON = 64, 5_000


def predictability(
    features: Features, groups: np.ndarray, trainable: np.ndarray, seed: int, progress: Progress
) -> np.ndarray:
    """Each example's share of right answers, from the classifiers that never saw its source."""
    dataset, rng = features.dataset, derive_rng(seed, "aflite")
    learner = Learner(features, joined(features.right, features.left(), features.overlap))
    share = min(0.5, MOST_TRAINED_ON / trainable.sum())
    right, tries = np.zeros(len(dataset)), np.zeros(len(dataset))
    for number in range(CLASSIFIERS):
        training = trainable & (rng.random(groups.max() + 1) < share)[groups]
        right += dataset.credits(learner.table(training)) * ~training
        tries += ~training
        progress((number + 1) / CLASSIFIERS)
    return np.asarray(right / tries.clip(1))
