"""Networks over word vectors. Each maps two padded rows of ids to a vector; id 0 pads."""

from collections.abc import Collection

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

MOST_WORDS = 50
_WIDTH, _FILTERS, _PLACE_WIDTH = 150, 300, 50


def _pool(states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    return states.masked_fill((ids == 0)[..., None], -torch.inf).max(1).values


def _mean(states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    real = (ids > 0)[..., None]
    return (states * real).sum(1) / real.sum(1)


def _interactions(own: torch.Tensor, other: torch.Tensor, other_ids: torch.Tensor) -> torch.Tensor:
    return (own @ other.mT).masked_fill((other_ids == 0)[:, None], -torch.inf)


class _Reader(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(size, _WIDTH, batch_first=True, bidirectional=True)

    def forward(self, inputs: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        packed = pack_padded_sequence(inputs, (ids > 0).sum(1).cpu(), True, enforce_sorted=False)
        return pad_packed_sequence(self.lstm(packed)[0], True, total_length=ids.shape[1])[0]


def _classifier(size: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Dropout(0.1), nn.Linear(size, 2 * _WIDTH), nn.Tanh(), nn.Linear(2 * _WIDTH, outputs)
    )


class BagOfNgrams(nn.Module):
    """fastText (Joulin et al. 2017): a linear layer over each side's mean n-gram vector."""

    def __init__(self, words: nn.Embedding, outputs: int) -> None:
        super().__init__()
        self.words, self.head = words, nn.Linear(2 * words.embedding_dim, outputs)

    def forward(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        means = [_mean(self.words(ids), ids) for ids in (left, right)]
        logits: torch.Tensor = self.head(torch.cat(means, 1))
        return logits


class BiLSTM(nn.Module):
    """Each side is read alone and max-pooled, and the two are compared."""

    def __init__(self, words: nn.Embedding, outputs: int) -> None:
        super().__init__()
        self.words, self.reader = words, _Reader(words.embedding_dim)
        self.head = _classifier(8 * _WIDTH, outputs)

    def forward(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        a, b = (_pool(self.reader(self.words(ids), ids), ids) for ids in (left, right))
        logits: torch.Tensor = self.head(torch.cat([a, b, (a - b).abs(), a * b], 1))
        return logits


class ESIM(nn.Module):
    """Chen et al. (2017): read, align each word with the other side, compare, and read again."""

    def __init__(self, words: nn.Embedding, outputs: int) -> None:
        super().__init__()
        self.words, self.reader = words, _Reader(words.embedding_dim)
        self.compare = nn.Sequential(nn.Linear(8 * _WIDTH, _WIDTH), nn.ReLU())
        self.composer, self.head = _Reader(_WIDTH), _classifier(8 * _WIDTH, outputs)

    def forward(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        sides = [(self.reader(self.words(ids), ids), ids) for ids in (left, right)]
        pooled = []
        for (own, ids), (other, other_ids) in (sides, sides[::-1]):
            match = _interactions(own, other, other_ids).softmax(2) @ other
            compared = self.compare(torch.cat([own, match, own - match, own * match], 2))
            composed = self.composer(compared, ids)
            pooled += [_mean(composed, ids), _pool(composed, ids)]
        logits: torch.Tensor = self.head(torch.cat(pooled, 1))
        return logits


def _windows(inputs: torch.Tensor) -> torch.Tensor:
    """Each word between its neighbours, so that a linear layer is a convolution of width 3."""
    padded = nn.functional.pad(inputs, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2], inputs, padded[:, 2:]], 2)


class DeIsTe(nn.Module):
    """Yin, Schütze and Roth (2018). `without` may hold 'dynamic', 'soft-match' and 'position'.

    Unlike the original it masks padding, so that a score does not depend on the batch.
    """

    def __init__(self, words: nn.Embedding, outputs: int, without: Collection[str] = ()) -> None:
        super().__init__()
        self.words, self.without, size = words, without, words.embedding_dim
        self.dynamic = nn.Linear(3 * size, _FILTERS)
        self.attentive = nn.Linear(3 * (size + _PLACE_WIDTH), _FILTERS)
        self.match = nn.Linear(size, _FILTERS, bias=False)
        self.head = nn.Linear(6 * _FILTERS, outputs)
        for layer in (self.dynamic, self.attentive, self.match, self.head):
            nn.init.uniform_(layer.weight, -0.01, 0.01)
        self.places = nn.Embedding(MOST_WORDS, _PLACE_WIDTH)
        nn.init.normal_(self.places.weight, std=0.01)

    def forward(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        sides = [(self.words(ids), ids) for ids in (left, right)]
        (d_p, a_p), (d_h, a_h) = self._side(*sides[0], *sides[1]), self._side(*sides[1], *sides[0])
        logits: torch.Tensor = self.head(torch.cat([d_p, d_h, d_p * d_h, a_p, a_h, a_p * a_h], 1))
        return logits

    def _side(
        self, own: torch.Tensor, ids: torch.Tensor, other: torch.Tensor, other_ids: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        interactions = _interactions(own, other, other_ids)
        best, place = interactions.max(2)
        # Words that match nothing weigh most.
        weighed = own if "dynamic" in self.without else own / (1 + best.relu())[..., None]
        # Counted as if the other side were padded on the left, as it is in the original.
        places = self.places(place + (MOST_WORDS - (other_ids > 0).sum(1))[:, None])
        places = places * (ids > 0)[..., None] * ("position" not in self.without)
        attended = self.attentive(_windows(torch.cat([own, places], 2)))
        if "soft-match" not in self.without:
            attended = attended + self.match(interactions.softmax(2) @ other)
        return _pool(self.dynamic(_windows(weighed)), ids).tanh(), _pool(attended, ids).tanh()
