"""What every discriminator is given, and what it must do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from hellaswag.progress import Progress, silent

SIMILARITY_COLUMNS = 4  # that lead each row of the vectors for 'embeddings'


@dataclass(frozen=True)
class Question:
    """A context with endings to score. For training and measuring, the true ending is first."""

    source: str
    context: str
    endings: Sequence[str]
    # Frozen features by discriminator, a row for each ending: see `hellaswag.neural.embedding`.
    vectors: Mapping[str, np.ndarray] = field(default_factory=dict)


class Discriminator(Protocol):
    def fit(self, questions: Sequence[Question], seed: int, progress: Progress = silent) -> None:
        """Train afresh, forgetting any earlier training."""

    def score(self, questions: Sequence[Question], progress: Progress = silent) -> list[np.ndarray]:
        """A logit for each ending, which does not depend on the other endings or their order."""

    def get_weights(self) -> dict[str, np.ndarray]:
        """What training changed."""

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        """Become the discriminator that `get_weights` came from."""


def by_question(scores: np.ndarray, questions: Sequence[Question]) -> list[np.ndarray]:
    """Cut one flat array of scores into an array for each question."""
    ends = np.cumsum([len(question.endings) for question in questions], dtype=int)
    return np.split(scores, ends)[:-1]
