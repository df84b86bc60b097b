"""Models that are trained on a dataset, by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hellaswag.datasets import Dataset
from hellaswag.errors import WorkbenchError
from hellaswag.presets import QUICK
from hellaswag.progress import Progress, silent
from hellaswag.settings import short_name

KINDS = {
    "fasttext": "Bag of n-grams",
    "bilstm": "BiLSTM",
    "esim": "ESIM",
    "deiste": "DeIsTe",
    "encoder": "Fine-tuned encoder",
}
ABLATIONS = {
    "dynamic": "dynamic convolution",
    "soft-match": "soft match",
    "position": "position",
}
DEFAULT_MODEL = QUICK.filtering.encoder.model


@dataclass(frozen=True)
class Baseline:
    kind: str
    model: str = ""  # the encoder, or else the model whose embedding table gives word vectors
    vectors: str = ""  # a word2vec or GloVe file, in place of that table
    without: Sequence[str] = ()  # parts of DeIsTe
    epochs: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise WorkbenchError(f"There is no baseline '{self.kind}'. Choose {', '.join(KINDS)}.")
        if self.without and (self.kind != "deiste" or not set(self.without) <= set(ABLATIONS)):
            raise WorkbenchError(f"Only DeIsTe has parts to leave out: {', '.join(ABLATIONS)}.")
        if self.vectors and (self.model or self.kind in ("fasttext", "encoder")):
            raise WorkbenchError("A file of vectors is for bilstm, esim or deiste, with no model.")
        if self.model and self.kind == "fasttext":
            raise WorkbenchError("The bag of n-grams learns its own vectors, and takes no model.")

    def __str__(self) -> str:
        source = short_name(self.vectors or self.model or DEFAULT_MODEL)
        if self.kind == "encoder":
            return f"{source}, fine-tuned"
        name = KINDS[self.kind] + ("" if self.kind == "fasttext" else f" + {source}")
        parts = " or ".join(ABLATIONS[part] for part in self.without)
        return f"{name}, without {parts}" if parts else name


def train_and_score(
    baseline: Baseline,
    train: Dataset,
    tests: Sequence[Dataset],
    seed: int = 0,
    progress: Progress = silent,
) -> list[np.ndarray]:
    """A table of scores for each test set. Their labels are never read."""
    if baseline.kind == "encoder":
        from hellaswag.neural.classifier import fine_tune_and_score

        model = baseline.model or DEFAULT_MODEL
        return fine_tune_and_score(model, baseline.epochs, train, tests, seed, progress)
    from hellaswag.neural import word_training

    return word_training.train_and_score(baseline, train, tests, seed, progress)
