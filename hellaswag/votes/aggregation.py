"""Dawid and Skene's (1979) model of annotators, with priors, and when to stop asking.

Each annotator has a confusion matrix: the chance of each answer, given the right one. It is drawn
towards the diagonal, the crowd's matrix, and the annotator's own overall accuracy, so a few votes
are enough to estimate it. A vote is weighed by a matrix that leaves that vote out, which keeps a
posterior honest enough to stop on.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

# Priors, in votes.
_ON_DIAGONAL, _OFF_DIAGONAL, _LIKE_CROWD, _LIKE_SELF = 1.5, 0.3, 2.0, 4.0
# The share of raw votes in each estimate of the truth. It holds a class to its meaning when many
# annotators share a mistake.
_ANCHOR = 0.15
_ROUNDS = 40
GROWTH = 0.1  # of the votes, between two fits

Matrix = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Votes:
    """Parallel arrays of numbers that count from 0, in the order that the votes came."""

    items: np.ndarray
    workers: np.ndarray
    labels: np.ndarray
    classes: int

    def where(self, chosen: np.ndarray) -> "Votes":
        return Votes(self.items[chosen], self.workers[chosen], self.labels[chosen], self.classes)

    def counts(self) -> np.ndarray:
        """Items by classes."""
        size = (self.items.max() + 1) * self.classes
        cells = np.bincount(self.items * self.classes + self.labels, minlength=size)
        return cells.reshape(-1, self.classes)

    def turns(self) -> np.ndarray:
        """How many votes each vote's item had before it."""
        order = np.argsort(self.items, kind="stable")
        turns = np.empty(len(order), int)
        turns[order] = np.arange(len(order)) - np.searchsorted(self.items[order], self.items[order])
        return turns


@dataclass(frozen=True)
class Fit:
    posteriors: np.ndarray  # items by classes
    prior: np.ndarray
    confusions: np.ndarray  # workers by right answers by given answers
    crowd: np.ndarray  # the matrix for someone new


def newcomer(classes: int) -> np.ndarray:
    """The confusion matrix before any vote is known."""
    return _shares(_base(classes))


def fit(votes: Votes) -> Fit:
    """Every item up to the highest number needs a vote."""
    classes, workers, labels = votes.classes, votes.workers, votes.labels
    shares = posteriors = _shares(votes.counts())
    cells, cast = workers * classes + labels, np.bincount(workers)
    matches = np.arange(classes)[:, None] == labels
    for _ in range(_ROUNDS):
        beliefs = ((1 - _ANCHOR) * posteriors + _ANCHOR * shares).T[:, votes.items]
        tallies = np.stack([np.bincount(cells, row, len(cast) * classes) for row in beliefs])
        tallies = tallies.reshape(classes, -1, classes)  # right answer, worker, given answer
        crowd = _shares(tallies.sum(1) + _base(classes))
        right = np.einsum("kwk->w", tallies)
        right += 3 * right.sum() / len(labels)
        tallies += (_LIKE_CROWD * crowd + _base(classes))[:, None]

        skill = (right[workers] - (beliefs * matches).sum(0)) / (cast[workers] + 2)
        own = _LIKE_SELF * _one_skill(skill, matches)
        likelihoods = (tallies.reshape(classes, -1)[:, cells] - beliefs + own) / (
            tallies.sum(2)[:, workers] - beliefs + _LIKE_SELF
        )
        prior = _shares(posteriors.sum(0) + 1)
        logs = np.stack([np.bincount(votes.items, row) for row in np.log(likelihoods)], 1)
        previous, posteriors = posteriors, _shares(np.exp(logs - logs.max(1)[:, None]) * prior)
        if np.abs(posteriors - previous).max() < 1e-3:
            break
    own = _one_skill((right / (cast + 3))[:, None, None], np.eye(classes, dtype=bool), classes)
    return Fit(posteriors, prior, _shares(tallies.transpose(1, 0, 2) + _LIKE_SELF * own), crowd)


