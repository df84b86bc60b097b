"""Giveaway words and word pairs, by PMI (Gururangan et al. 2018) and z (Gardner et al. 2021)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hellaswag.audit.features import Bag, Features
from hellaswag.audit.flags import critical_z

SMOOTHING = 100  # occurrences at the usual rates, added for PMI
FEWEST, LISTED = 10, 10


@dataclass(frozen=True)
class Cue:
    words: list[str]
    label: str
    count: int
    share: float  # of its occurrences that have the label
    expected: float  # the label's usual share; for a pair, the most that either word gives alone
    pmi: float  # in bits
    z: float
    significant: bool
    context: str  # of an example
    option: str


@dataclass(frozen=True)
class Cues:
    kind: str
    by_z: list[Cue]
    by_pmi: list[Cue]


def find_cues(features: Features, groups: np.ndarray) -> list[Cues]:
    counter, is_pairs = _Counter(features, groups), bool(features.dataset.classes)
    left, right, crossed = features.left_words, features.right_words, features.word_pairs
    kept = np.flatnonzero(crossed.counts >= FEWEST)
    crossed = Bag(crossed.matrix[:, kept], crossed.names[kept])
    first, second = crossed.names.T
    alone = np.maximum(counter.shares(left)[first], counter.shares(right)[second])
    found = [
        counter.rank(
            "hypothesis words" if is_pairs else "ending words", right, lambda n: [right.names[n]]
        ),
        counter.rank(
            "word pairs", crossed, lambda n: [left.names[first[n]], right.names[second[n]]], alone
        ),
    ]
    if is_pairs:
        found.insert(1, counter.rank("premise words", left, lambda n: [left.names[n]]))
    return found


class _Counter:
    def __init__(self, features: Features, groups: np.ndarray) -> None:
        self._features, dataset, owners = features, features.dataset, features.owners
        self._classes, rows = dataset.classes or ("true", "wrong"), np.arange(len(owners))
        labels = dataset.labels
        if not dataset.classes:
            labels = (rows != (features.starts + labels)[owners]).astype(int)
        self._truth = np.eye(len(self._classes))[labels]
        self._prior = self._truth.mean(0).clip(1e-9)
        self._by_group = sparse.csr_array((np.ones(len(rows)), (groups[owners], rows)))

    def shares(self, bag: Bag) -> np.ndarray:
        return np.asarray(bag.matrix.T @ self._truth / bag.counts.clip(1)[:, None])

    def _inflation(self, bag: Bag) -> np.ndarray:
        """How much more a count varies because examples of one source agree."""
        columns = []
        for residuals in (self._truth - self._prior).T:
            weighted = sparse.diags_array(residuals) @ bag.matrix
            together = (self._by_group @ weighted).power(2).sum(0)
            columns.append(together / weighted.power(2).sum(0).clip(1e-9))
        return np.column_stack(columns).clip(1)

    def rank(
        self,
        kind: str,
        bag: Bag,
        words: Callable[[int], list[str]],
        alone: np.ndarray | None = None,
    ) -> Cues:
        counts, shares = bag.counts[:, None], self.shares(bag)
        expected = np.maximum(self._prior, np.zeros_like(shares) if alone is None else alone)
        spread = (expected * (1 - expected)).clip(1e-3) * self._inflation(bag)
        z = (shares - expected) * np.sqrt(counts / spread)
        smoothed = (shares * counts + SMOOTHING * expected) / (counts + SMOOTHING)
        pmi = np.log2(smoothed / expected)
        eligible = (counts >= FEWEST) & (z > 0)
        critical, by_column = critical_z(shares.size), bag.matrix.tocsc()

        def cue(column: int, label: int) -> Cue:
            holders = by_column.indices[by_column.indptr[column] : by_column.indptr[column + 1]]
            row = holders[self._truth[holders, label].argmax()]
            owner = self._features.owners[row]
            example, at = self._features.dataset.examples[owner], (column, label)
            return Cue(
                words=words(column),
                label=self._classes[label],
                count=int(counts[column, 0]),
                share=float(shares[at]),
                expected=float(expected[at]),
                pmi=float(pmi[at]),
                z=float(z[at]),
                significant=bool(z[at] >= critical),
                context=example.left,
                option=example.options[row - self._features.starts[owner]],
            )

        def top(scores: np.ndarray) -> list[Cue]:
            order = np.argsort(-scores[eligible], kind="stable")[:LISTED]
            return [cue(*place) for place in np.argwhere(eligible)[order].tolist()]

        return Cues(kind, top(z), top(pmi))
