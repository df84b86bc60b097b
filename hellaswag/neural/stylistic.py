"""SWAG's stylistic ensemble (Zellers et al. 2018), which reads how an ending is written.

Four small networks and a fifth that joins them: one over lengths and perplexities, a bag of words,
a CNN, and a BiLSTM that sees only common words. Two things differ from SWAG, so that nothing need
be downloaded: perplexities come from bigram models of the training contexts, and a rare word is
replaced by its last two letters instead of its part of speech.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hellaswag.discriminators import features
from hellaswag.discriminators.base import Question, by_question
from hellaswag.neural import devices
from hellaswag.neural.training import choice_loss, train
from hellaswag.progress import Progress, silent
from hellaswag.seeds import derive_rng
from hellaswag.settings import Training
from hellaswag.text import split_sentences

_WORDS, _PAIRS, _COMMON, _WIDTH, _MAX_TOKENS = 2**14, 2**18, 100, 64, 96
_TRAINING = Training(epochs=2, batch_size=32, learning_rate=(2e-3, 2e-3), least_updates=60)


def _ids(text: str) -> np.ndarray:
    """Hashed words, counted from 1; 0 pads, and marks both ends for the bigram models."""
    parts = features.tokens(text)[:_MAX_TOKENS] or [""]
    return np.array([1 + features.bucket(part, _WORDS - 1) for part in parts])


def _bigrams(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left, right = np.append(0, ids), np.append(ids, 0)
    return left, right, (left * 40_503 + right) % _PAIRS


class _Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(_WORDS, _WIDTH, padding_idx=0)
        self.shapes = nn.Embedding(_WORDS, _WIDTH, padding_idx=0)
        nn.init.normal_(self.words.weight[1:], std=0.1)
        self.numbers = nn.Sequential(nn.Linear(6, _WIDTH), nn.ReLU())
        self.filters = nn.ModuleList(nn.Conv1d(_WIDTH, 128, w, padding=w - 1) for w in range(2, 6))
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True, bidirectional=True)
        sizes = (_WIDTH, _WIDTH, 4 * 128, 2 * _WIDTH)
        self.heads = nn.ModuleList(nn.Linear(size, 1) for size in sizes)
        self.joint = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(sum(sizes), _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1)
        )

    def forward(
        self, ids: torch.Tensor, shapes: torch.Tensor, numbers: torch.Tensor
    ) -> torch.Tensor:
        """Five logits for each ending; the last is the joint network's."""
        lengths = (ids > 0).sum(1)
        embedded = self.words(ids)
        windows = []
        for width, convolution in enumerate(self.filters, 2):
            maps = convolution(embedded.transpose(1, 2)).relu()
            inside = torch.arange(maps.shape[2], device=ids.device) < lengths[:, None] + width - 1
            windows.append((maps * inside[:, None]).amax(2))
        packed = pack_padded_sequence(
            self.shapes(shapes), lengths.cpu(), True, enforce_sorted=False
        )
        states, _ = pad_packed_sequence(self.lstm(packed)[0], True, padding_value=-1.0)
        bag = embedded.sum(1) / lengths[:, None]
        parts = (self.numbers(numbers), bag, torch.cat(windows, 1), states.amax(1))
        logits = [head(part) for head, part in zip(self.heads, parts, strict=True)]
        return torch.cat([*logits, self.joint(torch.cat(parts, 1))], 1)


class Stylistic:
    def __init__(self) -> None:
        self._device = devices.best_device()
        self._networks = _Networks().to(self._device)
        # Counts from two halves of the sources. An ending is scored by the half that it is not
        # in, since the contexts of its own source may quote it.
        self._singles = np.zeros((2, _WORDS), np.float32)
        self._pairs = np.zeros((2, _PAIRS), np.float32)

    def fit(self, questions: Sequence[Question], seed: int, progress: Progress = silent) -> None:
        torch.manual_seed(seed)
        self._networks = _Networks().to(self._device)
        self._singles, self._pairs = np.zeros_like(self._singles), np.zeros_like(self._pairs)
        for question in questions:
            half = features.bucket(question.source, 2)
            for sentence in split_sentences(question.context):
                left, _, pairs = _bigrams(_ids(sentence))
                np.add.at(self._singles[half], left, 1)
                np.add.at(self._pairs[half], pairs, 1)

        def loss(batch: Sequence[Question]) -> torch.Tensor:
            sizes = [len(question.endings) for question in batch]
            return torch.stack([choice_loss(logits, sizes) for logits in self._run(batch).T]).mean()

        train(
            self._networks,
            questions,
            loss,
            lambda question: max(len(_ids(ending)) for ending in question.endings),
            _TRAINING,
            torch.float32,
            derive_rng(seed),
            progress,
        )

    def _run(self, questions: Sequence[Question]) -> torch.Tensor:
        totals = self._singles.sum(0)
        common = (totals >= np.partition(totals, -_COMMON)[-_COMMON]) & (totals > 0)
        shares = (self._singles + 0.05) / (self._singles + 0.05).sum(1, keepdims=True)
        ids, shapes, numbers = [], [], []
        for question in questions:
            other = 1 - features.bucket(question.source, 2)
            singles, pairs, share = self._singles[other], self._pairs[other], shares[other]
            for ending in question.endings:
                row = _ids(ending)
                suffixes = _ids(" ".join(part[-2:] for part in features.tokens(ending)))
                left, right, both = _bigrams(row)
                forward = -np.log((pairs[both] + 5 * share[right]) / (singles[left] + 5))
                backward = -np.log((pairs[both] + 5 * share[left]) / (singles[right] + 5))
                perplexities = [forward.mean(), backward.mean(), forward.max(), forward[-2]]
                lengths = [len(row) / 16, len(question.context) / 200]
                ids.append(row.tolist())
                shapes.append(np.where(common[row], row, np.resize(suffixes, len(row))).tolist())
                numbers.append([value / 4 - 1 for value in perplexities] + lengths)
        logits: torch.Tensor = self._networks(
            devices.pad(ids, 0, self._device),
            devices.pad(shapes, 0, self._device),
            torch.tensor(numbers, dtype=torch.float32, device=self._device),
        )
        return logits

    @torch.inference_mode()
    def score(self, questions: Sequence[Question], progress: Progress = silent) -> list[np.ndarray]:
        self._networks.eval()
        scores = [np.empty(0, np.float32)]
        for start in range(0, len(questions), 32):
            scores.append(self._run(questions[start : start + 32])[:, -1].cpu().numpy())
            progress(start / len(questions))
        return by_question(np.concatenate(scores), questions)

    def get_weights(self) -> dict[str, np.ndarray]:
        weights = {name: value.cpu().numpy() for name, value in self._networks.state_dict().items()}
        return weights | {"singles": self._singles, "pairs": self._pairs}

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        self._singles, self._pairs = weights["singles"], weights["pairs"]
        names = self._networks.state_dict()
        self._networks.load_state_dict({name: torch.tensor(weights[name]) for name in names})