def posterior(prior: Sequence[float], votes: Iterable[tuple[Matrix, int]]) -> list[float]:
    """One item's, from each vote's label and its annotator's matrix, as an earlier fit left it."""
    weights = list(prior)
    for confusion, label in votes:
        weights = [weight * row[label] for weight, row in zip(weights, confusion, strict=True)]
    return [weight / sum(weights) for weight in weights]


def _base(classes: int) -> np.ndarray:
    return np.where(np.eye(classes, dtype=bool), _ON_DIAGONAL, _OFF_DIAGONAL)


def _one_skill(skill: np.ndarray, matches: np.ndarray, classes: int | None = None) -> np.ndarray:
    return np.where(matches, skill, (1 - skill) / max(1, (classes or len(matches)) - 1))


def _shares(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / weights.sum(-1, keepdims=True))


@dataclass(frozen=True)
class Stopping:
    least: int = 2
    most: int = 7
    confidence: float = 0.92

    def wants_more(self, votes: int, confidence: float) -> bool:
        return votes < self.least or (votes < self.most and confidence < self.confidence)


@dataclass(frozen=True)
class Labels:
    labels: np.ndarray
    confidences: np.ndarray
    votes: np.ndarray  # used, for each item


def aggregate(votes: Votes, *, majority: bool = False, stopping: Stopping | None = None) -> Labels:
    """With `stopping`, only the votes that `replay` asks for."""
    if stopping:
        votes = votes.where(replay(votes, stopping, majority=majority))
    known, votes = _compact(votes)
    beliefs = _shares(votes.counts()) if majority else fit(votes).posteriors
    return Labels(known[beliefs.argmax(1)], beliefs.max(1), np.bincount(votes.items))


def replay(votes: Votes, stopping: Stopping, *, majority: bool = False) -> np.ndarray:
    """Which votes a campaign would have asked for, had each item's come in this order.

    As in a campaign, an item in doubt goes to the back of the queue, its doubt is judged by the
    last fit, and the model is fitted again whenever the votes have grown by `GROWTH`.
    """
    ends = np.cumsum(np.bincount(votes.items))[:-1]
    places = np.split(np.argsort(votes.items, kind="stable"), ends)
    asked = np.zeros(len(votes.items), bool)
    queue = deque((own, min(len(own), stopping.least)) for own in places)
    judge, fitted, total = _Judge(votes.where(asked)), 0, 0
    while queue:
        own, count = queue.popleft()
        total += count - int(asked[own].sum())
        asked[own[:count]] = True
        given = votes.where(own[:count])
        belief = np.bincount(given.labels) / count if majority else judge.belief(given)
        if count < len(own) and stopping.wants_more(count, max(belief)):
            queue.append((own, count + 1))
        if not majority and total >= (1 + GROWTH) * fitted:
            judge, fitted = _Judge(votes.where(asked)), total
    return asked


class _Judge:
    """One fit, applied to later votes."""

    def __init__(self, votes: Votes) -> None:
        known, votes = _compact(votes)
        self._labels = {label: column for column, label in enumerate(known.tolist())}
        self._fit = fit(votes) if len(known) > 1 else None

    def belief(self, votes: Votes) -> list[float]:
        labels, found = votes.labels.tolist(), self._fit
        if found is None or not self._labels.keys() >= set(labels):
            # Nothing is known of one of these labels yet.
            known, own = _compact(votes)
            size = max(2, len(self._labels.keys() | set(known.tolist())))
            return posterior([1.0] * size, ((newcomer(size).tolist(), n) for n in own.labels))
        matrices = (
            (found.confusions[worker] if worker < len(found.confusions) else found.crowd).tolist()
            for worker in votes.workers
        )
        return posterior(
            found.prior.tolist(), zip(matrices, map(self._labels.__getitem__, labels), strict=True)
        )


def _compact(votes: Votes) -> tuple[np.ndarray, Votes]:
    """The labels in use, since one that only unasked votes give must not count as a class."""
    known, labels = np.unique(votes.labels, return_inverse=True)
    return known, Votes(votes.items, votes.workers, labels, len(known))
