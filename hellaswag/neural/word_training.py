"""Training the networks over word vectors, by DeIsTe's recipe: AdaGrad, and the best check."""

import copy
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

from hellaswag import relatedness
from hellaswag.datasets import Dataset
from hellaswag.evaluation.baselines import DEFAULT_MODEL, Baseline
from hellaswag.formats.word_vectors import read_vectors
from hellaswag.neural import devices, loading, word_networks
from hellaswag.neural.training import label_loss, shuffled_batches
from hellaswag.progress import Progress
from hellaswag.seeds import derive_rng
from hellaswag.text import spaced, words

EPOCHS, BATCH, CHECK_EVERY = 10, 50, 100
PATIENCE = 8  # checks without a gain
DEVELOPMENT_FOLDS, MOST_DEVELOPMENT = 10, 2000
_RATES = {"fasttext": 0.1, "bilstm": 0.01, "esim": 0.01, "deiste": 0.01}
_NGRAM_WIDTH = 16
_TYPICAL_NORM = 3.0  # of word2vec's vectors, on whose dot products DeIsTe's weighing depends


def _words(text: str) -> list[str]:
    """Alphabetic ones, with their case."""
    return re.findall(r"[^\W\d_]+", spaced(text)) or ["."]


def _ngrams(text: str) -> list[str]:
    parts = words(text)
    return [*parts, *map(" ".join, pairwise(["^", *parts, "$"]))]


class _Encoded:
    """A dataset as ids. A long context keeps its end, which the endings follow."""

    def __init__(self, dataset: Dataset, baseline: Baseline, vocabulary: dict[str, int]) -> None:
        def ids(text: str, keep: slice) -> list[int]:
            parts = _ngrams(text) if baseline.kind == "fasttext" else _words(text)[keep]
            return [vocabulary.setdefault(part, len(vocabulary) + 1) for part in parts]

        first = slice(word_networks.MOST_WORDS)
        last = first if dataset.classes else slice(-word_networks.MOST_WORDS, None)
        self.dataset = dataset
        self._left = [ids(example.left, last) for example in dataset.examples]
        self._right = [[ids(text, first) for text in e.options] for e in dataset.examples]
        self.lengths = np.array([*map(len, self._left)])

    def logits(self, network: nn.Module, rows: Sequence[int]) -> torch.Tensor:
        pairs = [(self._left[row], right) for row in rows for right in self._right[row]]
        sides = (devices.pad(side, 0, devices.best_device()) for side in zip(*pairs, strict=True))
        logits: torch.Tensor = network(*sides)
        return logits

    @torch.inference_mode()
    def table(self, network: nn.Module) -> np.ndarray:
        network.eval()
        order, scores = np.argsort(self.lengths, kind="stable"), dict[int, torch.Tensor]()
        for rows in np.array_split(order, -(-len(order) // BATCH)):
            flat = self.logits(network, rows.tolist()).flatten().cpu()
            scores |= dict(zip(rows, flat.split(self.dataset.sizes[rows].tolist()), strict=True))
        return self.dataset.table(torch.cat([scores[row] for row in range(len(order))]).numpy())


def _embedding(baseline: Baseline, vocabulary: list[str]) -> nn.Embedding:
    """A word that the vectors lack starts as small noise."""
    if baseline.kind == "fasttext":
        table = torch.zeros(len(vocabulary), _NGRAM_WIDTH)
    elif baseline.vectors:
        known = read_vectors(Path(baseline.vectors), vocabulary)
        table = 0.01 * torch.randn(len(vocabulary), len(next(iter(known.values()))))
        rows = [row for row, word in enumerate(vocabulary) if word in known]
        table[rows] = torch.tensor(np.stack([known[vocabulary[row]] for row in rows]))
    else:
        table = _from_model(baseline.model or DEFAULT_MODEL, vocabulary)
    padded = nn.functional.pad(table, (0, 0, 1, 0))
    return nn.Embedding(len(padded), padded.shape[1], padding_idx=0, sparse=True, _weight=padded)


def _from_model(name: str, vocabulary: list[str]) -> torch.Tensor:
    """A word is the mean of its pieces."""
    model, tokenizer = loading.load(name, "any")
    pieces = model.get_input_embeddings().weight.detach()
    pieces = pieces - pieces.mean(0)
    encoded = tokenizer([f" {word}" for word in vocabulary], add_special_tokens=False)["input_ids"]
    table = torch.stack([pieces[ids or [0]].mean(0) for ids in encoded])
    scaled: torch.Tensor = table * _TYPICAL_NORM / pieces.norm(dim=1).mean()
    return scaled


def train_and_score(
    baseline: Baseline, train: Dataset, tests: Sequence[Dataset], seed: int, progress: Progress
) -> list[np.ndarray]:
    torch.manual_seed(seed)
    folds = max(DEVELOPMENT_FOLDS, len(train) // MOST_DEVELOPMENT)
    learning, development = relatedness.hold_out(train, folds, seed)
    vocabulary: dict[str, int] = {}
    encoded = [_Encoded(d, baseline, vocabulary) for d in (learning or train, development, *tests)]
    table, outputs = _embedding(baseline, list(vocabulary)), len(train.classes) or 1
    networks: dict[str, Callable[[], nn.Module]] = {
        "fasttext": lambda: word_networks.BagOfNgrams(table, outputs),
        "bilstm": lambda: word_networks.BiLSTM(table, outputs),
        "esim": lambda: word_networks.ESIM(table, outputs),
        "deiste": lambda: word_networks.DeIsTe(table, outputs, baseline.without),
    }
    network = networks[baseline.kind]().to(devices.best_device())
    with torch.sparse.check_sparse_tensor_invariants(False):
        _fit(network, baseline, encoded[0], encoded[1], derive_rng(seed), progress)
    return [test.table(network) for test in encoded[2:]]


def _fit(
    network: nn.Module,
    baseline: Baseline,
    learning: _Encoded,
    development: _Encoded,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    epochs = [
        shuffled_batches(learning.lengths, BATCH, rng) for _ in range(baseline.epochs or EPOCHS)
    ]
    batches, every = (
        [batch for epoch in epochs for batch in epoch],
        min(CHECK_EVERY, len(epochs[0])),
    )
    optimiser = torch.optim.Adagrad(network.parameters(), _RATES[baseline.kind], eps=1e-6)
    best, weights, stale = -1.0, network.state_dict(), 0
    for step, batch in enumerate(batches, 1):
        network.train()
        optimiser.zero_grad()
        rows = batch.tolist()
        label_loss(learning.logits(network, rows), learning.dataset, rows).backward()
        optimiser.step()
        progress(step / len(batches))
        if step % every == 0 or step == len(batches):
            accuracy = float(development.dataset.credits(development.table(network)).mean())
            stale = 0 if accuracy > best else stale + 1
            if accuracy >= best:
                best, weights = accuracy, copy.deepcopy(network.state_dict())
            if stale == PATIENCE:
                break
    network.load_state_dict(weights)
