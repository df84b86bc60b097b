"""Quick discriminators: a softmax over each question's endings, linear in fixed features."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from hellaswag.discriminators import features
from hellaswag.discriminators.base import SIMILARITY_COLUMNS, Question, by_question
from hellaswag.progress import Progress, silent


class Linear:
    """`scale` weighs the columns of a training matrix; `penalty` is the strength of L2."""

    def __init__(
        self,
        matrix: Callable[[Sequence[Question]], Any],
        scale: Callable[[Any], np.ndarray],
        penalty: float,
    ) -> None:
        self._matrix, self._scale, self._penalty = matrix, scale, penalty
        self._weights = np.empty(0, np.float32)

    def fit(self, questions: Sequence[Question], seed: int, progress: Progress = silent) -> None:
        from scipy import optimize  # slow to import, and most commands train nothing

        matrix = self._matrix(questions)
        scale = self._scale(matrix).astype(np.float32)
        used = np.flatnonzero(scale)
        sizes = np.array([len(question.endings) for question in questions])
        firsts = np.cumsum(sizes) - sizes
        weights = np.zeros(len(scale), np.float32)

        def objective(free: np.ndarray) -> tuple[float, np.ndarray]:
            weights[used] = free * scale[used]
            logits = (matrix @ weights).astype(np.float64)
            logits -= np.repeat(np.maximum.reduceat(logits, firsts), sizes)
            totals = np.add.reduceat(np.exp(logits), firsts)
            error = np.exp(logits) / np.repeat(totals, sizes)
            error[firsts] -= 1
            loss = np.sum(np.log(totals) - logits[firsts]) + self._penalty * free @ free / 2
            gradient = (matrix.T @ error.astype(np.float32))[used] * scale[used]
            return loss, gradient + self._penalty * free

        # Threads cost more than they save here, and their number would change the sums.
        with threadpool_limits(1, "blas"):
            best = optimize.minimize(
                objective, np.zeros(len(used)), jac=True, method="L-BFGS-B", options={"maxiter": 25}
            )
        weights[used] = best.x * scale[used]
        self._weights = weights
        progress(1.0)

    def score(self, questions: Sequence[Question], progress: Progress = silent) -> list[np.ndarray]:
        if not questions:
            return []
        matrix = self._matrix(questions)
        # Row by row, since a BLAS product may round equal rows differently and break a tie.
        scores = (
            matrix @ self._weights if sparse.issparse(matrix) else (matrix * self._weights).sum(1)
        )
        progress(1.0)
        return by_question(scores, questions)

    def get_weights(self) -> dict[str, np.ndarray]:
        return {"weights": self._weights}

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights["weights"]


def over_ngrams() -> Linear:
    """Reads the endings alone."""
    return Linear(features.ngram_matrix, _rarity, penalty=4.0)


def over_word_pairs() -> Linear:
    """Reads one word of the context with one of the ending."""
    return Linear(features.pair_matrix, _rarity, penalty=4.0)


def over_overlap() -> Linear:
    """Reads length and overlap with the context."""
    return Linear(features.surface_matrix, _standardised, penalty=10.0)


def over_lengths() -> Linear:
    """Reads length alone, and finely: for true endings that are all about as long."""
    return Linear(features.length_matrix, lambda matrix: np.ones(matrix.shape[1]), penalty=10.0)


def over_embeddings() -> Linear:
    """Reads the frozen vectors, with length and overlap."""

    def matrix(questions: Sequence[Question]) -> np.ndarray:
        return np.hstack([features.surface_matrix(questions), _frozen("embeddings", questions)])

    def scale(matrix: np.ndarray) -> np.ndarray:
        # A few telling columns lead; the hundreds behind them would drown those out at equal size.
        leading = np.arange(matrix.shape[1]) < features.SURFACE_COLUMNS + SIMILARITY_COLUMNS
        return np.asarray(_standardised(matrix) * np.where(leading, 1.0, 0.15))

    return Linear(matrix, scale, penalty=30.0)


def over_states(name: str) -> Linear:
    """Reads a frozen encoder's states, which show where an ending falters or does not follow."""
    return Linear(functools.partial(_frozen, name), _standardised, penalty=500.0)


def _frozen(name: str, questions: Sequence[Question]) -> np.ndarray:
    if not all(name in question.vectors for question in questions):
        raise ValueError(f"The '{name}' discriminator needs each question's vectors.")
    return np.vstack([question.vectors[name] for question in questions], dtype=np.float32)


def _rarity(matrix: sparse.csr_array) -> np.ndarray:
    """Inverse document frequency. An n-gram seen once is left out."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.where(counts > 1, np.log1p(matrix.shape[0] / np.maximum(counts, 1)) / 2, 0.0)


def _standardised(matrix: np.ndarray) -> np.ndarray:
    spread = matrix.std(0)
    return np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0.0)
