"""An endings-only judge that shares no code, features or loss with the filter's own models."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from hellaswag.discriminators.base import Question, by_question
from hellaswag.progress import Progress, silent


class TfidfJudge:
    """Logistic regression on TF-IDF of word 1-2-grams and character 2-5-grams."""

    def __init__(self) -> None:
        self._model = make_pipeline(
            make_union(
                TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S", sublinear_tf=True),
                TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
            ),
            LogisticRegression(solver="liblinear", class_weight="balanced", random_state=0),
        )

    def fit(self, questions: Sequence[Question], seed: int, progress: Progress = silent) -> None:
        truths = [place == 0 for question in questions for place in range(len(question.endings))]
        self._model.fit([ending for question in questions for ending in question.endings], truths)
        progress(1.0)

    def score(self, questions: Sequence[Question], progress: Progress = silent) -> list[np.ndarray]:
        texts = [ending for question in questions for ending in question.endings]
        return by_question(self._model.decision_function(texts), questions)
