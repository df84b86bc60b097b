"""An endings-only judge that shares no code, features or loss with the filter's own models."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
from sklearn.preprocessing import FunctionTransformer

from hellaswag.discriminators.base import Question, by_question
from hellaswag.progress import Progress, silent


def _length(texts: Sequence[str]) -> np.ndarray:
    """TF-IDF rows have unit norm, which hides it."""
    return np.log1p([[len(text)] for text in texts])


class TfidfJudge:
    """Logistic regression on TF-IDF of word 1-2-grams and character 2-5-grams, and on length.

    It learns from the difference between a true ending and each wrong one, so that what an item's
    endings share, such as their topic, cancels out.
    """

    def __init__(self) -> None:
        self._features = make_union(
            TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S", sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
            FunctionTransformer(_length),
        )
        self._model = LogisticRegression(
            C=0.3, solver="liblinear", fit_intercept=False, random_state=0
        )

    def fit(self, questions: Sequence[Question], seed: int, progress: Progress = silent) -> None:
        rows = self._features.fit_transform([e for q in questions for e in q.endings]).tocsr()
        sizes = [len(question.endings) for question in questions]
        trues = np.repeat(np.cumsum(sizes) - sizes, sizes)
        wrong = np.flatnonzero(trues != np.arange(len(trues)))
        signs = np.resize([1.0, -1.0], len(wrong))  # the solver wants two classes
        self._model.fit(sparse.diags(signs) @ (rows[trues[wrong]] - rows[wrong]), signs)
        progress(1.0)

    def score(self, questions: Sequence[Question], progress: Progress = silent) -> list[np.ndarray]:
        rows = self._features.transform([e for q in questions for e in q.endings])
        return by_question(self._model.decision_function(rows), questions)
